#!/usr/bin/python3
"""Suppressions, from a file and from the program."""

import unittest

from support import FIXTURE, CommandTest, Sample, format_2, site, stack, structure, tally

SAMPLE = Sample()


class SuppressionsTest(CommandTest):
    def remaining(self, suppressions, contents=SAMPLE.report(7001, 7002, 7003)):
        shown = self.json(contents, "--suppressions=" + self.write(suppressions, "known.supp"))
        self.assertEqual(shown["leaked"]["bytes"], sum(each["bytes"] for each in shown["sites"]))
        return sorted(each["bytes"] for each in shown["sites"])

    def test_patterns(self):
        for pattern, remaining in [("CopyName", [7001, 7003]), ("^opyName", [7001, 7002, 7003]),
                                   ("^shop::*Name$", [7001, 7003]), ("Copy$", [7001, 7002, 7003]),
                                   ("Cart<long>::Fill(long)", [7002, 7003]), ("sample.cc$", []),
                                   ("libstdc++.so", [7001, 7002]), ("C?py", [7001, 7002, 7003])]:
            with self.subTest(pattern):
                self.assertEqual(self.remaining(f"leak:{pattern}\n"), remaining)

    def test_untidy_files_read_like_clean_ones(self):
        untidy = "\ufeff leak : CopyName \r\n\r\n # Known.\r\n\tleak:AddLabel  # Too.\r\n \n"
        self.assertEqual(self.remaining(untidy), [7003])

    def test_what_hangs_from_a_suppressed_block_goes_with_it(self):
        held = structure(7001, tally(1, 7001), (7002, tally(1, 7000)))
        contents = SAMPLE.report(7001, SAMPLE.site(7002, blocks=2), structures=[held])
        self.assertEqual(self.remaining("leak:AddLabel", contents), [2])

    def test_bad_files(self):
        for contents, cause in [("\nrace:x", "s:2: expected leak:PATTERN, found 'race:x'"),
                                ("leak:", "s:1: expected"), ("leak:a".encode("utf-16"), "UTF-8"),
                                ("leak:" + "a" * 4097, "4096 bytes"), ("#" * (2 << 20), "1.0 MiB"),
                                ("leak:a\n" * 10001, "10000 patterns")]:
            self.assert_refused(["report", "--suppressions=" + self.write(contents, "s"), FIXTURE],
                                cause)

    def test_matching_answers_only_where_it_is_sure(self):
        contents = SAMPLE.report(7001, 7002, site(3, [[len(SAMPLE.modules), "0x10"]]), site(4))
        contents["modules"].append({"path": "/absent.so", "build_id": "", "size": 0, "mtime": 0})
        self.write("leak:AddLabel", "s")
        result = self.tidemark("match-suppressions", "--suppressions=s", self.write(contents))
        self.assertEqual(result.stdout, "7001 yes\n7002 no\n")
        self.assert_refused(["match-suppressions", "--suppressions=absent", FIXTURE], "absent")

    def test_the_allocator_is_a_frame(self):
        contents = format_2([site(n, stack(1), size=n + 1, allocator=n) for n in range(7)])
        for pattern, removed in [("^malloc$", 2), ("__interceptor_calloc", 3), ("^realloc", 4),
                                 ("posix_memalign", 5), ("aligned_alloc", 5), ("^memalign", 5),
                                 ("^operator new(", 6), ("operator new[]", 7)]:
            with self.subTest(pattern):
                self.assertEqual(self.remaining(f"leak:{pattern}", contents), [28 - removed])

    def test_those_of_a_program_apply_to_its_report_alone(self):
        sites = [site(1, stack(1))]
        shown = self.merged([format_2(sites, suppressions="race:x\nleak:server\n"),
                             format_2(sites, {"pid": 5})])
        self.assertEqual(shown["sites"][0]["pids"], [5])
        self.assertEqual(shown["suppressed"], [{"pattern": "server", **tally(1, 100)}])
        self.assertIn(":1: expected leak:PATTERN, found 'race:x'", shown["notes"][0])

    def test_matching_needs_only_stacks(self):
        sites = [SAMPLE.site(7001), SAMPLE.site(7002), SAMPLE.site(7003, allocator=5)]
        whole = format_2(sites, modules=SAMPLE.modules, suppressions="bad\nleak:CopyName")
        name = self.write({key: whole[key] for key in ["modules", "frames", "pieces", "max_frames",
                                                       "sites", "suppressions"]})
        self.assertEqual(self.tidemark("match-suppressions", name).stdout,
                         "7001 no\n7002 yes\n7003 no\n")
        self.write("leak:^operator new", "s")
        self.assertEqual(self.tidemark("match-suppressions", "--suppressions=s", name).stdout,
                         "7001 no\n7002 yes\n7003 yes\n")


if __name__ == "__main__":
    unittest.main()
