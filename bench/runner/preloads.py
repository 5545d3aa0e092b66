"""The allocators and profilers that are compared, and proof that each is in charge of malloc."""

import functools
import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from runner.process import BASE_ENVIRONMENT, Command, RunFailed
from runner.settings import Settings


@dataclass(frozen=True)
class Preload:
    library: str
    environment: dict[str, str] = field(default_factory=dict)
    companion: str = ""

    def apply(self, command: Command) -> Command:
        _check_in_charge(self.library, command.argv[0])
        libraries = f"{self.library} {self.companion}".strip()
        return command.with_environment(LD_PRELOAD=libraries, **self.environment)


# glibc is preloaded too, because Debian links redis-server to jemalloc.
GLIBC = Preload("libc.so.6")

ALLOCATOR_PEERS = {
    "jemalloc": Preload("libjemalloc.so.2"),
    "tcmalloc": Preload("libtcmalloc_minimal.so.4"),
    "mimalloc": Preload("libmimalloc.so.2"),
}

PROFILER_PEERS = {
    # As it comes, with the fast unwinder that stops at a caller without a frame pointer.
    # Preloaded, it starts at the first malloc, and crashes a program that calls signal() before
    # that, as perl and sqlite3 do. Loading libstdc++ calls malloc in time.
    "lsan": Preload("liblsan.so.0", {"LSAN_OPTIONS": "exitcode=0:log_path=lsan"},
                    companion="libstdc++.so.6"),
    # Its cheapest form: the raw trace, without the process that interprets it.
    "heaptrack": Preload("/usr/lib/heaptrack/libheaptrack_preload.so",
                         {"DUMP_HEAPTRACK_OUTPUT": "heaptrack.raw"}),
    # At its default rate of one sample in 512 KiB.
    "jemalloc-prof": Preload("libjemalloc.so.2", {
        "MALLOC_CONF": "abort_conf:true,prof:true,prof_leak:true,prof_final:true"}),
}


def tidemark(settings: Settings, options: str = "") -> Preload:
    return Preload(str(settings.library), {"TIDEMARK_OPTIONS": options} if options else {})


def chosen(peers: dict[str, Preload], settings: Settings) -> dict[str, Preload]:
    return {name: preload for name, preload in peers.items() if name in settings.peers}


def allocators(settings: Settings) -> dict[str, Preload]:
    return {"glibc": GLIBC, **chosen(ALLOCATOR_PEERS, settings), "Tidemark": tidemark(settings)}


@functools.cache
def _check_in_charge(library: str, program: str) -> None:
    """Asks the loader where it binds this program's and libc's calls, as `ldd -r` would.

    The loader only warns about a missing preload, and a library may not export malloc at all.
    """
    trace = Command([program], {"LD_PRELOAD": library, "LD_TRACE_LOADED_OBJECTS": "1",
                                "LD_WARN": "1", "LD_BIND_NOW": "1", "LD_DEBUG": "bindings"})
    loader = subprocess.run(trace.words(), env=BASE_ENVIRONMENT, stdin=subprocess.DEVNULL,
                            capture_output=True, text=True)
    if loader.returncode != 0:
        raise RunFailed(f"cannot load {program}: {loader.stderr[-200:].strip()}")
    bindings = re.findall(r"binding file (.+) \[0\] to (.+) \[0\]: "
                          r"normal symbol `(?:malloc|calloc|realloc|free)'", loader.stderr)
    # A program that takes malloc's address gets libc's calls through its own stub.
    owners = {Path(owner).name for caller, owner in bindings
              if owner != program and (caller == program or caller.endswith("/libc.so.6"))}
    if owners != {Path(library).name}:
        raise RunFailed(f"{library} is not in charge of malloc in {program}: "
                        f"the loader chose {', '.join(sorted(owners)) or 'nothing'}")
