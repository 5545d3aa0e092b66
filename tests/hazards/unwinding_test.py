#!/usr/bin/python3
"""The recording of stacks does not disturb the program."""

import unittest

from support import LEAKS, SCENARIOS, HazardTest


class UsesLibunwindItself(HazardTest):
    def test_its_files_are_untouched(self):
        self.check("UnwindBesideOwnFiles", [LEAKS])

    def test_its_children_do_not_hang(self):
        self.run_scenario(LEAKS._replace(options="leaks=report,skip_children=100"),
                          "ForkWhileUnwinding")


class Allocates(HazardTest):
    def test_on_a_fiber_whose_maker_is_gone(self):
        self.check("AllocateOnFiberWhoseMakerIsGone", [LEAKS])

    def test_in_a_handler_that_interrupts_mmap(self):
        self.check("AllocateInHandlerThatInterruptsMmap", [LEAKS])

    def test_in_a_plugin_under_a_new_seccomp_filter(self):
        process = self.start([SCENARIOS, "AllocateInPluginUnderNewFilter"], LEAKS.environment())
        self.assertEqual(process.stdout.read(5), "alive")


if __name__ == "__main__":
    unittest.main()
