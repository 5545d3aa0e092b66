"""Tidemark as a preloaded malloc, against glibc and the other allocators."""

from runner import preloads, workloads
from runner.comparison import Comparison
from runner.report import Report
from runner.settings import Settings

WORKLOADS = workloads.REAL_PROGRAMS + workloads.SYNTHETIC


def run(settings: Settings, report: Report) -> None:
    comparison = Comparison(WORKLOADS, preloads.allocators(settings), settings, report)
    if not comparison.results:
        return
    peers = [name for name in comparison.contenders if name != "Tidemark"]

    fastest = min(peers, key=lambda peer: comparison.mean(peer, "glibc", "time_s").median)
    against = f"against the fastest peer ({fastest}), {comparison.scope}"
    report.at_most(f"time {against}", comparison.mean("Tidemark", fastest, "time_s"), 0.97)
    report.at_most(f"peak memory {against}", comparison.mean("Tidemark", fastest, "peak_mib"), 1.05)

    to_best = []
    for workload, results in comparison.results.items():
        best = min(peers, key=lambda peer: results.figure(peer, "time_s").median)
        to_best.append((workload, best, results.ratio("Tidemark", best, "time_s")))
    report.table("Tidemark's time as a ratio to the best peer's on each workload",
                 ["workload", "best peer", "ratio"], to_best)
    workload, best, ratio = max(to_best, key=lambda row: row[2].median)
    report.at_most(f"time on the worst workload ({workload}) against its best peer ({best})",
                   ratio, 1.15)

    if queue := comparison.results.get("producer_consumer"):
        report.at_most("producer/consumer time against glibc",
                       queue.ratio("Tidemark", "glibc", "time_s"), 0.15)
