"""The rate of marking with one and two workers, beside Boehm's and the memory's own."""

from runner import machine
from runner.chart import Chart
from runner.process import Command
from runner.report import Report, Row
from runner.settings import Settings

WORKLOADS = ["tree", "graph", "array", "bandwidth"]
LIVE_MIB = 128
BANDWIDTH_MIB = 1024  # Far more than a processor's caches hold.


def _jobs(workload: str, workers: int, settings: Settings) -> dict[str, Command]:
    jobs = {}
    if workload == "bandwidth":
        jobs["reading memory"] = settings.program("read_bandwidth", settings.mib(BANDWIDTH_MIB))
    else:
        arguments = (workload, settings.mib(LIVE_MIB))
        if "boehm" in settings.peers:
            boehm = settings.program("marking_boehm", *arguments)
            jobs["Boehm"] = boehm.with_environment(GC_MARKERS=str(workers))
        jobs["Tidemark"] = settings.program("marking_tidemark", *arguments)
    # Tidemark marks on the cores of its affinity mask that the program leaves idle.
    cores = ",".join(map(str, machine.cores()[:workers]))
    return {name: job.behind("taskset", "--cpu-list", cores) for name, job in jobs.items()}


def run(settings: Settings, report: Report) -> None:
    columns = ["Boehm", "Tidemark", "reading memory"]
    rows: list[Row] = []
    rates = {}
    for workload in filter(settings.wants, WORKLOADS):
        for workers in (1, 2)[:len(machine.cores())]:
            label = f"{workload}, {workers} worker{'s' * (workers > 1)}"
            if results := report.measure(label, _jobs(workload, workers, settings)):
                rates[label] = {name: results.figure(name, "mib_per_s") for name in results.samples}
                rows.append([
                    label, *(results.cell(name, "mib_per_s") for name in columns),
                    results.ratio("Tidemark", "Boehm", "mib_per_s") if "Boehm" in results else "-"])
    report.table(f"MiB a second through full cycles over {settings.mib(LIVE_MIB)} MiB live",
                 ["shape", *columns, "Tidemark against Boehm"], rows)
    report.charts.append(Chart("marking", "Marking rate", "MiB a second; higher is better", rates,
                               logarithmic=True))
