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
    comparison = Comparison(workloads.REAL_PROGRAMS, contenders, settings, report, "real programs")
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
    loads = {"writes": "write", "writes, and a new leak": "leak", "replaced values": "replace"}
    for full_mib in 1024, 8192:
        mib = settings.mib(full_mib)
        jobs = {name: settings.program("live_scan", mib, mode).with_environment(
                    TIDEMARK_OPTIONS="leaks=report,interval=3600")
                for name, mode in loads.items() if full_mib == 1024 or mode != "replace"}
        results = report.measure(f"live_scan_{full_mib}", jobs,
                                 rounds=None if full_mib == 1024 else 1)
        if not results:
            continue
        columns = {"scan_ms": "the scan, ms", "stall_ms": "longest stall, ms",
                   "control_stall_ms": "with no scan, ms", "lost_ms": "work lost, ms",
                   "pace_after": "pace afterwards", "added_memory": "memory added"}
        report.table(f"A scan beside random writes to a hash table of {mib} MiB",
                     ["load", *columns.values()],
                     [[name, *(results.figure(name, metric) for metric in columns)]
                      for name in jobs])
        for name in jobs:
            what = f"a scan of {mib} MiB beside {name}"
            report.at_most(f"memory added by {what}", results.figure(name, "added_memory"), 0.2)
            # That is 5% of the default interval.
            report.at_most(f"work lost to {what}, ms", results.figure(name, "lost_ms"), 3000)
            if full_mib == 1024:
                report.under(f"stall in {what}, ms", results.figure(name, "stall_ms"), 5)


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
