"""Runs contenders in turn, so that a slow spell of the machine falls on all of them."""

from typing import Callable, Mapping

from runner import process
from runner.figure import Figure
from runner.process import Command, RunFailed, Sample

Job = Command | Callable[[], Sample]


class Results:
    """One workload's samples by contender, in the order of the rounds."""

    def __init__(self, samples: dict[str, list[Sample]]) -> None:
        self.samples = samples

    def __contains__(self, contender: str) -> bool:
        return contender in self.samples

    def figure(self, contender: str, metric: str) -> Figure:
        return Figure([sample.metrics[metric] for sample in self.samples[contender]])

    def ratio(self, contender: str, baseline: str, metric: str) -> Figure:
        return self.figure(contender, metric) / self.figure(baseline, metric)

    def cell(self, contender: str, metric: str) -> Figure | str:
        """For a table: a dash where the contender has no such metric."""
        if contender in self and metric in self.samples[contender][0].metrics:
            return self.figure(contender, metric)
        return "-"


def interleave(jobs: Mapping[str, Job], rounds: int, same_output: bool) -> Results:
    names = list(jobs)
    samples: dict[str, list[Sample]] = {name: [] for name in names}
    for round_number in range(rounds):
        first = round_number % len(names)
        for name in names[first:] + names[:first]:
            job = jobs[name]
            sample = process.run(job) if isinstance(job, Command) else job()
            samples[name].append(sample)
            expected = samples[names[0]][0].output
            if same_output and sample.output != expected:
                raise RunFailed(f"{name} printed {sample.output[:200]!r}, "
                                f"but {names[0]} printed {expected[:200]!r}")
    return Results(samples)
