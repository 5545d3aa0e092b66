"""Command lines for collector/churn.cc, and the control loop that goes beside it."""

from dataclasses import dataclass, replace

from runner.figure import Figure
from runner.process import Command
from runner.report import Report
from runner.settings import Settings


@dataclass(frozen=True)
class Load:
    live_mib: int
    garbage_mib: int
    threads: int = 1
    graph: bool = False
    scattered: bool = False

    def sized(self, settings: Settings) -> "Load":
        return replace(self, live_mib=self.live_mib and settings.mib(self.live_mib),
                       garbage_mib=settings.mib(self.garbage_mib))

    def command(self, settings: Settings, collector: str, *flags: str) -> Command:
        return settings.program(
            f"churn_{collector}", f"--live_mib={self.live_mib}",
            f"--garbage_mib={self.garbage_mib}", f"--threads={self.threads}",
            f"--graph={self.graph}", f"--scattered={self.scattered}", *flags)

    def __str__(self) -> str:
        kind = "a graph" if self.graph else "small trees" if self.scattered else "trees"
        return (f"{kind}, {self.live_mib} MiB live, "
                f"{self.garbage_mib} MiB of garbage"
                + (f", {self.threads} threads" if self.threads > 1 else ""))


def control_stall(workload: str, load: Load, settings: Settings, report: Report) -> Figure | str:
    """The longest stall of as many threads with no collector, over as long as Tidemark took."""
    duration_ms = round(1000 * report.results[workload].figure("Tidemark", "time_s").median)
    control = settings.program("control", load.threads, duration_ms)
    results = report.measure(f"{workload} control", {"control": control}, rounds=1)
    return results.figure("control", "stall_ms") if results else "-"
