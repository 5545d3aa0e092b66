"""Tidemark as a preloaded malloc, against glibc and the other allocators."""

from runner import preloads, workloads
from runner.comparison import Comparison
from runner.figure import geometric_mean
from runner.report import Report
from runner.settings import Settings

WORKLOADS = workloads.REAL_PROGRAMS + workloads.SYNTHETIC


def run(settings: Settings, report: Report) -> None:
    allocators = preloads.allocators(settings)
    peers = [name for name in allocators if name != "Tidemark"]
    real = Comparison(workloads.REAL_PROGRAMS, allocators, settings, report, "real programs")
    synthetic = Comparison(workloads.SYNTHETIC, allocators, settings, report, "synthetic loads")
    both = real.results | synthetic.results
    if not both:
        return

    def fastest(comparison: Comparison) -> str:
        return min(peers, key=lambda peer: comparison.mean(peer, "glibc", "time_s").median)

    if real.results:
        report.at_most(f"time against the fastest peer ({fastest(real)}), {real.scope}",
                       real.mean("Tidemark", fastest(real), "time_s"), 0.95)
        report.at_most(f"peak memory against glibc, {real.scope}",
                       real.mean("Tidemark", "glibc", "peak_mib"), 1.05)
    if synthetic.results:
        peer = fastest(synthetic)
        report.at_most(f"peak memory against the fastest peer ({peer}), {synthetic.scope}",
                       synthetic.mean("Tidemark", peer, "peak_mib"), 1.0)
    overall = {peer: geometric_mean(results.ratio("Tidemark", peer, "time_s")
                                    for results in both.values()) for peer in peers}
    peer = max(peers, key=lambda peer: overall[peer].median)
    report.at_most(f"time against the fastest peer ({peer}), over {len(both)} of the "
                   f"{len(WORKLOADS)} workloads", overall[peer], 0.80)

    to_best = []
    for workload, results in both.items():
        best = min(peers, key=lambda peer: results.figure(peer, "time_s").median)
        to_best.append((workload, best, results.ratio("Tidemark", best, "time_s")))
    report.table("Tidemark's time as a ratio to the best peer's on each workload",
                 ["workload", "best peer", "ratio"], to_best)
    workload, best, ratio = max(to_best, key=lambda row: row[2].median)
    report.at_most(f"time on the worst workload ({workload}) against its best peer ({best})",
                   ratio, 1.10)
