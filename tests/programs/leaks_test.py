#!/usr/bin/python3
"""Leak scans of real programs."""

import re
import unittest

import real_programs
from support import TestCase, absolute, environment, named_report, raw_reports

CLEAN = ["python", "python_pymalloc", "lua", "jq", "sqlite", "bash", "git_reading", "redis"]


class LeaksTest(TestCase):
    def test_programs_without_leaks_get_none_and_survive_reclaiming(self):
        for name in CLEAN:
            with self.subTest(name):
                command = real_programs.commands(60)[name]
                expected = self.run_program(command, environment(preload=""), self.new_directory())
                reports = self.new_directory()
                options = f"leaks=reclaim,interval=0.05,output={reports}/tidemark.%p.json"
                done = self.run_program(command, environment(options=options), self.new_directory())
                self.assertEqual(done.stdout, expected.stdout)
                own = [report for report in raw_reports(reports)
                       if re.split("_", name)[0] in report["process"]["executable"].rsplit("/")[-1]]
                self.assertTrue(any(report["process"]["exited"] for report in own))
                for report in own:
                    lost = [scan["leaked_bytes"] + scan["reclaimed_bytes"] for scan in report["scans"]]
                    path = reports / f"tidemark.{report['process']['pid']}.json"
                    self.assertEqual((set(lost), report["notes"]), ({0}, []), any(lost) and named_report(path)["sites"])

    def test_losses_agree_with_valgrind(self):
        (self.directory / "lines").write_text("b\na\n")
        for command in [["perl", "-e", "1"], ["sort", "lines"]]:
            with self.subTest(command[0]):
                summary = self.run_program(["valgrind", *command], environment(preload="")).stderr.decode()
                losses = re.findall(r"(?:definitely|indirectly) lost: ([\d,]+) bytes in ([\d,]+)", summary)
                theirs = [sum(int(loss[i].replace(",", "")) for loss in losses) for i in (0, 1)]
                self.run_program(command, environment(options="leaks=report,output=report.json"))
                ours = named_report(self.directory / "report.json")["leaked"]
                print(command, ours, theirs)
                self.assertEqual([ours["bytes"], ours["blocks"]], theirs)

    def test_memoised_stacks_are_libunwinds(self):
        preload = absolute("tests/programs/libcompare_stacks.so")
        for name in ["lua", "python", "perl", "jq", "sqlite", "g++"]:
            with self.subTest(name):
                done = self.run_program(real_programs.commands(5)[name], environment(preload))
                self.assertGreater(sum(map(int, re.findall(rb"compared (\d+)", done.stderr))), 10_000)


if __name__ == "__main__":
    unittest.main()
