"""Time and peak memory against glibc, over a set of workloads."""

from runner import workloads
from runner.chart import Chart
from runner.figure import Figure, geometric_mean
from runner.preloads import Preload
from runner.report import Report
from runner.rounds import Results
from runner.settings import Settings

MEAN = "geometric mean"


class Comparison:
    def __init__(self, names: list[str], contenders: dict[str, Preload], settings: Settings,
                 report: Report, kind: str) -> None:
        self.kind = kind
        self.contenders = list(contenders)
        self.results: dict[str, Results] = {}
        for name in filter(settings.wants, names):
            if results := report.measure(name, workloads.jobs(name, contenders, settings)):
                self.results[name] = results
        # Goes into each target's line, so that a partial run cannot pass for a whole one.
        self.scope = f"{MEAN} of {len(self.results)} of the {len(names)} {kind}"
        if self.results:
            self._show(report, "time_s", "time", "s")
            self._show(report, "peak_mib", "peak memory", "MiB")

    def mean(self, contender: str, baseline: str, metric: str) -> Figure:
        return geometric_mean(results.ratio(contender, baseline, metric)
                              for results in self.results.values())

    def _show(self, report: Report, metric: str, quantity: str, unit: str) -> None:
        others = [name for name in self.contenders if name != "glibc"]
        ratios = {workload: {name: results.ratio(name, "glibc", metric) for name in others}
                  for workload, results in self.results.items()}
        ratios[MEAN] = {name: self.mean(name, "glibc", metric) for name in others}
        title = f"{quantity.capitalize()} of {self.kind} as a ratio to glibc's"
        report.table(title, ["workload", f"glibc, {unit}", *others], [
            [workload, "" if workload == MEAN else self.results[workload].figure("glibc", metric),
             *row.values()] for workload, row in ratios.items()])
        name = f"{report.suite}-{self.kind.split()[0]}-{quantity.split()[-1]}"
        report.charts.append(Chart(name, title, "lower is better", ratios))
