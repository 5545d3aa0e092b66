#!/usr/bin/python3
"""Other page sizes, kernels, filters and limits: right results, at worst more slowly."""

import unittest

from support import (COLLECTING, EVERY_MODE, LEAKS, PLAIN, RECLAIM, REGIONS, SCANNING, SNAPSHOT,
                     TRACKED, UNVERIFIED, HazardTest)


class HasAnotherKernel(HazardTest):
    def test_pages_of_64_kib(self):
        self.check("PurgeLargeOsPages", [PLAIN])

    def test_no_forced_reads(self):
        self.check("CollectWithoutForcedReads", COLLECTING)

    def test_userfaultfd_without_write_protection(self):
        self.run_scenario(TRACKED, "AcceptUffdioApiWithoutFeatures")
        self.assert_noted("cannot track writes")

    def test_guard_regions_inside_blocks(self):
        self.check("KeepInBlockWithGuardRegions", COLLECTING, "4", "256", "2048")

    def test_neither_pagemap_nor_mincore(self):
        self.check("ReserveWithoutPagemap", (SNAPSHOT, *SCANNING))


class IsConfined(HazardTest):
    def test_by_a_filter_that_kills(self):
        unverified = [mode._replace(options=mode.options.replace("verify=1,", ""))
                      for mode in EVERY_MODE]
        self.check("RunUnderFilterThatKills", unverified, "from_start", "later")

    def test_by_a_filter_that_comes_while_a_thread_of_ours_changes_core(self):
        self.check("ForbidAffinityWhileAThreadMoves", [UNVERIFIED] * 6)

    def test_by_a_cpu_quota(self):
        self.check("CollectWithinCpuQuota", REGIONS)

    def test_by_a_memory_limit_with_no_room_for_a_snapshot(self):
        for mode in (SNAPSHOT, LEAKS, RECLAIM):
            for when in ("from_start", "later"):
                with self.case(mode, when):
                    self.run_scenario(mode, "RunShortOfHeadroom", when)
                    self.assert_noted("over its memory limit")


if __name__ == "__main__":
    unittest.main()
