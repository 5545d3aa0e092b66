#!/usr/bin/python3
"""The program of ./dev demo."""

import unittest

from harness import ROOT, TIDEMARK, ProgramTest, named_report


class LeakyTest(ProgramTest):
    def test_the_report_names_each_losing_line_and_shows_it_reclaimed(self):
        self.run_program([TIDEMARK, "run", "--output=report.json", "--", ROOT / "examples/leaky"])
        report = named_report(self.directory / "report.json")

        source = (ROOT / "examples/leaky.c").read_text().splitlines()
        planted = [number for number, line in enumerate(source, 1) if "// Lost" in line]
        found = [site["own_frame"]["line"] for site in report["sites"]]
        self.assertEqual(len(planted), 3)
        self.assertCountEqual(found, planted)
        for site in report["sites"]:
            self.assertGreater(site["reclaimed"]["blocks"], 99_900)


if __name__ == "__main__":
    unittest.main()
