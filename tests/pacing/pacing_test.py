#!/usr/bin/python3
"""Which rule starts a cycle, and that memory stays bounded."""

import os
import re
import statistics
import unittest

from harness import ROOT, ProgramTest

CYCLE = re.compile(r"cycle \d+ \((?P<rule>\w+)\): \w+, (?P<way>\w+), .* (?P<kib>\d+) KiB reclaimed")


class PacingTest(ProgramTest):
    def run_load(self, name, options="", prefix=()):
        return self.run_program([*prefix, ROOT / "tests/pacing/loads", name],
                                {"TIDEMARK_OPTIONS": f"log=1,{options}"}, text=True)

    def cycles(self, name):
        return list(CYCLE.finditer(self.run_load(name).stderr))

    def test_allocation_waits_for_finalizers_that_fall_behind(self):
        self.assertLess(int(self.run_load("slow_finalizers").stdout), 9000)

    def test_allocation_waits_for_finalizers_that_now_and_then_seem_stuck(self):
        self.assertLess(int(self.run_load("finalizers_with_breaks").stdout), 400_000)

    def test_a_shortage_of_descriptors_starts_a_cycle(self):
        for load in ("files_left_to_finalizers", "files_beside_others_in_use"):
            self.assertEqual(self.cycles(load)[0]["rule"], "descriptors")

    def test_malloc_memory_beside_finalizers_starts_a_cycle(self):
        self.assertEqual(self.cycles("finalizers_that_free")[0]["rule"], "malloc")

    def test_memory_that_blocks_own_starts_a_cycle(self):
        self.assertIn(self.cycles("owned_elsewhere")[0]["rule"], ("small", "growth"))

    def test_a_region_with_nothing_live_is_collected_early_with_threads_stopped(self):
        cycles = self.cycles("nothing_live")
        self.assertLess(statistics.median(int(cycle["kib"]) for cycle in cycles), 8 << 10)
        self.assertEqual(statistics.mode(cycle["way"] for cycle in cycles), "stopped")

    def test_snapshots_do_not_spread_survivors_over_ever_more_spans(self):
        self.assertLess(int(self.run_load("scattered_survivors", "marking=snapshot").stdout), 200)

    def test_cycles_leave_the_untouched_part_of_a_span_alone(self):
        before, after = map(int, self.run_load("barely_used_spans").stdout.split())
        self.assertLess(after - before, 20)

    @unittest.skipIf(len(os.sched_getaffinity(0)) == 1, "there is only one core")
    def test_a_snapshot_starts_workers(self):
        trace = self.run_load("one_cycle", "marking=snapshot",
                              ["/usr/bin/strace", "-f", "-e", "trace=clone,clone3"]).stderr
        self.assertRegex(trace, r"(?s)clone\(child_stack=NULL, flags=0.*CLONE_THREAD")


if __name__ == "__main__":
    unittest.main()
