"""Shapes of use that can make a collector far slower or larger than usual."""

from dataclasses import dataclass

from runner.report import Report, Row
from runner.settings import Settings


@dataclass(frozen=True)
class Cliff:
    shape: str
    count: int
    text: str
    metric: str
    limit: float | None = None


QUANTITIES = {"peak_mib": "peak, MiB", "allocation_ns": "CPU for an allocation, ns",
              "pause_max_ms": "longest pause, ms"}
CLIFFS = {
    "slow_finalizers": Cliff("slow_finalizers", 1_000_000,
                             "blocks of 1,000 bytes, whose finalizers take 5 µs", "peak_mib", 200),
    "finalizers_that_free": Cliff("finalizers_that_free", 1000,
                                  "finalizers that each free 1 MiB from malloc", "peak_mib", 200),
    "nothing_live": Cliff("nothing_live", 1024, "a region with nothing live", "peak_mib", 12),
    "few_layouts": Cliff("layouts", 64, "64 layouts, used at random", "allocation_ns"),
    "many_layouts": Cliff("layouts", 4000, "4,000 layouts", "allocation_ns"),
    "many_regions": Cliff("regions", 1000, "1,000 regions", "allocation_ns"),
    "many_mappings": Cliff("mappings", 10_000, "10,000 mappings", "pause_max_ms", 5),
}


def run(settings: Settings, report: Report) -> None:
    rows: list[Row] = []
    for name in filter(settings.wants, CLIFFS):
        cliff = CLIFFS[name]
        command = settings.program("cliffs", cliff.shape, 8 if settings.quick else cliff.count)
        if results := report.measure(name, {"Tidemark": command}):
            figure = results.figure("Tidemark", cliff.metric)
            rows.append([cliff.text, QUANTITIES[cliff.metric], figure])
            if cliff.limit is not None:
                report.at_most(f"{cliff.text}: {QUANTITIES[cliff.metric]}", figure, cliff.limit)
    report.table("Tidemark alone", ["load", "quantity", "figure"], rows)
    if {"few_layouts", "many_layouts"} <= report.results.keys():
        few, many = (report.results[name].figure("Tidemark", "allocation_ns")
                     for name in ("few_layouts", "many_layouts"))
        report.at_most("an allocation among 4,000 layouts against 64", many / few, 3)
