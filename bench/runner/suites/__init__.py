"""The suites. Each module measures its workloads, then adds tables, targets and charts."""

from dataclasses import dataclass
from typing import Callable

from runner.report import Report
from runner.settings import Settings
from runner.suites import (clients, cliffs, collector, footprint, growth, instructions, leaks,
                           malloc, marking, young)


@dataclass(frozen=True)
class Suite:
    run: Callable[[Settings, Report], None]
    workloads: list[str]
    rounds: int


SUITES = {
    "malloc": Suite(malloc.run, malloc.WORKLOADS, rounds=5),
    "footprint": Suite(footprint.run, list(footprint.SHAPES), rounds=1),
    "instructions": Suite(instructions.run, [*instructions.PATTERNS, "atomics"], rounds=1),
    "collector": Suite(collector.run, list(collector.LOADS), rounds=3),
    "clients": Suite(clients.run, clients.WORKLOADS, rounds=3),
    "cliffs": Suite(cliffs.run, list(cliffs.CLIFFS), rounds=3),
    "young": Suite(young.run, young.WORKLOADS, rounds=3),
    "marking": Suite(marking.run, marking.WORKLOADS, rounds=2),
    "growth": Suite(growth.run, list(growth.LOADS), rounds=1),
    "leaks": Suite(leaks.run, leaks.WORKLOADS, rounds=3),
}
