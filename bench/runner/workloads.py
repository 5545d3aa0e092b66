"""The programs that run under a preloaded allocator."""

import functools
from pathlib import Path

from runner import process, redis_server
from runner.preloads import Preload
from runner.process import Command, RunFailed, Sample
from runner.rounds import Job
from runner.settings import Settings

SCRIPTS = Path(__file__).absolute().parent.parent / "workloads"
REAL_PROGRAMS = ["lua", "python", "python_deep", "perl", "sqlite", "jq", "redis", "compiler"]
SYNTHETIC = ["containers", "mixed_sizes", "random_frees", "phases", "large_buffers", "bare_pairs",
             "producer_consumer", "swapping", "threaded_server"]

# At this scale each workload takes about half a second under glibc.
FULL_SCALE = 100


def _command(workload: str, scale: str, settings: Settings) -> Command:
    if workload in SYNTHETIC:
        return settings.program(workload, scale)
    return {
        "lua": Command(["lua5.4", f"{SCRIPTS}/interpreter.lua", scale]),
        "python": Command(["python3", "-S", f"{SCRIPTS}/documents.py", scale],
                          {"PYTHONMALLOC": "malloc"}),
        "python_deep": Command(["python3", "-S", f"{SCRIPTS}/compiler.py", scale],
                               {"PYTHONMALLOC": "malloc"}),
        "perl": Command(["perl", f"{SCRIPTS}/access_log.pl", scale]),
        "compiler": Command(["g++", "-std=c++17", "-O2", "-S", f"-DSCALE={scale}", "-o", "-",
                             "-xc++", f"{SCRIPTS}/templates.txt"]),
        "sqlite": Command(["sqlite3", "-init", "/dev/null",
                           "-cmd", f".parameter set @scale {scale}",
                           ":memory:", f".read '{SCRIPTS}/orders.sql'"]),
        "jq": Command(["jq", "-nr", "--argjson", "scale", scale, "-f", f"{SCRIPTS}/events.jq"]),
    }[workload]


def _run(workload: str, preload: Preload, settings: Settings) -> Sample:
    scale = str(1 if settings.quick else FULL_SCALE)
    if workload == "redis":
        return redis_server.run(preload, SCRIPTS / "redis_commands.lua", scale)
    sample = process.run(preload.apply(_command(workload, scale, settings)))
    if workload != "compiler" and not sample.output.startswith("checksum "):
        raise RunFailed(f"printed {sample.output[:200]!r} instead of a checksum")
    return sample


def jobs(workload: str, contenders: dict[str, Preload], settings: Settings) -> dict[str, Job]:
    return {name: functools.partial(_run, workload, preload, settings)
            for name, preload in contenders.items()}
