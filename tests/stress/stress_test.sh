#!/usr/bin/env bash
set -euo pipefail

for marking in tracked snapshot stopped; do
  tests/stress/stress --marking "$marking" --seed 1 --cycles 150
done

echo "Without the rescan of written cards, the verifier must abort:"
ulimit -c 0
if output=$(tests/stress/stress --no-rescan --seed 1 --cycles 150 2>&1); then
  exit 1
fi
grep 'verifier: .* is reachable but was not marked\|verifier: .* is not remembered\|a cell was lost' <<<"$output"
