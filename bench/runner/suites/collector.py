"""Managed regions against Boehm's collector: time, peak memory and the longest stall."""

from runner.chart import Chart
from runner.churn import Load, control_stall
from runner.process import Command
from runner.report import Report, Row
from runner.rounds import Results
from runner.settings import Settings

LOADS = {
    "trees_512m": Load(live_mib=512, garbage_mib=4096),
    "trees_1g": Load(live_mib=1024, garbage_mib=8192),
    "scattered_1g": Load(live_mib=1024, garbage_mib=8192, scattered=True),
    "random_stores": Load(live_mib=256, garbage_mib=512, graph=True),
    "four_threads": Load(live_mib=512, garbage_mib=4096, threads=4),
    "garbage_only": Load(live_mib=0, garbage_mib=3072),
}

PRECISE = "Tidemark, precise"
SNAPSHOT = "Tidemark, snapshot"

COMPARED = {"time_s": "time, s", "peak_mib": "peak, MiB", "stall_ms": "longest stall, ms"}
DETAILS = {"own_stall_ms": "less stolen time", "young_cycles": "young", "full_cycles": "full",
           "cancelled_cycles": "cancelled", "pause_max_ms": "longest pause, ms"}


def _jobs(workload: str, load: Load, settings: Settings) -> dict[str, Command]:
    jobs = {"Boehm": load.command(settings, "boehm")} if "boehm" in settings.peers else {}
    jobs["Tidemark"] = load.command(settings, "tidemark")
    if workload == "trees_1g":
        jobs[PRECISE] = load.command(settings, "tidemark", "--precise")
    if workload in ("trees_1g", "scattered_1g"):
        jobs[SNAPSHOT] = jobs["Tidemark"].with_environment(TIDEMARK_OPTIONS="marking=snapshot")
    return jobs


def _judge_against_boehm(workload: str, results: Results, report: Report) -> None:
    def time_at_most(contender: str, limit: float) -> None:
        report.at_most(f"{workload}: time of {contender} against Boehm",
                       results.ratio(contender, "Boehm", "time_s"), limit)

    stall = results.ratio("Tidemark", "Boehm", "own_stall_ms")
    if workload == "trees_512m":
        report.under(f"{workload}: longest stall against Boehm, less stolen time", stall, 0.1)
    elif workload in ("trees_1g", "scattered_1g"):
        time_at_most("Tidemark", 0.5)
        report.at_most(f"{workload}: longest stall against Boehm, less stolen time", stall, 0.01)
        report.at_most(f"{workload}: longest pause, ms",
                       results.figure("Tidemark", "pause_max_ms"), 1)
        if workload == "trees_1g":
            report.at_most(f"{workload}: peak memory against Boehm",
                           results.ratio("Tidemark", "Boehm", "peak_mib"), 1)
        for contender in filter(results.__contains__, (PRECISE, SNAPSHOT)):
            time_at_most(contender, 1)
    elif workload in ("random_stores", "four_threads"):
        time_at_most("Tidemark", 1)


def _judge(workload: str, results: Results, report: Report) -> None:
    if "Boehm" in results:
        _judge_against_boehm(workload, results, report)
    if workload == "trees_512m":
        young, full = (results.figure("Tidemark", f"{kind}_cycles") for kind in ("young", "full"))
        # A run with no cycle at all must not pass as infinitely many to none.
        report.at_least(f"{workload}: young cycles for each full one",
                        young / full if young.median else young, 3)
    elif workload == "garbage_only":
        report.under(f"{workload}: peak memory, MiB", results.figure("Tidemark", "peak_mib"), 300)


def run(settings: Settings, report: Report) -> None:
    measured: dict[str, Results] = {}
    ratios: list[Row] = []
    for workload in filter(settings.wants, LOADS):
        load = LOADS[workload].sized(settings)
        if not (results := report.measure(workload, _jobs(workload, load, settings))):
            continue
        measured[workload] = results
        columns = COMPARED | DETAILS
        rows: list[Row] = [[name, *(results.cell(name, metric) for metric in columns)]
                           for name in results.samples]
        control = control_stall(workload, load, settings, report)
        rows.append(["no collector", *(control if m == "stall_ms" else "-" for m in columns)])
        report.table(f"{workload}: {load}", ["collector", *columns.values()], rows)
        if "Boehm" in results:
            ratios += [[workload, name, *(results.ratio(name, "Boehm", m) for m in COMPARED)]
                       for name in results.samples if name != "Boehm"]
        _judge(workload, results, report)

    report.table("As a ratio to Boehm's",
                 ["load", "collector", "time", "peak memory", "longest stall"], ratios)
    for metric, label in COMPARED.items():
        quantity, unit = label.split(", ")
        report.charts.append(Chart(
            f"collector-{metric.split('_')[0]}", f"Collectors: {quantity}", unit,
            {workload: {name: results.figure(name, metric) for name in results.samples}
             for workload, results in measured.items()}, logarithmic=metric == "stall_ms"))
