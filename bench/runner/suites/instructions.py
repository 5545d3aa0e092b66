"""Instructions for each allocation and its free, which a busy machine does not blur."""

import functools
import re

from runner import preloads, process
from runner.chart import Chart
from runner.preloads import Preload
from runner.process import Command, RunFailed, Sample
from runner.report import Report, Row
from runner.settings import Settings

PATTERNS = {
    "single": "malloc and free, 64 bytes",
    "batch": "1,000 mallocs of 16 to 520 bytes, then their frees",
    "new_delete": "new and delete, 64 bytes",
}


def _count(command: Command) -> tuple[int, int]:
    """All instructions, and the atomic ones."""
    with process.start(command.behind("valgrind", "--tool=callgrind", "--quiet",
                                      "--collect-bus=yes",
                                      "--callgrind-out-file=counts")) as callgrind:
        callgrind.finish()
        counts = (callgrind.folder / "counts").read_text()
    total = re.search(r"^summary: (\d+) ?(\d*)", counts, re.M)
    if not total:
        raise RunFailed("callgrind wrote no summary")
    return int(total[1]), int(total[2] or 0)


def _per_pair(program: str, argument: object, preload: Preload, settings: Settings) -> Sample:
    """The difference between two lengths of run leaves out starting and warming up."""
    thousands = 10 if settings.quick else 256
    short, long = (_count(preload.apply(settings.program(program, argument, n * thousands)))
                   for n in (1, 2))
    return Sample({"instructions": (long[0] - short[0]) / (1000 * thousands),
                   "atomics": (long[1] - short[1]) * 500 / thousands}, "")


def _atomics(settings: Settings, report: Report) -> None:
    allocators = preloads.allocators(settings)
    rows: list[Row] = []
    for threads in 2, 64:
        jobs = {name: functools.partial(_per_pair, "many_threads", threads, preload, settings)
                for name, preload in allocators.items()}
        if results := report.measure(f"atomics_{threads}", jobs):
            rows.append([str(threads), *(results.figure(name, "atomics") for name in allocators)])
    report.table("Atomic instructions in a million calls", ["threads", *allocators], rows)


def run(settings: Settings, report: Report) -> None:
    allocators = preloads.allocators(settings)
    counts = {}
    for pattern in filter(settings.wants, PATTERNS):
        jobs = {name: functools.partial(_per_pair, "malloc_pairs", pattern, preload, settings)
                for name, preload in allocators.items()}
        if results := report.measure(pattern, jobs):
            counts[pattern] = {name: results.figure(name, "instructions") for name in allocators}
    title = "Instructions a pair, with the calling loop"
    report.table(title, ["pattern", *allocators],
                 [[PATTERNS[pattern], *row.values()] for pattern, row in counts.items()])
    report.charts.append(Chart("instructions", title, "instructions", counts))
    if settings.wants("atomics"):
        _atomics(settings, report)
