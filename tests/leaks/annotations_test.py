#!/usr/bin/python3
"""Programs that were written for LeakSanitizer."""

import json
import unittest

from harness import ROOT, TIDEMARK, ProgramTest, environment

PROGRAM = ROOT / "tests/leaks/annotations"


class AnnotationsTest(ProgramTest):
    def run_mode(self, mode, options="leaks=report,output=report.json"):
        return self.run_program([PROGRAM, mode], environment(options=options), text=True).stdout

    def lost_sizes(self, suppressions=""):
        (self.directory / "known").write_text(suppressions)
        shown = self.run_program([TIDEMARK, "report", "--format=json", "--suppressions=known",
                                  "report.json"], {}).stdout
        return {site["leaked"]["bytes"] for site in json.loads(shown)["sites"]}

    def test_intended_leaks_and_what_they_hold_are_left_out(self):
        self.run_mode("annotate")
        self.assertEqual(self.lost_sizes(), {1001, 1002, 1003})

    def test_checks_on_request(self):
        self.assertEqual(self.run_mode("check"), "001")
        self.assertEqual(self.lost_sizes(), {1001})

    def test_the_last_check_survives_an_exec(self):
        self.run_program([TIDEMARK, "run", "--leaks=report", "--error-exitcode=23", PROGRAM,
                          "check", "/bin/true"], {}, status=23)

    def test_without_leak_scans_they_do_nothing(self):
        self.assertEqual(self.run_mode("annotate", "") + self.run_mode("check", ""), "000")
        self.assertEqual(list(self.directory.iterdir()), [])

    def test_suppressions_match_the_allocator(self):
        self.run_mode("allocators")
        everything = {101, 102, 103, 128, 105, 106}
        for pattern, matched in [("^malloc$", {101}), ("^calloc$", {102}), ("^realloc$", {103}),
                                 ("^aligned_alloc$", {128}), ("^operator new(", {105}),
                                 ("^operator new", {105, 106})]:
            self.assertEqual(self.lost_sizes(f"leak:{pattern}"), everything - matched, pattern)


if __name__ == "__main__":
    unittest.main()
