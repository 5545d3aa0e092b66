#!/usr/bin/python3
"""Leak scans of real programs."""

import re
import unittest
from pathlib import Path

import real_programs
from harness import ROOT, ProgramTest, environment, named_report, raw_reports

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
