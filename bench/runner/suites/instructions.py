"""Instructions for each allocation and its free, which a busy machine does not blur."""

import functools
import re

from runner import preloads, process
from runner.chart import Chart
from runner.preloads import Preload
from runner.process import RunFailed, Sample
from runner.report import Report
from runner.settings import Settings

PATTERNS = {
    "single": "malloc and free, 64 bytes",
    "batch": "1,000 mallocs of 16 to 520 bytes, then their frees",
    "new_delete": "new and delete, 64 bytes",
}


def _count(pattern: str, thousands: int, preload: Preload, settings: Settings) -> int:
    command = preload.apply(settings.program("malloc_pairs", pattern, thousands))
    with process.start(command.behind("valgrind", "--tool=callgrind", "--quiet",
                                      "--callgrind-out-file=counts")) as callgrind:
        callgrind.finish()
        total = re.search(r"^summary: (\d+)", (callgrind.folder / "counts").read_text(), re.M)
    if not total:
        raise RunFailed("callgrind wrote no summary")
    return int(total[1])


def _per_pair(pattern: str, preload: Preload, settings: Settings) -> Sample:
    """The difference between two lengths of run leaves out starting and warming up."""
    thousands = 10 if settings.quick else 200
    short, long = (_count(pattern, n * thousands, preload, settings) for n in (1, 2))
    return Sample({"instructions": (long - short) / (1000 * thousands)}, "")


def run(settings: Settings, report: Report) -> None:
    allocators = preloads.allocators(settings)
    counts = {}
    for pattern in filter(settings.wants, PATTERNS):
        jobs = {name: functools.partial(_per_pair, pattern, preload, settings)
                for name, preload in allocators.items()}
        if results := report.measure(pattern, jobs):
            counts[pattern] = {name: results.figure(name, "instructions") for name in allocators}
    title = "Instructions a pair, with the calling loop"
    report.table(title, ["pattern", *allocators],
                 [[PATTERNS[pattern], *row.values()] for pattern, row in counts.items()])
    report.charts.append(Chart("instructions", title, "instructions", counts))
