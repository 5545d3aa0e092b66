#!/usr/bin/python3
"""Every process of a run is checked, however it ends, or else named as unchecked."""

import json
import os
import signal
import unittest

from harness import ROOT, TIDEMARK, ProgramTest, environment, raw_reports

ENDINGS = ROOT / "tests/leaks/endings"
LOST = 7  # Blocks, by each step "lose".
FAILED = 23


class EndingsTest(ProgramTest):
    def judge(self, steps, *flags, status=FAILED):
        """Returns what the saved files say, which must be what `run` said."""
        self.directory = self.new_directory()
        (self.directory / "root" / self.directory.relative_to("/")).mkdir(parents=True)
        self.said = self.run_program(
            [TIDEMARK, "run", "--leaks=report", f"--error-exitcode={FAILED}", *flags, "--", ENDINGS,
             *steps.split()], {}, status=status, text=True).stderr
        self.files = sorted(self.directory.glob("*.json"))
        report = json.loads(self.show("json"))
        self.assertIn(f"Verdict: {report['verdict']}.", self.said)
        return report

    def show(self, form):
        return self.run_program([TIDEMARK, "report", f"--format={form}", *self.files], {}).stdout

    def assert_loses(self, steps, times=1, *flags):
        with self.subTest(steps):
            report = self.judge(steps, *flags)
            self.assertEqual((report["leaked"]["blocks"], report["unchecked"]), (times * LOST, []))

    def assert_unchecked(self, steps, reason, *flags):
        with self.subTest(steps):
            report = self.judge(steps, *flags)
            self.assertEqual(report["verdict"], "unchecked")
            [process] = report["unchecked"]
            self.assertIn(reason, process["reason"])
            self.assertRegex(self.said, f"Not checked: .*endings .*{reason}")

    def test_every_ending_gets_a_scan(self):
        for ending in ["", "_exit", "_Exit", "quick_exit", "exit_group", "abort", "raise", "kill",
                       "handler", "small_stack", "exec", "daemon"]:
            self.assert_loses(f"thread lose {ending}")
        for ending in ["_exit", "abort", "handler"]:
            self.assert_loses(f"fork 1 lose {ending} parent")
        self.assert_loses("fork 1 lose sleep 150 exec parent")
        self.assert_loses("daemon sleep 100 lose")

    def test_clean_endings_pass_in_silence(self):
        for steps, status in [("_exit", 0), ("fork 2 exec parent", 0), ("exec exec", 0),
                              ("raise", -signal.SIGTERM)]:
            with self.subTest(steps):
                self.assertEqual(self.judge(steps, status=status)["verdict"], "clean")
                self.assertEqual(len(self.said.splitlines()), 2, self.said)

    def test_each_block_counts_once(self):
        self.assert_loses("lose fork 3 parent")
        self.assert_loses("lose fork 2 lose fork 2 parent", 3)
        self.assert_loses("lose exec lose exec lose", 3)
        self.assert_loses("lose exec_directory exec_directory")
        self.assert_loses("lose await exec", 1, "--interval=0.01")
        self.assert_loses("fork 1 lose await exec parent", 1, "--interval=0.01")

    @unittest.skipUnless(os.geteuid() == 0, "needs root, to change user and root directory")
    def test_reports_survive_confinement(self):
        for steps in ["setuid lose", "chroot lose", "fork 1 chroot setuid lose parent"]:
            self.assert_loses(steps)
            self.assertEqual(list((self.directory / "root").rglob("*.json")), [])
        self.assert_loses("fork 1 chroot setuid lose sleep 300 parent", 1, "--skip-children=0.2")

    def test_what_was_not_checked_is_named(self):
        self.assert_unchecked("lose SIGKILL", "killed by signal 9")
        self.assert_unchecked("fork 1 lose SIGKILL parent", "wrote no report at its end")
        self.assert_unchecked("no_descriptors fork 1 SIGKILL parent", "wrote no report")
        self.assert_unchecked("await lose SIGKILL", "killed by signal 9", "--interval=0.5")
        for steps in ["exec_bare", "fork 1 exec_bare parent", "spawn_bare"]:
            self.assert_unchecked(steps, "ran without Tidemark")

    def test_short_lived_children_can_be_skipped(self):
        self.judge("fork 3 lose parent", "--skip-children=1000", status=0)
        self.assertEqual(len(self.files), 1)
        self.assertRegex(self.said, "Verdict: clean.*[Cc]hildren")
        self.assert_loses("fork 1 lose sleep 300 parent", 1, "--skip-children=0.2")

    def test_the_number_of_files_is_bounded(self):
        self.judge("fork 9 parent", status=0)
        self.assertEqual(len(self.files), 1)  # Children that allocate nothing need no report.
        self.judge("fork 9 allocate parent", "--max-reports=2", status=0)
        self.assertEqual(len(self.files), 3)
        report = self.judge("fork 9 allocate parent fork 5 lose parent", "--max-reports=2")
        self.assertEqual((len(self.files), report["leaked"]["blocks"]), (6, 2 * LOST))
        self.assertRegex(report["unchecked"][0]["reason"], "^3 .*max_reports")
        self.assert_unchecked("daemon lose", "max_reports", "--max-reports=0")
        self.directory = self.new_directory()
        self.run_program([ENDINGS, *"fork 5 lose parent".split()],
                         environment(options="leaks=report,max_reports=1"))
        self.assertCountEqual([each["process"].get("dropped_reports")
                               for each in raw_reports(self.directory)], [None, None, 3])

    def test_stacks_have_as_many_frames_as_asked_for(self):
        for flags, frames in [([], 30), (["--frames=3"], 3), (["--frames=16"], 16)]:
            [site] = self.judge("deep", *flags)["sites"]
            self.assertEqual((len(site["frames"]), site["cut"]), (frames, True))
        [site] = self.judge("deep", "--frames=100")["sites"]
        self.assertFalse(site["cut"])
        self.assertIn("main", [frame["function"] for frame in site["frames"]])

    def test_a_plain_preload_scans_at_these_endings_too(self):
        self.run_program([ENDINGS, *"fork 1 lose _exit parent quick_exit".split()],
                         environment(options="leaks=report"))
        self.assertEqual(sorted(each["leaked"]["blocks"] for each in raw_reports(self.directory)),
                         [0, LOST])


if __name__ == "__main__":
    unittest.main()
