"""What one suite found: samples, tables, targets, charts and failures."""

import json
import sys
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Mapping, Sequence

from runner.chart import Chart
from runner.figure import Figure, three_digits
from runner.process import RunFailed
from runner.rounds import Job, Results, interleave
from runner.settings import Settings

Row = Sequence[Figure | str]


@dataclass(frozen=True)
class Target:
    text: str
    value: float
    bound: str
    verdict: str


class Report:
    def __init__(self, suite: str, settings: Settings) -> None:
        self.suite = suite
        self.results: dict[str, Results] = {}
        self.targets: list[Target] = []
        self.charts: list[Chart] = []
        self.failures: list[str] = []
        self._settings = settings
        self._tables: list[str] = []
        self._started = time.monotonic()

    def measure(self, workload: str, jobs: Mapping[str, Job], *, rounds: int | None = None,
                same_output: bool = True) -> Results | None:
        """None after a failure, which is recorded. The other workloads still run."""
        if sys.stderr.isatty():
            print(f"{self.suite}: {workload}", file=sys.stderr)
        try:
            self.results[workload] = interleave(jobs, rounds or self._settings.rounds, same_output)
        except RunFailed as failure:
            self.failures.append(f"{workload}: {failure}")
        return self.results.get(workload)

    def table(self, title: str, header: Sequence[str], rows: Sequence[Row]) -> None:
        if not rows:
            return
        cells = [[str(cell) for cell in row] for row in [header, *rows]]
        widths = [max(3, *map(len, column)) for column in zip(*cells)]
        cells.insert(1, ["-" * width for width in widths])
        lines = ["| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in cells]
        self._tables.append("\n".join([f"### {title}", "", *lines]))

    def at_most(self, text: str, figure: Figure, limit: float) -> None:
        self._judge(text, figure, f"at most {limit:g}", figure.median <= limit)

    def under(self, text: str, figure: Figure, limit: float) -> None:
        self._judge(text, figure, f"under {limit:g}", figure.median < limit)

    def at_least(self, text: str, figure: Figure, limit: float) -> None:
        self._judge(text, figure, f"at least {limit:g}", figure.median >= limit)

    def _judge(self, text: str, figure: Figure, bound: str, met: bool) -> None:
        verdict = "not judged" if self._settings.quick else "met" if met else "MISSED"
        self.targets.append(Target(text, figure.median, bound, verdict))

    def markdown(self) -> str:
        elapsed = time.monotonic() - self._started
        lines = [f"- {target.verdict}: {target.text}: {three_digits(target.value)} ({target.bound})"
                 for target in self.targets]
        lines += [f"- FAILED: {failure}" for failure in self.failures]
        heading = f"\n## {self.suite}\n\nRounds: {self._settings.rounds}, in {elapsed:.0f} s."
        return "\n\n".join(filter(None, [heading, *self._tables, "\n".join(lines)]))


def write_json(path: Path, machine: str, reports: list[Report]) -> None:
    suites = {
        report.suite: {
            "samples": {
                workload: {name: [sample.metrics for sample in samples]
                           for name, samples in results.samples.items()}
                for workload, results in report.results.items()},
            # A ratio to zero is infinite, which JSON cannot say.
            "targets": [asdict(target) | {"value": min(target.value, sys.float_info.max)}
                        for target in report.targets],
            "failures": report.failures,
        } for report in reports}
    path.write_text(json.dumps({"machine": machine, "suites": suites}, indent=1) + "\n")
