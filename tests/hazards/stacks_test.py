#!/usr/bin/python3
"""Stacks that programs supply: nothing on or beside them is lost, read or overwritten."""

import unittest

from support import COLLECTING, EVERY_MODE, LEAKS, HazardTest


class NestsStacks(HazardTest):
    def nest(self, variant):
        self.check("NestStackInMainThread", COLLECTING, variant)
        self.check("NestStackInOtherThread", COLLECTING, variant)

    def test_of_another_thread(self):
        self.nest("thread")

    def test_for_another_threads_signals(self):
        self.nest("signal")

    def test_switched_to_by_hand(self):
        self.nest("switched")


class HasMemoryBesideItsStacks(HazardTest):
    def test_guard_page_above_a_switched_stack(self):
        self.check("SwitchBetweenGuardedStacks", EVERY_MODE)

    def test_data_around_a_threads_stack(self):
        self.check("SupplyThreadStack", COLLECTING)

    def test_guard_pages_in_a_threads_stack(self):
        self.check("EndOnGuardedStack", EVERY_MODE)


class HasSmallStacks(HazardTest):
    def test_fiber(self):
        self.check("RunOnSmallFiber", COLLECTING, "main", "thread", "timer")

    def test_signal_stack(self):
        self.check("UseSmallSignalStack", EVERY_MODE, "unused", "return", "longjmp")
        self.check("JumpOffSmallSignalStack", COLLECTING)
        self.check("JumpBetweenTimerSignals", [LEAKS])

    def test_signal_stack_in_a_frame_that_has_returned(self):
        self.check("LeaveDeadFrameAsSignalStack", COLLECTING)

    def test_local_signal_stack_that_disarms_itself(self):
        self.check("HandleOnLocalArrayThatDisarms", COLLECTING)

    def test_no_signal_stack(self):
        self.check("HaveNoSignalStack", EVERY_MODE)
        self.check("AskForSignalStackInVain", EVERY_MODE)


class ForksForAnotherThread(HazardTest):
    def test_child_still_has_that_threads_stack(self):
        self.check("ReadOtherThreadsStackInChild", EVERY_MODE, "512", "8192")


if __name__ == "__main__":
    unittest.main()
