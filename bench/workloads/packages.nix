# Evaluates a set of packages with dependencies, through two overlays.
{ scale }:
let
  inherit (builtins) attrValues concatStringsSep foldl' genList hashString listToAttrs mapAttrs;
  nameOf = number: "package-${toString number}";
  package = self: number: rec {
    name = nameOf number;
    version = "${toString (number / 100)}.${toString number}";
    inputs = genList (step: self.${nameOf (number * step / 4)}) (if number < 4 then 0 else 4);
    flags = genList (flag: "--with-${toString flag}=${version}") 8;
    meta = { description = "${name} at ${version}"; platforms = [ "x86_64" "aarch64" ]; };
    hash = hashString "sha1" (concatStringsSep " " (flags ++ map (each: each.hash) inputs));
  };
  base = self: listToAttrs (genList (number: { name = nameOf number; value = package self number; }) (scale * 1800));
  overlay = key: set: mapAttrs (name: each: each // { ${key} = "${each.meta.description} ${key}"; }) set;
  packages = overlay "second" (overlay "first" (base packages));
in "checksum " + foldl' (sum: each: hashString "sha1" (sum + each.hash + each.first + each.second)) "" (attrValues packages)
