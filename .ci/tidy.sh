#!/usr/bin/env bash
# Writes compile_commands.json, and runs clang-tidy on all that it lists. ./dev lint calls it.
set -euo pipefail

write_compile_commands() {
  bazel aquery --output=jsonproto 'mnemonic(CppCompile, //...)' 2>/dev/null |
    jq --arg directory "$PWD" '[.actions[].arguments
      | {directory: $directory, file: .[index("-c") + 1],
         arguments: map(select(test("^-(fno-canonical-system-headers|flto|Wno-subobject)") | not))}]
      | unique_by(.file)' >compile_commands.json
}

# Most of clang-tidy's time goes on system headers, so it reads each of these folders as one file.
JOINED_FOLDERS=(allocator base cli gc host profiler shim tests/api tests/unit)

join_compile_commands() {
  local folder joined
  for folder in "${JOINED_FOLDERS[@]}"; do
    joined=$1/${folder//\//_}.cc
    find "$folder" -name '*.cc' -printf '#include "%p"  // NOLINT(bugprone-suspicious-include)\n' |
      sort >"$joined"
    jq --arg folder "$folder/" --arg joined "$joined" '
      map(select(.file | startswith($folder))) as $parts
      | [$parts[0] | .file = $joined
         | .arguments = .arguments[:1] + ([$parts[].arguments[] | select(startswith("-D"))] | unique)
             + (.arguments[1:] | .[index("-c") + 1] = $joined)] + (. - $parts)' \
      "$1/compile_commands.json" >"$1/next.json"
    mv "$1/next.json" "$1/compile_commands.json"
  done
}

rejection=$(clang-tidy --quiet tests/lint/unlocked_access.cc -- -std=c++20 -I. 2>&1) || true
[[ $rejection == *'error: '*'requires holding mutex'* ]] || {
  echo "clang-tidy has let an access without its lock pass: $rejection" >&2
  exit 1
}

work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
write_compile_commands
cp compile_commands.json .clang-tidy "$work"
join_compile_commands "$work"
jq -r '.[].file | select(startswith("bazel-out") or startswith("external") | not)' \
  "$work/compile_commands.json" | xargs -P "$(nproc)" -n 1 clang-tidy --quiet -p "$work" 2>&1 |
  sed '/warnings\? generated\.$/d'
