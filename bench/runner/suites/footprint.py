"""Resident memory in shapes where an allocator can hold far more than is live."""

import functools

from runner import preloads, process
from runner.report import Report, Row
from runner.settings import Settings

SHAPES = {
    "hand_over": "a sleeping thread's table, which others replace",
    "hand_over_in_turns": "the same, freed by one thread and refilled by others",
    "freed_for_sleepers": "all that 8 sleeping threads allocated, freed by another",
    "idle_threads": "200 idle threads that have each used every size",
    "few_survivors": "one block in 50 left after a burst",
    "sparse_buffer": "a buffer grown to 1,000 MiB, with a byte written in each",
    "sparse_blocks": "1,000 blocks of 8 MiB, with a byte written in each",
    "small_heap": "500 blocks of all sizes, replaced at random",
}


def run(settings: Settings, report: Report) -> None:
    allocators = preloads.allocators(settings)
    rows: list[Row] = []
    for shape in filter(settings.wants, SHAPES):
        command = settings.program("footprint", shape, 1 if settings.quick else 100)
        results = report.measure(shape, {
            name: functools.partial(process.run, preload.apply(command))
            for name, preload in allocators.items()})
        if not results:
            continue
        metric = "replaced_mib" if shape.startswith("hand_over") else "resident_mib"
        if shape in ("freed_for_sleepers", "idle_threads", "few_survivors"):
            rows.append([SHAPES[shape],
                         *(results.figure(name, "untrimmed_mib") for name in allocators)])
            rows.append(["… after malloc_trim", *(results.figure(name, metric)
                                                  for name in allocators)])
        else:
            rows.append([SHAPES[shape], *(results.figure(name, metric) for name in allocators)])

        glibc = results.figure("glibc", metric).median
        limit = 1.15 * glibc if shape.startswith("hand_over") else max(1.25 * glibc, glibc + 30)
        report.at_most(f"MiB for {SHAPES[shape]}", results.figure("Tidemark", metric), limit)
        if shape == "idle_threads" and "jemalloc" in allocators:
            report.at_most("memory of idle threads against jemalloc, with no trim",
                           results.ratio("Tidemark", "jemalloc", "untrimmed_mib"), 1.0)
    report.table("Resident MiB", ["shape", *allocators], rows)
