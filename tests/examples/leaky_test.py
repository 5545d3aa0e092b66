#!/usr/bin/python3
"""The program of ./dev demo."""

import json
import subprocess
import tempfile
import unittest
from pathlib import Path


class LeakyTest(unittest.TestCase):
    def test_the_report_names_each_losing_line_and_shows_it_reclaimed(self):
        path = self.enterContext(tempfile.TemporaryDirectory()) + "/report.json"
        subprocess.run(["./tidemark", "run", f"--output={path}", "--", "examples/leaky"],
                       check=True)
        report = json.loads(
            subprocess.check_output(["./tidemark", "report", "--format=json", path]))

        source = Path("examples/leaky.c").read_text().splitlines()
        planted = [number for number, line in enumerate(source, 1) if "// Lost" in line]
        found = [site["own_frame"]["line"] for site in report["sites"]]
        self.assertEqual(len(planted), 3)
        self.assertCountEqual(found, planted)
        for site in report["sites"]:
            self.assertGreater(site["reclaimed"]["blocks"], 99_900)


if __name__ == "__main__":
    unittest.main()
