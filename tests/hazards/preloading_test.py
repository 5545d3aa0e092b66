#!/usr/bin/python3
"""What programs do to an allocator. Each class is one kind of hazard."""

import re
import signal
import unittest
from xml.etree import ElementTree

from harness import LIBRARY
from support import (EVERY_MODE, GLIBC, HERE, JEMALLOC, LEAKS, PLAIN, RECLAIM, SNAPSHOT, TRACKED,
                     UNVERIFIED, HazardTest)

UNMANAGED = (PLAIN, LEAKS)
MIB = 1 << 20


def limited(resource):
    return ["prlimit", f"--{resource}={512 * MIB}"]


class AllocatesAtAwkwardMoments(HazardTest):
    def test_before_constructors(self):
        self.check("AllocateBeforeConstructors", EVERY_MODE)

    def test_inside_dlsym(self):
        self.check("AllocateInDlsym", EVERY_MODE)

    def test_in_dl_iterate_phdr(self):
        self.check("AllocateInDlIteratePhdr", EVERY_MODE)

    def test_in_last_tls_destructor(self):
        self.check("AllocateInLastTlsDestructor", EVERY_MODE)

    def test_after_exit_began(self):
        self.check("AllocateAfterExitBegan", EVERY_MODE, output="atexit destructor flush")


class HasSecondPreloadThatAllocatesInItsWrappers(HazardTest):
    WRAPPER = HERE / "libwrapping_preload.so"

    def test_before_ours(self):
        self.check("UseWrappedCalls", [m.preloading(self.WRAPPER, LIBRARY) for m in EVERY_MODE])

    def test_after_ours(self):
        self.check("UseWrappedCalls", [m.preloading(LIBRARY, self.WRAPPER) for m in EVERY_MODE])

    def test_that_makes_its_ioctls_through_syscall(self):
        self.check("UseOwnUserfaultfd", [TRACKED.preloading(LIBRARY, self.WRAPPER),
                                         TRACKED.preloading(self.WRAPPER, LIBRARY)], "ioctl")


class StartsChildrenWhileThreadsAllocate(HazardTest):
    def test_fork_and_child_frees_their_blocks(self):
        self.check("StartChildrenWhileThreadsAllocate", EVERY_MODE, "fork")

    def test_vfork(self):
        self.check("StartChildrenWhileThreadsAllocate", EVERY_MODE, "vfork")

    def test_posix_spawn(self):
        self.check("StartChildrenWhileThreadsAllocate", EVERY_MODE, "posix_spawn")


class RunsUnderMemoryLimit(HazardTest):
    def fill(self, resource, modes):
        for mode in modes:
            with self.case(mode):  # A cycle at the limit may be skipped.
                self.run_scenario(mode, "FillLimitAndRecover", before=limited(resource))

    def test_ulimit_v(self):
        self.fill("as", [*UNMANAGED, UNVERIFIED, UNVERIFIED._replace(options="marking=snapshot")])

    def test_strict_overcommit(self):
        # That setting is the whole machine's. This limit charges the same mappings to one process.
        self.fill("data", UNMANAGED)

    def test_cgroup_limit_with_changing_block_sizes(self):
        self.check("StayResidentWithinLimit", UNMANAGED)

    def test_cgroup_limit_with_garbage(self):
        self.check("CollectWithinCgroupLimit", [UNVERIFIED])


class FreesForeignBlocks(HazardTest):
    def test_of_glibc(self):
        self.check("FreeBlocksOfGlibc", EVERY_MODE)

    def test_of_glibc_beside_jemalloc(self):
        self.check("FreeBlocksOfGlibc", [PLAIN.preloading(LIBRARY, JEMALLOC)])

    def test_of_jemalloc(self):
        self.check("FreeBlocksOfJemalloc", [m.preloading(LIBRARY, JEMALLOC) for m in EVERY_MODE])


class CallsJemallocsExtendedApi(HazardTest):
    maxDiff = 2000

    def compare(self, scenario, modes):
        expected = self.run_scenario(GLIBC.preloading(JEMALLOC), scenario).stdout.splitlines()
        self.assertTrue(expected)
        for mode in modes:
            with self.case(mode):
                lines = self.run_scenario(mode, scenario).stdout.splitlines()
                for line, jemallocs in zip(lines, expected, strict=True):
                    self.assertEqual(line, jemallocs)

    def test_mallocx_and_kin_agree_with_jemalloc(self):
        self.compare("ShowExtendedApi", [m.preloading(LIBRARY, JEMALLOC) for m in EVERY_MODE])

    def test_mallctl_agrees_with_jemalloc(self):
        self.compare("ShowMallctl", [PLAIN, PLAIN.preloading(LIBRARY, JEMALLOC), LEAKS])


class AsksForStatistics(HazardTest):
    def test_mallinfo2(self):
        self.check("MallinfoFollowsUse", UNMANAGED)

    def test_malloc_trim(self):
        self.check("TrimReturnsMemory", UNMANAGED)

    def test_malloc_stats_and_malloc_info(self):
        allocated = 10_000_000 + 64 * MIB
        result = self.run_scenario(PLAIN, "PrintStatistics")
        system, in_use = map(int, re.findall(r"(?:system|in use) bytes += +(\d+)", result.stderr))
        self.assertTrue(allocated <= in_use <= system <= allocated + 4 * MIB, result.stderr)
        sizes = {each.get("type"): int(each.get("size"))
                 for each in ElementTree.fromstring(result.stdout)}
        self.assertEqual(sizes["mmap"], 64 * MIB)
        self.assertAlmostEqual(sizes["current"] - sizes["rest"], 10_000_000, delta=MIB)


class IsSandboxed(HazardTest):
    def test_unshare_and_setns(self):
        self.check("ChangeNamespaces", [PLAIN])

    def test_seccomp_allow_list(self):
        self.check("AllowOnlyCallsOfGlibcMalloc", [PLAIN])


class StartsManyThreads(HazardTest):
    def test_500_idle_ones(self):
        self.check("StartIdleThreads", EVERY_MODE)

    def test_20000_short_ones(self):
        self.check("StartShortThreads", [PLAIN])


class FreesOneGibAndGoesIdle(HazardTest):
    def test_memory_returns_to_the_kernel(self):
        self.check("FreeAndGoIdle", [PLAIN])


class AllocatesInOneThreadAndFreesInAnother(HazardTest):
    def test_memory_is_bounded(self):
        self.check("ProduceAndConsume", EVERY_MODE)


class UsesHugeBlocks(HazardTest):
    def test_calloc_of_4_gib_stays_lazy(self):
        self.check("CallocAndTouchLittle", [PLAIN])

    def test_realloc_to_1_gib_is_linear(self):
        self.check("GrowByRealloc", [PLAIN])

    def test_realloc_is_linear_in_the_other_modes(self):
        self.check("GrowByRealloc", [TRACKED, LEAKS], "64 MiB")

    def test_freeing_alternate_pages_makes_few_mappings(self):
        self.check("FreeAlternatePages", [PLAIN])

    def test_large_blocks_that_are_hardly_touched_take_little_memory_and_few_mappings(self):
        self.check("TouchLargeBlocksLittle", [PLAIN, LEAKS])

    def test_trimming_reaches_sleeping_threads(self):
        self.check("TrimSleepingThreads", [PLAIN])

    def test_trimming_returns_the_free_pages_inside_spans(self):
        self.check("TrimInsideSpans", [PLAIN, LEAKS, RECLAIM])

    def test_the_memory_of_many_threads_that_have_ended_is_returned(self):
        self.check("FreeForManyThreadsThatHaveEnded", [PLAIN])

    def test_the_kernel_does_not_undo_a_trim(self):
        self.check("TrimBetweenSurvivorsOnHugePages", [PLAIN])


class ReusesBigBlocks(HazardTest):
    def test_calloc_stays_lazy(self):
        self.check("CallocBesideFreedBlocks", [PLAIN])

    def test_the_rest_of_a_span_is_returned(self):
        self.check("KeepBlocksThatFillHalfASpan", [PLAIN], "reused", "shrunk")

    def test_that_were_protected_when_they_were_freed(self):
        self.check("FreeProtectedBlock", EVERY_MODE)
        self.check("FreeProtectedBlock", [PLAIN], "shrunk")


class AsksForTheImpossible(HazardTest):
    def test_sizes_and_alignments_end_as_in_glibc(self):
        expected = self.run_scenario(GLIBC, "ShowExtremeRequests").stdout
        self.assertIn("null, errno 12", expected)
        self.check("ShowExtremeRequests", EVERY_MODE, output=expected)

    def test_free_leaves_errno_alone(self):
        self.check("FreeLeavesErrnoAlone", EVERY_MODE)


class RunsOutOfMemoryInOperatorNew(HazardTest):
    def test_in_a_cxx_program(self):
        modes = [mode.preloading(LIBRARY, "libstdc++.so.6") for mode in EVERY_MODE]
        self.check("CallCxxPlugin", modes, "NewRunsHandlerThenFails")

    def test_in_a_plugin_of_a_c_program(self):
        self.check("CallCxxPlugin", EVERY_MODE, "NewRunsHandlerThenFails")

    def test_handler_makes_room(self):
        self.check("CallCxxPlugin", [PLAIN], "NewSucceedsOnceHandlerMakesRoom",
                   before=limited("as"))


class FreesWrongly(HazardTest):
    def expect_abort(self, scenario, message, sizes=(64, 5000, 1 * MIB, 8 * MIB)):
        for mode in (PLAIN, SNAPSHOT, LEAKS):
            for size in sizes:
                with self.case(mode, size):
                    result = self.run_scenario(mode, scenario, size, -signal.SIGABRT,
                                               before=["prlimit", "--core=0"])
                    self.assertRegex(result.stderr, rf"^tidemark: .*({message}).*\(0x\w+\)\n$")

    def test_twice(self):
        self.expect_abort("FreeTwice", "double free|was freed")

    def test_twice_on_another_thread(self):
        self.expect_abort("FreeTwiceOnAnotherThread", "double free|was freed")

    def test_pointer_into_a_block(self):
        self.expect_abort("FreeInsideBlock", "pointer into a block")


if __name__ == "__main__":
    unittest.main()
