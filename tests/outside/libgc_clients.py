#!/usr/bin/python3
"""Runs Guile's and Crystal's compilers on libgc and on Tidemark, which must give the same results.

usage: libgc_clients.py LIBTIDEMARK_GC_SO
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Callable

# Among the largest that come with Guile.
GUILE_MODULES = ["language/cps/types", "language/tree-il/peval", "system/vm/assembler",
                 "sxml/xpath", "texinfo"]
CRYSTAL_PROGRAM = Path(__file__).absolute().parents[2] / "bench/workloads/requests.cr"
WAYS = ["auto", "snapshot", "stopped"]

Run = Callable[..., bytes]


def compile_module(module: str) -> Callable[[Run, Path], bytes]:
    def job(run: Run, folder: Path) -> bytes:
        # The compiler needs some of them itself, so each is loaded before it is redefined.
        run("guile", "-c", f"(use-modules (system base compile) ({module.replace('/', ' ')}))"
            f'(compile-file (%search-load-path "{module}.scm") #:output-file "module.go")')
        return (folder / "module.go").read_bytes()
    return job


def compile_with_crystal(run: Run, folder: Path) -> bytes:
    run("crystal", "build", str(CRYSTAL_PROGRAM), "-o", "program")
    return run(str(folder / "program"), "2")


def result_of(job: Callable[[Run, Path], bytes], variables: dict[str, str]) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        def run(*command: str) -> bytes:
            environment = {"PATH": "/usr/bin:/bin", "HOME": folder, **variables}
            return subprocess.run(command, cwd=folder, env=environment, stdout=subprocess.PIPE,
                                  check=True).stdout
        return job(run, Path(folder))


def main(library: Path) -> int:
    if not library.is_file():
        sys.exit(f"no library at {library}")
    jobs = {module: compile_module(module) for module in GUILE_MODULES}
    failures = 0
    for name, job in (jobs | {"crystal build": compile_with_crystal}).items():
        expected = result_of(job, {})
        for way in WAYS:
            start = time.monotonic()
            same = expected == result_of(job, {"LD_PRELOAD": str(library),
                                               "TIDEMARK_OPTIONS": f"marking={way}"})
            failures += not same
            print(f"{'ok' if same else 'DIFFERS':9}{name:36}{way:9}"
                  f"{time.monotonic() - start:6.1f} s", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).absolute()) if len(sys.argv) == 2 else __doc__)
