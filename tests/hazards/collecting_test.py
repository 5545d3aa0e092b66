#!/usr/bin/python3
"""What programs do to a collector. Each class is one kind of hazard; servers_test.py has the JVM,
Go and V8, and faults_test.py the denied system calls."""

import signal
import unittest

from harness import TIDEMARK, wait_until
from support import (COLLECTING, EVERY_MODE, LEAKS, PLAIN, RECLAIM, REGIONS, SCENARIOS, SNAPSHOT,
                     UNVERIFIED, HazardTest, is_running)


class UsesSignals(HazardTest):
    def test_blocks_every_signal(self):
        self.check("BlockEverySignal", COLLECTING)

    def test_ignores_every_signal(self):
        self.check("IgnoreEverySignal", COLLECTING)

    def test_sigwait(self):
        self.check("TakeSignalsSynchronously", COLLECTING, "sigwait", "sigwaitinfo")

    def test_signalfd(self):
        self.check("TakeSignalsSynchronously", COLLECTING, "signalfd")

    def test_sigaltstack(self):
        self.check("RunOnSignalStack", COLLECTING, "malloc", "mmap", "frame")

    def test_queued_signals(self):
        self.check("QueueSignalsDuringStops", COLLECTING)
        self.check("QueueSignalsAtLimit", COLLECTING, excused=["could not be signalled"])

    def test_setuid(self):
        self.check("CallSetuid", COLLECTING)

    def test_thread_cancellation(self):
        self.check("CancelThreads", EVERY_MODE)


class WaitsDuringCycles(HazardTest):
    def test_no_early_return_eintr_or_stretched_timeout(self):
        self.check("WaitThroughCycles", COLLECTING)

    def test_own_signals_still_interrupt(self):
        self.check("InterruptWaits", COLLECTING, "after_stops", "during_stop")

    def test_blocking_write_is_not_short(self):
        self.check("FinishBlockedWrite", COLLECTING, "write", "writev", "send", "sendmsg", "fwrite",
                   "sendmmsg", "sendfile", "splice", "fwrite timed", "sendfile timed", "pwritev2")

    def test_reads_from_devices_are_not_short(self):
        self.check("ReadDevices", COLLECTING, "read", "readv", "pread", "preadv", "getrandom")

    def test_io_getevents(self):
        self.check("FinishIoGetevents", COLLECTING, excused=["asynchronous I/O"])

    def test_blocking_receive_is_not_short(self):
        self.check("FinishBlockedReceive", COLLECTING, "recv", "recvmmsg", "recvmmsg timed",
                   "recvmmsg stream", "fread timed")


class ChangesThreadsAndMappingsDuringCycles(HazardTest):
    def test_starts_and_ends_threads(self):
        self.check("StartAndEndThreads", COLLECTING)

    def test_maps_remaps_and_unmaps(self):
        self.check("MapRemapAndUnmap", COLLECTING)

    def test_maps_memory_that_children_do_not_inherit(self):
        self.check("KeepMappingWithoutInheritance", COLLECTING)

    def test_remaps_neighbours_as_one(self):
        self.check("RemapMergedNeighbours", EVERY_MODE)

    def test_dlclose(self):
        self.check("LoadAndUnload", COLLECTING)


class RunsOnFibers(HazardTest):
    """Each is checked while it runs, and while it is suspended."""

    def test_stack_from_malloc(self):
        self.check("KeepOnFiber", COLLECTING, "malloc", "managed")

    def test_stack_from_mmap(self):
        self.check("KeepOnFiber", COLLECTING, "mmap")

    def test_stack_in_a_frame(self):
        self.check("KeepOnFiber", COLLECTING, "frame")


class HoldsTheOnlyPointer(HazardTest):
    def test_in_tls(self):
        self.check("KeepInTls", COLLECTING, "program", "plugin", "key")

    def test_in_a_vector_register(self):
        self.check("KeepInVectorRegister", COLLECTING, "xmm", "ymm")

    def test_in_a_jmp_buf(self):
        self.check("KeepInJmpBuf", COLLECTING, "rbx", "rbp")
        self.check("KeepInJmpBufWithGuardElsewhere", [PLAIN], "rbp")

    def test_in_its_own_arena(self):
        self.check("KeepInArena", COLLECTING, "mmap", "malloc", "sbrk", "file", "read_only")

    def test_in_an_arena_that_children_do_not_inherit(self):
        self.check("KeepInArena", COLLECTING, "dontfork", "wipeonfork")

    def test_in_generated_code(self):
        self.check("KeepInGeneratedCode", COLLECTING)

    def test_in_an_epoll_registration(self):
        self.check("KeepInEpoll", COLLECTING)
        self.check("KeepInEpollAfterDup", COLLECTING, "epoll", "file")

    def test_in_a_notification(self):
        self.check("KeepInNotification", COLLECTING, "sigqueue", "pthread_sigqueue", "timer_create",
                   "mq_notify", "aio_read", "lio_listio", "pidfd_send_signal", "syscall")
        self.check("KeepForNotifyingThread", COLLECTING)
        self.check("KeepUntilListEnds", COLLECTING)

    def test_in_a_packed_structure(self):
        self.check("KeepInPackedStructures", COLLECTING, "mmap 131072", "malloc 131072",
                   *(f"managed {size}" for size in (15, 63, 1007, 131072, 1 << 20)))
        self.check("KeepInPointerWrittenBackwards", COLLECTING, "mmap", "managed")
        self.check("KeepInPointerChangedInFirstCard", REGIONS, "mmap", "managed")

    def test_where_an_exclusion_has_ended(self):
        self.check("KeepWhereExclusionWasUnloaded", COLLECTING)
        self.check("EndExclusionWithThread", COLLECTING)


class ReadsIntoOrProtectsMemory(HazardTest):
    def test_read_into_a_managed_block(self):
        self.check("ReadIntoBlock", COLLECTING)

    def test_prot_none_block(self):
        self.check("KeepInProtectedBlock", COLLECTING,
                   *(f"{heap} {size}" for heap in ("managed", "malloc")
                     for size in (4096, 1 << 20, 8 << 20)))

    def test_prot_none_mapping(self):
        self.check("KeepInArena", COLLECTING, "none")


class ConfinesItself(HazardTest):
    def test_waiting_for_its_only_thread_is_no_pause(self):
        self.check("NeverAnswerStops", [UNVERIFIED])

    def test_closes_every_descriptor(self):
        self.check("CloseEveryDescriptor", EVERY_MODE)

    def test_its_descriptors_are_not_held_open(self):
        self.check("SeeEndOfPipeAtOnce", COLLECTING)

    def test_daemonises(self):
        for mode in COLLECTING:
            with self.case(mode):
                result = self.run_scenario(mode, "BecomeDaemon")
                self.assertEqual((result.stdout, result.stderr), ("daemon", ""))

    def test_drops_privileges(self):
        self.check("DropPrivileges", COLLECTING, "setuid", "keep_capability", "undumpable")

    def test_drops_privileges_and_forks(self):
        for mode in COLLECTING:
            with self.case(mode):
                self.run_scenario(mode, "DropPrivileges", "setuid_and_fork")

    def test_chroot(self):
        for mode in COLLECTING:
            with self.case(mode):
                result = self.run_scenario(mode, "Chroot")
                self.assertRegex(result.stderr, "^tidemark: cannot write .*report.json: No such")

    def test_changes_user_and_mount_namespace(self):
        self.check("ChangeNamespaces", COLLECTING)

    def test_unshares_while_a_finalizer_runs(self):
        self.check("UnshareDuringFinalizer", REGIONS)

    def test_changes_pid_namespace(self):
        for mode in EVERY_MODE:
            with self.case(mode):
                self.run_scenario(mode, "UnsharePids")


class ForksDuringCycles(HazardTest):
    def test_child_and_parent_collect_apart(self):
        self.check("ForkDuringCycles", COLLECTING)

    def test_while_a_scan_is_asked_for(self):
        process = self.start([SCENARIOS, "ForkUntilEndOfInput"], LEAKS.environment())
        process.stdout.readline()
        for _ in range(10):
            self.run_program([TIDEMARK, "scan", process.pid], {})
        self.finish(process)


class WaitsForChildren(HazardTest):
    def test_wait_and_sigchld_never_see_a_snapshot(self):
        self.check("WaitForChildren", [SNAPSHOT, LEAKS], "handled", "ignored")

    def test_no_snapshot_outlives_the_process(self):
        for mode in (SNAPSHOT, LEAKS):
            for way in ("exit", "_exit", "kill", "exec"):
                with self.case(mode, way):
                    status = -signal.SIGKILL if way == "kill" else 0
                    pid = int(self.run_scenario(mode, "EndDuringSnapshot", way, status).stdout)
                    wait_until(lambda: not is_running(pid), "the snapshot to end")


class EndsMainThreadFirst(HazardTest):
    def test_pthread_exit(self):
        self.check("EndMainThreadFirst", EVERY_MODE, output="main thread, last thread")

    def test_but_a_finalizer_that_calls_it_does_not_end_the_process(self):
        self.check("EndFinalizersThread", REGIONS, output="still here")


class IsTraced(HazardTest):
    """The tracer itself runs without the library."""

    def trace(self, command_for):
        for mode in COLLECTING:
            with self.case(mode):
                variables = mode.environment()
                preload = "LD_PRELOAD=" + variables.pop("LD_PRELOAD")
                result = self.finish(self.start(command_for(preload), variables))
                if "Operation not permitted" in result.stderr:
                    self.skipTest("needs ptrace")
                self.assertIn("collects", result.stdout)
                self.assert_no_excuses(self.report())

    def test_gdb(self):
        self.trace(lambda preload: ["gdb", "-nx", "-batch", "-readnever", "-return-child-result",
                                    "-ex", f"set exec-wrapper env {preload}", "-ex", "run",
                                    "--args", SCENARIOS, "JustCollect"])

    def test_strace(self):
        self.trace(lambda preload: ["strace", "-f", "-o", "/dev/null", "-E", preload,
                                    SCENARIOS, "JustCollect"])

    def test_ptrace_and_userfaultfd_denied(self):
        self.check("SurviveFaultsFromStart", COLLECTING, "ptrace,userfaultfd,process_vm_readv",
                   output="collects", excused=["denies userfaultfd"])


class UsesKernelInterfacesOfItsOwn(HazardTest):
    def test_io_uring(self):
        self.check("ReadThroughIoUring", COLLECTING, "plain", "registered", excused=["io_uring"])

    def test_io_uring_keeps_leaks_from_being_reclaimed(self):
        self.run_scenario(RECLAIM, "KeepInIoUringRequest")
        self.assert_noted("Leaks were not reclaimed")

    def test_io_uring_that_appears_as_a_reference_is_cleared(self):
        self.check("MapIoUringAsAReferenceIsCleared", [UNVERIFIED])

    def test_userfaultfd(self):
        self.check("UseOwnUserfaultfd", COLLECTING, "ioctl", "raw")


class BuildsHugeGraphs(HazardTest):
    def test_list_of_50_million_nodes(self):
        self.check("MarkLongList", [UNVERIFIED])

    def test_array_of_1_gib(self):
        self.check("MarkHugeArray", [UNVERIFIED])


class ThrowsFromPluginOfCHost(HazardTest):
    def test_destructors_run(self):
        self.check("CallCxxPlugin", EVERY_MODE, "ThrowRunsDestructors")


class CannotFinishReport(HazardTest):
    def test_killed(self):
        for call in ("write", "renameat"):
            with self.case(LEAKS, call):
                self.run_scenario(LEAKS, "DieWhileReporting", call, -signal.SIGSYS)
                self.assertGreater(self.report("whole.json")["leaked"]["blocks"], 0)

    def test_disk_fills(self):
        for way in ("full", "quota"):
            with self.case(LEAKS, way):
                self.run_scenario(LEAKS, "RunOutOfDisk", way)


if __name__ == "__main__":
    unittest.main()
