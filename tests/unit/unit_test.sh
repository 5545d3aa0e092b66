#!/usr/bin/env bash
# ThreadSanitizer cannot place its shadow under the address randomisation of recent kernels.
exec setarch --addr-no-randomize tests/unit/unit "$@"
