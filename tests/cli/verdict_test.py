#!/usr/bin/python3
"""The verdict, in every format and in the exit status."""

import gzip
import unittest

from support import CommandTest, format_2, site, stack, tally

STUB = {"tidemark_report": 2, "process": {"pid": 7, "executable": "/bin/worker"},
        "unchecked": "it was killed"}


class VerdictTest(CommandTest):
    def outputs(self, reports, *flags, status):
        files = self.write_all(reports)
        shown = {form: self.tidemark("report", "--error-exitcode=9", f"--format={form}", *flags,
                                     *files, status=status, text=False).stdout
                 for form in ["text", "json", "html", "pprof", "folded", "prometheus"]}
        shown["pprof"] = gzip.decompress(shown["pprof"])
        return {form: text.decode(errors="replace") for form, text in shown.items()}

    def assert_verdict(self, verdict, reports, *flags, says=""):
        shown = self.outputs(reports, *flags, status=0 if verdict == "clean" else 9)
        marks = {"json": f'"verdict": "{verdict}"', "prometheus": f'verdict="{verdict}"}} 1'}
        for form, text in shown.items():
            with self.subTest(form):
                self.assertIn(marks.get(form, f"Verdict: {verdict}."), text)
                self.assertIn(says, text)
                if verdict != "clean":
                    self.assertNotIn("No leaks", text)
        return shown

    def test_clean(self):
        self.assertIn("No leaks", self.assert_verdict("clean", [format_2()])["text"])
        self.assert_verdict("clean", [format_2(reclaimed={**tally(5, 500), "pages": 0})])
        self.assert_verdict("clean", [format_2([site(1)], suppressions="leak:malloc")])

    def test_leaks(self):
        self.assert_verdict("leaks", [format_2([site(1, size=0)])])
        self.assert_verdict("leaks", [format_2([site(1, size=0, blocks=0, reclaimed=tally(1, 8))])])
        self.assert_verdict("leaks", [format_2(leaked=tally(1, 8))])
        self.assert_verdict("leaks", [format_2([site(1)]), STUB], says="it was killed")

    def test_unchecked(self):
        self.assert_verdict("unchecked", [format_2(), STUB], says="it was killed")
        self.assert_verdict("unchecked", [format_2([], {"leaks": "off"})], says="leaks=off")
        self.assert_verdict("unchecked", [format_2(scans=[])], says="not scanned")
        self.assert_verdict("unchecked", [format_2([], {"dropped_reports": 3})], says="3 forked")
        self.assertEqual(self.json(STUB)["unchecked"],
                         [{"pid": 7, "executable": "/bin/worker", "reason": "it was killed"}])
        self.assertIn("it was killed",
                      self.tidemark("report", "--format=folded", self.write(STUB)).stderr)

    def test_skipped_children_are_clean_and_mentioned(self):
        contents = format_2([], {"skip_children_ms": 1500})
        shown = self.assert_verdict("clean", [contents], says="skipped")
        self.assertIn("shorter than 1.5 s", shown["text"].splitlines()[0])
        self.assertEqual(self.json(contents)["skipped"], {"children_shorter_than_ms": 1500})

    def test_only_and_skip(self):
        reports = [format_2(), STUB, format_2([site(1)], {"pid": 8, "executable": "/usr/bin/as"})]
        shown = self.assert_verdict("clean", reports, "--only=serv*")
        self.assertIn("Left out by --only or --skip: 2 processes", shown["text"])
        self.assert_verdict("clean", reports, "--skip=/usr/*", "--skip=worker")
        self.assert_verdict("leaks", reports, "--only=server", "--only=as")
        self.assert_verdict("unchecked", reports, "--only=server", "--skip=server")

    def test_a_cut_stack_is_marked_in_every_format(self):
        marks = {"json": '"cut": true', "html": '"cut": true', "prometheus": "site_cut_bytes"}
        for cut in True, False:
            shown = self.outputs([format_2([site(1, stack(1, 2), cut=cut)])], status=9)
            for form, text in shown.items():
                self.assertEqual(marks.get(form, "(stack cut)") in text, cut, form)


if __name__ == "__main__":
    unittest.main()
