"""What it costs to leave leak reporting on, beside the other leak finders."""

import functools

from runner import postgres_server, preloads, process, workloads
from runner.comparison import Comparison
from runner.report import Report
from runner.settings import Settings

WORKLOADS = [*workloads.REAL_PROGRAMS, "postgres", "live_scan", "steady_leak"]


def _overhead(settings: Settings, report: Report) -> None:
    contenders = {"glibc": preloads.GLIBC, **preloads.chosen(preloads.PROFILER_PEERS, settings),
                  "Tidemark": preloads.tidemark(settings, "leaks=report")}
    comparison = Comparison(workloads.REAL_PROGRAMS, contenders, settings, report)
    if not comparison.results:
        return
    against = f"of leaks=report against glibc, {comparison.scope}"
    report.at_most(f"time {against}", comparison.mean("Tidemark", "glibc", "time_s"), 1.10)
    report.at_most(f"peak memory {against}", comparison.mean("Tidemark", "glibc", "peak_mib"), 1.25)
    for name, results in comparison.results.items():
        report.at_most(f"time of leaks=report against glibc on {name}",
                       results.ratio("Tidemark", "glibc", "time_s"), 1.40)


def _forking_server(settings: Settings, report: Report) -> None:
    transactions = 10 if settings.quick else 1000
    targets = {"leaks=report": 1.8, "leaks=report,skip_children=1": 1.15}
    contenders = {"glibc": preloads.GLIBC,
                  **{options: preloads.tidemark(settings, options) for options in targets}}
    results = report.measure("postgres", {
        name: functools.partial(postgres_server.run, preload, transactions)
        for name, preload in contenders.items()})
    if not results:
        return
    report.table(f"PostgreSQL under pgbench -C, for {transactions} connections",
                 ["options", "CPU, s", "against glibc", "report files"],
                 [[name, results.figure(name, "cpu_s"), results.ratio(name, "glibc", "cpu_s"),
                   results.figure(name, "files")] for name in contenders])
    for options, target in targets.items():
        report.at_most(f"CPU of PostgreSQL with {options} against glibc",
                       results.ratio(options, "glibc", "cpu_s"), target)


def _live_scan(settings: Settings, report: Report) -> None:
    mib = settings.mib(1024)
    command = settings.program("live_scan", mib).with_environment(TIDEMARK_OPTIONS="leaks=report")
    if results := report.measure("live_scan", {"Tidemark": command}):
        columns = {"stall_ms": "longest stall, ms", "control_stall_ms": "with no scan, ms",
                   "scan_ms": "the scan, ms", "peak_mib": "peak, MiB"}
        report.table(f"A live scan of {mib} MiB in blocks of 128 bytes", list(columns.values()),
                     [[results.figure("Tidemark", metric) for metric in columns]])
        report.under("stall in a live scan, ms", results.figure("Tidemark", "stall_ms"), 25)


def _steady_leak(settings: Settings, report: Report) -> None:
    mib = settings.mib(1000)
    options = "leaks=reclaim,interval=0.25"
    command = settings.program("steady_leak", mib)
    job = {"Tidemark": lambda: process.run(preloads.tidemark(settings, options).apply(command))}
    # The clock sets its pace, so further rounds would take long and add little.
    if results := report.measure("steady_leak", job, rounds=1):
        peak = results.figure("Tidemark", "peak_mib")
        report.table(f"A steady leak under {options}", ["leaked, MiB", "MiB a second", "peak, MiB"],
                     [[str(mib), results.figure("Tidemark", "mib_per_s"), peak]])
        report.under("peak memory while leaking 100 MiB a second, MiB", peak, 300)


def run(settings: Settings, report: Report) -> None:
    _overhead(settings, report)
    if settings.wants("postgres"):
        _forking_server(settings, report)
    if settings.wants("live_scan"):
        _live_scan(settings, report)
    if settings.wants("steady_leak"):
        _steady_leak(settings, report)
