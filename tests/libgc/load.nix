# A package set with overlays, and many strings and lists that die young.
let
  inherit (builtins) foldl' genList hashString length listToAttrs attrValues toJSON fromJSON;
  count = 4000;
  package = self: number: rec {
    name = "package-${toString number}";
    inputs = genList (step: self."package-${toString (number * step / 4)}") (if number < 4 then 0 else 3);
    files = genList (file: { path = "/${name}/${toString file}"; size = file * number; }) 60;
    hash = hashString "md5" (toJSON (fromJSON (toJSON files)) + toString (map (each: each.hash) inputs));
  };
  packages = self: listToAttrs (genList (number: let value = package self number; in { inherit (value) name; inherit value; }) count);
  fix = make: let self = make self; in self;
  digest = round: foldl' (sum: each: hashString "md5" (sum + each.hash)) (toString round) (attrValues (fix packages));
in genList digest 5
