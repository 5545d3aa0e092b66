"""Programs that were written for Boehm's libgc, on it and on Tidemark in its place."""

import random
import subprocess
import tempfile
from pathlib import Path

from runner.chart import Chart
from runner.figure import Figure, geometric_mean
from runner.process import Command
from runner.report import Report, Row
from runner.settings import Settings
from runner.workloads import FULL_SCALE, SCRIPTS

LARGE = ["guile", "ecl", "nix", "crystal", "w3m"]
# These have little live, so libgc's pauses are short anyway. They are shown, and not judged.
SMALL = ["guile_compiler", "guile_weak_tables"]
WORKLOADS = LARGE + SMALL
SNAPSHOT = "Tidemark, snapshot"
COLUMNS = {"time_s": "time, s", "cpu_s": "CPU, s", "peak_mib": "peak, MiB",
           "stall_ms": "longest stall, ms"}

# By client, contender and metric.
Figures = dict[str, dict[str, dict[str, Figure]]]


def _page(scale: int) -> str:
    generator = random.Random(1)

    def words(most: int) -> str:
        count = generator.randrange(1, most)
        return " ".join(f"w{generator.randrange(9999)}" for _ in range(count))

    def section() -> str:
        rows = ("<tr>" + "".join(f"<td>{words(9)}" for _ in range(4)) for _ in range(3))
        items = (f"<li><a href={words(2)}>{words(4)}</a> <b>{words(9)}</b>" for _ in range(60))
        return f"<table border>{''.join(rows)}</table><ul>{''.join(items)}</ul>\n"

    return "".join(section() for _ in range(scale * 46))


def _command(client: str, folder: Path, settings: Settings) -> Command:
    scale = 1 if settings.quick else FULL_SCALE
    home = {"HOME": str(folder)}

    def prepare(*argv: str) -> None:
        subprocess.run(argv, env={"PATH": "/usr/bin:/bin", **home}, capture_output=True, check=True)

    if client == "guile_compiler":
        module = "ice-9 q" if settings.quick else "language tree-il peval"
        return Command(["guile", "-c", f"(use-modules (system base compile) ({module}))"
                        f'(compile-file (%search-load-path "{module.replace(" ", "/")}.scm")'
                        ' #:output-file "module.go")'], home)
    if client.startswith("guile"):
        script = f"{SCRIPTS}/{'catalogue' if client == 'guile' else 'weak_tables'}.scm"
        # The first run compiles it into the cache.
        prepare("guile", script, "1")
        return Command(["guile", script, str(scale)], home)
    if client == "ecl":
        return Command(["ecl", "--norc", "--shell", f"{SCRIPTS}/algebra.lisp", str(scale)], home)
    if client == "nix":
        return Command(["nix-instantiate", "--store", "dummy://", "--eval", "--arg", "scale",
                        str(scale), f"{SCRIPTS}/packages.nix"], home)
    if client == "crystal":
        prepare("crystal", "build", f"{SCRIPTS}/requests.cr", "-o", f"{folder}/requests",
                *([] if settings.quick else ["--release"]))
        return Command([f"{folder}/requests", str(scale)])
    (folder / "page.html").write_text(_page(scale))
    return Command(["w3m", "-dump", "-cols", "120", f"{folder}/page.html"], home)


def _measure(client: str, command: Command, settings: Settings,
             report: Report) -> dict[str, dict[str, Figure]] | None:
    def jobs(probe: str) -> dict[str, Command]:
        ours = command.with_environment(LD_PRELOAD=f"{probe} {settings.bin_dir}/libtidemark-gc.so")
        return {"libgc": command.with_environment(LD_PRELOAD=probe), "Tidemark": ours,
                SNAPSHOT: ours.with_environment(TIDEMARK_OPTIONS="marking=snapshot")}

    # The probe slows every allocation, so stalls have runs of their own.
    timed = report.measure(client, jobs(""))
    probed = report.measure(f"{client}_stalls", jobs(f"{settings.bin_dir}/bench/libstall_probe.so"),
                            rounds=1)
    if not timed or not probed:
        return None
    if client in LARGE:  # Only full cycles give the true figure.
        report.at_least(f"{client}: live MiB", probed.figure(SNAPSHOT, "live_mib"), 200)
    return {name: {metric: (probed if metric == "stall_ms" else timed).figure(name, metric)
                   for metric in COLUMNS} for name in timed.samples}


def _judge(figures: Figures, report: Report) -> None:
    def ratio(client: str, name: str, metric: str) -> Figure:
        return figures[client][name][metric] / figures[client]["libgc"][metric]

    large = [client for client in figures if client in LARGE]

    def mean(name: str, metric: str) -> Figure:
        return geometric_mean(ratio(client, name, metric) for client in large)

    rows: list[Row] = []
    for name in "Tidemark", SNAPSHOT:
        rows += [[client, name, *(ratio(client, name, metric) for metric in COLUMNS)]
                 for client in figures]
        if large:
            rows.append([f"geometric mean of the first {len(large)}", name,
                         *(mean(name, metric) for metric in COLUMNS)])
    report.table("As a ratio to libgc's",
                 ["client", "collector", "time", "CPU", "peak memory", "longest stall"], rows)
    if not large:
        return
    for metric, limit in {"time_s": 0.8, "cpu_s": 1.15, "peak_mib": 1.05, "stall_ms": 0.1}.items():
        report.at_most(f"{COLUMNS[metric].partition(',')[0]} against libgc's",
                       mean("Tidemark", metric), limit)
    for client in large:
        report.at_most(f"{client}: time against libgc's", ratio(client, "Tidemark", "time_s"), 1)
    report.at_most("time in snapshots against libgc's", mean(SNAPSHOT, "time_s"), 1)


def run(settings: Settings, report: Report) -> None:
    figures: Figures = {}
    with tempfile.TemporaryDirectory(prefix="tidemark-clients-") as folder:
        for client in filter(settings.wants, WORKLOADS):
            command = _command(client, Path(folder), settings)
            if measured := _measure(client, command, settings, report):
                figures[client] = measured
    if not figures:
        return
    report.table("libgc's clients", ["client", "collector", *COLUMNS.values()],
                 [[client, name, *metrics.values()]
                  for client, measured in figures.items() for name, metrics in measured.items()])
    _judge(figures, report)
    for metric in "time_s", "stall_ms":
        quantity, unit = COLUMNS[metric].split(", ")
        report.charts.append(Chart(
            f"clients-{metric.split('_')[0]}", f"libgc's clients: {quantity}", unit,
            {client: {name: metrics[metric] for name, metrics in measured.items()}
             for client, measured in figures.items()}, logarithmic=metric == "stall_ms"))
