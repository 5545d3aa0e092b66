#!/usr/bin/env bash
# Builds the fuzzers under ASan and UBSan, and runs each for a fixed number of inputs.
# usage: tests/fuzz/run.sh [RUNS [SEED]]
set -euo pipefail
runs=${1:-10000}
seed=${2:-1}
# Bazel compiles with gcc, which has no libFuzzer, so this builds from the checkout.
cd "$(dirname "$(readlink -f "$0")")/../.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
findings=${TEST_UNDECLARED_OUTPUTS_DIR:-$PWD}

compiler=(clang++ -std=c++20 -gline-tables-only -I. -D_GLIBCXX_ASSERTIONS
  '-fsanitize=fuzzer,address,undefined' -fno-sanitize-recover=all)

# fuzz NAME SEEDS SOURCE...
fuzz() {
  local name=$1 seeds=$2 source object objects=()
  shift 2
  for source in "tests/fuzz/${name}_fuzzer.cc" "$@"; do
    object=$work/${source//\//_}.o
    [[ -e $object ]] || "${compiler[@]}" -c "$source" -o "$object"
    objects+=("$object")
  done
  "${compiler[@]}" "${objects[@]}" -labsl_str_format_internal -labsl_strings \
    -labsl_throw_delegate -o "$work/$name"
  mkdir "$work/$name.corpus"
  cp -r "$seeds" "$work/$name.corpus"
  if ! "$work/$name" -runs="$runs" -seed="$seed" -max_len=20000 -timeout=60 \
    -artifact_prefix="$findings/$name-" "$work/$name.corpus" 2>"$work/log"; then
    grep -v '^#[0-9]' "$work/log"
    return 1
  fi
  echo "$name: $(grep DONE "$work/log")"
}

fuzz options tests/fuzz/seeds/options shim/options/options.cc
fuzz suppressions tests/fuzz/seeds/suppressions cli/{symbols/suppressions,files,text}.cc
mkdir "$work/reports"
cp tests/cli/format_[12].json tests/fuzz/seeds/report/* "$work/reports"
fuzz report "$work/reports" cli/{files,text}.cc \
  cli/report/{report,report_values,site_reader,json_input,json_document}.cc \
  cli/memory/{memory_reader,parts}.cc
fuzz socket tests/fuzz/seeds/socket profiler/{control_socket,report/report_file}.cc \
  host/threads/{own,uncounted}_thread.cc base/{file,os}.cc
