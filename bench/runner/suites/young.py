"""What a young cycle costs as the heap grows, and what references add to the pauses."""

from runner.chart import Chart
from runner.process import Command
from runner.report import Report
from runner.rounds import Results
from runner.settings import Settings

WORKLOADS = ["young_cost", "references"]

PHASES = ["roots", "mark", "references", "sweep"]
COLUMNS = {"cycle_ms": "cycle", **{f"{phase}_ms": phase for phase in PHASES},
           "pause_ms": "paused", "young_per_call": "young cycles a call",
           "full_per_call": "full cycles a call"}

# "Does not grow" needs a margin for noise before a machine can judge it.
NOISE_RATIO = 1.25


def _program(settings: Settings, live_mib: int, *flags: str) -> Command:
    sizes = ["--garbage_mib=1", "--cycles=2"] if settings.quick else []
    return settings.program("cycle_cost", f"--live_mib={settings.mib(live_mib)}", *sizes, *flags)


def _show(title: str, results: Results, columns: dict[str, str], report: Report) -> None:
    report.table(title, ["heap", *columns.values()],
                 [[name, *(results.figure(name, metric) for metric in columns)]
                  for name in results.samples])


def _young_cost(settings: Settings, report: Report) -> None:
    jobs = {
        "100 MiB live": _program(settings, 100),
        "1 GiB live": _program(settings, 1024),
        "100 MiB live, 4 GiB of malloc":
            _program(settings, 100, f"--malloc_mib={settings.mib(4096)}"),
    }
    if not (results := report.measure("young_cost", jobs, same_output=False)):
        return
    _show("Mean ms of a young cycle after a fixed amount of garbage", results, COLUMNS, report)
    report.charts.append(Chart("young", "A young cycle by phase", "ms", {
        heap: {phase: results.figure(heap, f"{phase}_ms") for phase in PHASES} for heap in jobs}))

    # The page-table walk, which may grow, is part of the roots phase.
    rest = {heap: results.figure(heap, "cycle_ms") - results.figure(heap, "roots_ms")
            for heap in jobs}
    smallest, *larger = jobs
    for heap in larger:
        report.at_most(f"young cycle without its roots phase, {heap} against {smallest}",
                       rest[heap] / rest[smallest], NOISE_RATIO)


def _references(settings: Settings, report: Report) -> None:
    count = 1000 if settings.quick else 1_000_000
    kinds = {"young": "--nofull", "full": "--full"}
    jobs = {f"{kind}, {label}": _program(settings, 32, f"--targets={count}", kind_flag, flag)
            for kind, kind_flag in kinds.items()
            for label, flag in (("without", "--noreferences"), ("with", "--references"))}
    if not (results := report.measure("references", jobs)):
        return
    _show(f"Mean ms of a cycle, with and without {count:,} weak references and as many finalizers",
          results, COLUMNS | {"pause_max_ms": "longest pause", "weak_cleared": "cleared"}, report)
    for kind in kinds:
        report.at_most(f"pauses of a {kind} cycle with references and finalizers against without",
                       results.ratio(f"{kind}, with", f"{kind}, without", "pause_ms"), NOISE_RATIO)


def run(settings: Settings, report: Report) -> None:
    if settings.wants("young_cost"):
        _young_cost(settings, report)
    if settings.wants("references"):
        _references(settings, report)
