"""How Tidemark's stalls, cycle time and metadata grow with the live set and with threads."""

from runner.chart import Chart
from runner.churn import Load, control_stall
from runner.figure import Figure
from runner.report import Report, Row
from runner.settings import Settings

BY_SIZE = {
    "live_100m": Load(live_mib=100, garbage_mib=4096),
    "live_1g": Load(live_mib=1024, garbage_mib=4096),
    "live_8g": Load(live_mib=8192, garbage_mib=4096),
}
BY_THREADS = {f"threads_{count}": Load(live_mib=512, garbage_mib=2048, threads=count)
              for count in (1, 8, 256)}
LOADS = BY_SIZE | BY_THREADS

COLUMNS = {"time_s": "time, s", "peak_mib": "peak, MiB", "metadata_mib": "metadata, MiB",
           "full_cycle_ms": "a full cycle, ms", "pause_max_ms": "longest pause, ms",
           "stall_ms": "longest stall, ms", "own_stall_ms": "less stolen time"}
GROWING = ["metadata_mib", "full_cycle_ms", "pause_max_ms"]
PLOTTED = ["full_cycle_ms", "pause_max_ms", "stall_ms"]

# Caches favour the smaller heap, so "no faster than its work" needs a margin.
NOISE_RATIO = 1.25


def _judge(smaller: str, larger: str, work_ratio: float, report: Report) -> None:
    if smaller not in report.results or larger not in report.results:
        return
    for metric in GROWING:
        growth = (report.results[larger].figure("Tidemark", metric)
                  / report.results[smaller].figure("Tidemark", metric))
        report.at_most(f"{COLUMNS[metric].split(',')[0]}, {larger} against {smaller}, "
                       f"for {work_ratio:g} times the work", growth, work_ratio * NOISE_RATIO)


def run(settings: Settings, report: Report) -> None:
    rows: list[Row] = []
    times: dict[str, dict[str, Figure]] = {}
    for workload in filter(settings.wants, LOADS):
        load = LOADS[workload].sized(settings)
        command = load.command(settings, "tidemark", "--time_full_cycle")
        if results := report.measure(workload, {"Tidemark": command}):
            rows.append([str(load), *(results.figure("Tidemark", metric) for metric in COLUMNS),
                         control_stall(workload, load, settings, report)])
            times[workload] = {label.removesuffix(", ms"): results.figure("Tidemark", metric)
                               for metric, label in COLUMNS.items() if metric in PLOTTED}
    report.table("Tidemark under tree churn",
                 ["load", *COLUMNS.values(), "stall with no collector, ms"], rows)
    report.charts.append(Chart("growth", "Growth with live bytes and threads", "ms", times,
                               logarithmic=True))
    for workload, limit in {"live_1g": 1, "live_8g": 2}.items():
        if workload in report.results:
            report.at_most(f"{workload}: longest pause, ms",
                           report.results[workload].figure("Tidemark", "pause_max_ms"), limit)
    _judge("live_1g", "live_8g", LOADS["live_8g"].live_mib / LOADS["live_1g"].live_mib, report)
    _judge("threads_8", "threads_256", LOADS["threads_256"].threads / LOADS["threads_8"].threads,
           report)
