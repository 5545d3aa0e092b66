#!/usr/bin/python3
"""Leak scans of real programs."""

import itertools
import os
import re
import unittest
from pathlib import Path

import real_programs
from harness import ROOT, ProgramTest, environment, named_report, raw_stack, raw_reports

CLEAN = ["python", "python_pymalloc", "lua", "jq", "sqlite", "bash", "git_reading", "redis"]


class LeaksTest(ProgramTest):
    def check_no_losses(self, report, directory):
        lost = {scan["leaked_bytes"] + scan["reclaimed_bytes"] for scan in report["scans"]}
        path = directory / f"tidemark.{report['process']['pid']}.json"
        self.assertEqual(lost, {0}, any(lost) and named_report(path)["sites"])
        self.assertEqual(report["notes"], [])

    def test_programs_without_leaks_get_none_and_survive_reclaiming(self):
        for name in CLEAN:
            with self.subTest(name):
                command = real_programs.commands(60)[name]
                expected = self.run_program(command, environment(preload=""), self.new_directory())
                directory = self.new_directory()
                env = environment(options="leaks=reclaim,interval=0.05")
                self.assertEqual(self.run_program(command, env, directory).stdout, expected.stdout)
                own = [report for report in raw_reports(directory)
                       if name.split("_")[0] in Path(report["process"]["executable"]).name]
                self.assertTrue(any(report["process"]["exited"] for report in own))
                for report in own:
                    self.check_no_losses(report, directory)

    def test_handles_that_python_keeps_as_integers_are_not_reclaimed(self):
        script = """if True:
            import ctypes
            process = ctypes.CDLL(None)
            process.strdup.restype = ctypes.c_void_p
            handles = [process.strdup(b"handle %d" % i) for i in range(100)]
            for _ in range(3):
                process.tidemark_report_write(b"report.json")
            print(sum(ctypes.string_at(handle) == b"handle %d" % i
                      for i, handle in enumerate(handles)))"""
        done = self.run_program(["python3", "-c", script], environment(options="leaks=reclaim"))
        self.assertEqual(done.stdout, b"100\n")
        self.assertIn("foreign-function interface", "".join(self.report()["notes"]))

    def test_scans_leave_the_program_half_of_the_time(self):
        script = "import time; kept = [bytes(600) for _ in range(200000)]; time.sleep(0.5)"
        env = environment(options="leaks=report,interval=0.001,output=report.json")
        self.run_program(["python3", "-c", script], env)
        scans = self.report()["scans"][:-1]  # The last is the one at exit.
        self.assertGreater(len(scans), 1)
        for scan, following in itertools.pairwise(scans):
            self.assertGreater(following["at_ms"] + 1 - scan["at_ms"], scan["duration_us"] / 500)

    def test_every_libunwind_gives_the_same_stacks(self):
        def stacks(directory):
            env = environment(options="leaks=report,output=report.json")
            self.run_program(["perl", "-e", "1"], {**env, "LD_LIBRARY_PATH": directory,
                                                   "PERL_HASH_SEED": "0"})
            self.run_program(["python3", "-c", "import json"],
                             {**env, "LD_LIBRARY_PATH": directory}, self.new_directory())
            report = self.report()
            return {raw_stack(report, site) for site in report["sites"]}

        directories = os.environ.get("OTHER_LIBUNWINDS", "").split()
        if not directories:
            self.skipTest("needs other versions of libunwind, which ./dev test installs")
        expected = stacks("")
        for directory in directories:
            with self.subTest(directory):
                self.assertGreater(len(expected & stacks(directory)), 0.8 * len(expected))

    def test_losses_agree_with_valgrind(self):
        (self.directory / "lines").write_text("b\na\n")
        for command in [["perl", "-e", "1"], ["sort", "lines"]]:
            with self.subTest(command[0]):
                summary = self.run_program(["valgrind", *command], environment(preload="")).stderr
                losses = re.findall(rb"(?:definitely|indirectly) lost: (\d+) bytes in (\d+)",
                                    summary.replace(b",", b""))
                self.run_program(command, environment(options="leaks=report,output=report.json"))
                ours = named_report(self.directory / "report.json")["leaked"]
                # Perl points to just before its arenas, which keeps the block next to one alive.
                for key, column in ("bytes", 0), ("blocks", 1):
                    theirs = sum(int(loss[column]) for loss in losses)
                    self.assertTrue(0 < 0.85 * theirs <= ours[key] <= theirs, (ours, losses))

    def test_memoised_stacks_are_libunwinds(self):
        env = environment(ROOT / "tests/programs/libcompare_stacks.so")
        for name in ["lua", "python", "perl", "jq", "sqlite", "g++"]:
            with self.subTest(name):
                printed = self.run_program(real_programs.commands(5)[name], env).stderr
                self.assertGreater(sum(map(int, re.findall(rb"compared (\d+)", printed))), 10_000)


if __name__ == "__main__":
    unittest.main()
