#!/usr/bin/python3
"""Reading, merging and showing reports."""

import gzip
import os
import random
import re
import subprocess
import unittest

from harness import ROOT
from support import FIXTURE, CommandTest, Sample, page, report, site, tally

SAMPLE = Sample()


class FormatOneTest(CommandTest):
    """The fixture never changes: every release must open it."""

    def test_json(self):
        shown = self.json(FIXTURE.read_text())
        self.assertEqual(shown["format"], 1)
        self.assertEqual(shown["leaked"], tally(33, 4096))
        self.assertEqual(shown["reclaimed"], {"blocks": 512, "bytes": 2 << 20, "pages": 1})
        self.assertEqual([each["bytes"] for each in shown["sites"]], [2 << 20, 4000, 96])
        self.assertEqual(shown["sites"][0]["bytes_per_second"], 128 << 10)
        self.assertEqual(shown["sites"][1]["frames"][0]["module"], r"/opt/shop/caf\xe9 100%.so")
        self.assertEqual(shown["structures"], [{"site": 2, "heads": tally(1, 96), "cycle": True,
                                                "members": [{"site": 1, **tally(32, 4000)}]}])
        self.assertEqual([each["sites"] for each in shown["pages"]], [[2, 1], [0]])
        self.assertEqual(shown["cycles"]["pause_max_us"], 210)
        self.assertEqual(shown["hides_pointers"][0]["own_frame"]["address"], "0x1500")

    def test_text(self):
        shown = re.sub(" +", " ", self.text(FIXTURE.read_text()))
        for line in ["Leaked: 4.0 KiB in 33 blocks",
                     "128.0 KiB/s, first seen at 4.0 s, last at 12.0 s",
                     "A lost cycle, 4.0 KiB in 33 blocks in all",
                     "Held by thread 4243",
                     "Sites that hide pointers",
                     "0x7e0000200000 small parser 0 B 0 B 2.0 MiB yes",
                     "4.0 s 310 us 5.2 ms",
                     "6 young, 2 full, 1 cancelled; tracked marking; longest pause 210 us",
                     "parser 4242 64.0 MiB",
                     "weak 40 12 9",
                     "a thread did not stop in time",
                     "/opt/shop/server cannot be read"]:
            self.assertIn(line, shown)
        self.assertEqual(re.findall(r"(?m)^#\d (.*)", shown), ["server+0x1300", "server+0x1100"])

    def test_as_saved_on_windows(self):
        saved = "\ufeff" + FIXTURE.read_text().replace("\n", "\r\n")
        self.assertEqual(self.json(saved), self.json(FIXTURE.read_text()))

    def test_from_a_pipe(self):
        for name in "-", "/dev/stdin":
            self.assertEqual(self.tidemark("report", name, input=FIXTURE.read_text()).stdout,
                             self.text(FIXTURE.read_text()))
        self.assert_refused(["report", "-"], "standard input: ", "empty", input="")

    def test_unknown_keys_are_ignored(self):
        self.assertEqual(self.json(report([site(1, later=[1])], later={}))["leaked"], tally(1, 100))


class DamageTest(CommandTest):
    def refused(self, contents, cause):
        self.assert_refused(["report", self.write(contents, "bad.json")], "bad.json: ", cause)

    def test_not_a_report(self):
        self.refused("", "empty")
        self.refused(FIXTURE.read_text()[:700], "cut short after 700 bytes")
        self.refused(b"\x7fELF\xff", "invalid JSON at byte 1")
        self.refused("\r\n", "empty")
        self.refused(FIXTURE.read_text().encode("utf-16"), "as UTF-16")
        self.refused(gzip.compress(FIXTURE.read_bytes()), "compressed")
        self.refused(FIXTURE.read_text() * 2, "expected end of input")
        self.refused('{"a": 1,\n}', "line 2, column 1")
        self.refused("[]", "'tidemark_report' is missing")
        self.refused(self.json(report()), "output of --format=json")
        self.refused(report(tidemark_report=2), "format 2")
        self.assert_refused(["report", "absent.json"], "absent.json: No such file")
        self.assert_refused(["report", "."], "Is a directory")

    def test_bad_values_are_located(self):
        self.refused(report([site(1), site(2, size=-1)], leaked=tally()), "sites[1].leaked.bytes")
        self.refused(report([site(1), site(1)]), "sites[1].id: another site")
        self.refused(report([site(1, [[2, "0x1"]])]), "sites[0].frames[0]: no such module")
        self.refused(report([site(1, [[0, "xyz"]])]), "sites[0].frames[0][1]: expected a hex")
        self.refused(report(pages=[page(0, sites=[5])]), "pages[0].sites[0]: no such site")
        self.refused(report(notes=["100%"]), "notes[0]: expected two digits")
        self.refused(report(cycles={}), "cycles: the key 'young' is missing")

    def test_limits(self):
        self.refused("[" * 1_000_000, "16 levels of nesting")
        self.refused(report(notes=["x" * 65537]), "65536 bytes in a string")
        self.refused(report([site(1, [[0, "0x1"]] * 1025)]), "1024 entries")
        os.truncate(self.directory / "bad.json", (256 << 20) + 1)
        self.assert_refused(["report", "bad.json"], "limit of 256.0 MiB")

    def test_no_replaced_value_crashes(self):
        text = FIXTURE.read_text()
        values = list(re.finditer(r'(?<=[ \[])(\d+|"[^"]*"|true|false)(?=[,\]}])', text))
        choose = random.Random(1).choice
        for _ in range(150):
            value = choose(values)
            other = choose(["0", "-1", str(2**64 - 1), "1e308", '""', '"%00"', "null", "[]", "{}"])
            name = self.write(text[:value.start()] + other + text[value.end():])
            form = choose(["text", "json", "html", "pprof", "folded", "prometheus"])
            result = subprocess.run([self.command, "report", f"--format={form}", name],
                                    cwd=self.directory, capture_output=True)
            self.assertTrue(result.returncode == 0 or b"not a valid report" in result.stderr,
                            (value, other, result))

    def test_sums_do_not_wrap(self):
        sites = [site(1, size=2**63), site(2, size=2**63)]
        self.assertEqual(self.json(report(sites, leaked=tally()))["sites"][0]["bytes"], 2**64 - 1)


class FindingsTest(CommandTest):
    def test_stacks_with_the_same_names_merge(self):
        self.assertNotEqual(SAMPLE.stacks[7005], SAMPLE.stacks[7006])
        sites = self.json(SAMPLE.report(7001, 7005, 7006))["sites"]
        self.assertEqual([(each["blocks"], each["bytes"]) for each in sites],
                         [(2, 14011), (1, 7001)])

    def test_processes_merge(self):
        shown = self.json(SAMPLE.report(7001), self.write(SAMPLE.report(7002, 7001), "other.json"))
        self.assertEqual([each["bytes"] for each in shown["sites"]], [14002, 7002])
        self.assertEqual(shown["leaked"], tally(3, 21004))
        self.assertEqual((len(shown["processes"]), shown["cycles"]["young"]), (2, 12))

    def test_two_reports_of_one_process_get_a_note(self):
        other = report()
        self.assertIn("other.json and report.json are of the same process",
                      self.text(report(), self.write(other, "other.json")))
        self.assertEqual(self.json(report(), "--base=other.json")["notes"], [])
        other["process"]["started_unix_ms"] += 1
        self.assertEqual(self.json(report(), self.write(other, "other.json"))["notes"], [])

    def test_base_shows_what_changed(self):
        self.write(SAMPLE.report(7001, 7002, 7003, 7004), "base.json")
        now = SAMPLE.report(SAMPLE.site(7001, size=7501, blocks=3), 7002, 7005,
                            SAMPLE.site(7004, size=0, blocks=0, reclaimed=tally(1, 7004)))
        shown = self.json(now, "--base=base.json")
        self.assertEqual([each["bytes"] for each in shown["sites"]], [7005, 500])
        self.assertEqual(shown["leaked"], tally(3, 7505))
        self.assertEqual([each["bytes"] for each in shown["base"]["shrunk"]], [7003])
        self.assertIn("less from shop::GrowList", self.text(now, "--base=base.json"))
        self.tidemark("report", "--error-exitcode=9", "--base=base.json", "base.json")

    def test_a_structure_ranks_by_all_that_it_holds(self):
        structure = {"site": 7001, "heads": tally(1, 7001), "cycle": False,
                     "members": [{"site": 7002, **tally(1, 7002)}]}
        shown = self.text(SAMPLE.report(7001, 7002, 7003, structures=[structure]))
        self.assertEqual(re.findall(r"(?m)^#\d +(\S+)", shown),
                         ["shop::AddLabel", "shop::GrowList"])
        self.assertIn("6.8 KiB in 1 block from shop::CopyName", shown)

    def test_growth_has_a_path_from_a_named_global(self):
        symbols = subprocess.check_output(["nm", "-C", SAMPLE.program], text=True)
        address = int(re.search(r"(\w+) . shop::shelves", symbols)[1], 16) + 8
        growth = {"site": 7002, **tally(9, 900), "bytes_per_second": 2048.5, "path": [7001, 7002],
                  "root": {"kind": "global", "at": [SAMPLE.module, hex(address)]}}
        sites = [SAMPLE.site(mark, size=0, blocks=0) for mark in (7001, 7002)]
        contents = SAMPLE.report(*sites, growing=[growth])
        self.assertRegex(self.text(contents), r"growing by 2.0 KiB/s\s+Held by global "
                         r"shop::shelves\+8\n.*shop::AddLabel.*\n.*shop::CopyName")
        self.assertEqual(self.json(contents, "--error-exitcode=9")["sites"], [])

    def test_many_pages_are_summed_up(self):
        pages = [page(n) for n in range(500)] + [page(500, leaked_bytes=64)]
        shown = self.text(report(pages=pages))
        self.assertRegex(shown, r"501 +small +\(malloc\) +501.0 MiB +64 B")
        self.assertEqual(re.findall(r"0x7\w+", shown), [pages[-1]["address"]])

    def test_every_pause_is_shown(self):
        scans = [{**report()["scans"][0], "pause_us": pause} for pause in range(100, 140)]
        shown = self.text(report(scans=scans))
        self.assertEqual(set(re.findall(r"(1\d\d) us", shown)), set(map(str, range(100, 140))))

    def test_no_scan_is_not_no_leaks(self):
        self.assertIn("No leaks", self.text(report()))
        self.assertIn("not scanned", self.text(report(scans=[])))

    def test_error_exitcode(self):
        for lost in (site(1), site(1, size=0, blocks=0, reclaimed=tally(1, 8))):
            self.tidemark("report", "--error-exitcode=9", self.write(report([lost])), status=9)
        garbage = report(reclaimed={**tally(5, 500), "pages": 0})
        self.tidemark("report", "--error-exitcode=9", self.write(garbage))


class SuppressionsTest(CommandTest):
    def remaining(self, suppressions, contents=SAMPLE.report(7001, 7002, 7003)):
        shown = self.json(contents, "--suppressions=" + self.write(suppressions, "known.supp"))
        self.assertEqual(shown["leaked"]["bytes"], sum(each["bytes"] for each in shown["sites"]))
        return sorted(each["bytes"] for each in shown["sites"])

    def test_patterns(self):
        for pattern, remaining in [("CopyName", [7001, 7003]), ("^CopyName", [7001, 7002, 7003]),
                                   ("^shop::*Name$", [7001, 7003]), ("Copy$", [7001, 7002, 7003]),
                                   ("Cart<long>::Fill(long)", [7002, 7003]), ("sample.cc$", []),
                                   ("libstdc++.so", [7001, 7002]), ("C?py", [7001, 7002, 7003])]:
            with self.subTest(pattern):
                self.assertEqual(self.remaining(f"leak:{pattern}\n"), remaining)

    def test_untidy_files_read_like_clean_ones(self):
        untidy = "\ufeff leak : CopyName \r\n\r\n # Known.\r\n\tleak:AddLabel  # Too.\r\n \n"
        self.assertEqual(self.remaining(untidy), [7003])

    def test_what_hangs_from_a_suppressed_block_goes_with_it(self):
        structure = {"site": 7001, "heads": tally(1, 7001), "cycle": False,
                     "members": [{"site": 7002, **tally(1, 7000)}]}
        contents = SAMPLE.report(7001, SAMPLE.site(7002, blocks=2), structures=[structure])
        self.assertEqual(self.remaining("leak:AddLabel", contents), [2])

    def test_bad_files(self):
        for contents, cause in [("\nrace:x", "s:2: expected leak:PATTERN, found 'race:x'"),
                                ("leak:", "s:1: expected"), ("leak:a".encode("utf-16"), "UTF-8"),
                                ("leak:" + "a" * 4097, "4096 bytes"), ("#" * (2 << 20), "1.0 MiB"),
                                ("leak:a\n" * 10001, "10000 patterns")]:
            self.assert_refused(["report", "--suppressions=" + self.write(contents, "s"), FIXTURE],
                                cause)

    def test_unsuppressed_lists_only_what_is_sure(self):
        contents = SAMPLE.report(7001, 7002, site(3, [[len(SAMPLE.modules), "0x10"]]), site(4))
        contents["modules"].append({"path": "/absent.so", "build_id": "", "size": 0, "mtime": 0})
        self.write("leak:AddLabel", "s")
        result = self.tidemark("unsuppressed", "--suppressions=s", self.write(contents))
        self.assertEqual(result.stdout, "7002\n")
        self.assert_refused(["unsuppressed", "--suppressions=absent", FIXTURE], "absent")


class TerminalTest(CommandTest):
    def test_colour_only_on_a_terminal(self):
        self.assertIn("\x1b[1;31m", self.on_terminal("report", FIXTURE))
        self.assertNotIn("\x1b", self.on_terminal("report", FIXTURE, NO_COLOR="1"))
        self.assertNotIn("\x1b", self.text(FIXTURE.read_text()))

    def test_names_stay_text(self):
        name = "é\x1b[2J\n\x9b\u202e%FF"
        shown = self.text(report(notes=[name]))
        self.assertIn(r"é\x1b[2J\x0a\xc2\x9b\xe2\x80\xae\xff", shown)
        self.assert_refused(["report", "a\x1b\nb"], r"a\x1b\x0ab")

    def test_a_full_disk_is_an_error(self):
        with open("/dev/full", "w") as full:
            result = subprocess.run([self.command, "report", FIXTURE], stdout=full,
                                    stderr=subprocess.PIPE, text=True)
        self.assertEqual(result.returncode, 1)
        self.assertIn("standard output: No space left", result.stderr)


def completions(*words):
    return subprocess.check_output(
        ["bash", "-c", '. cli/tidemark.bash; COMP_WORDS=(tidemark "$@"); COMP_CWORD=$#; '
         "_tidemark; echo ${COMPREPLY[*]}", "bash", *words], text=True).split()


class UsageTest(CommandTest):
    def test_mistakes(self):
        self.assert_refused([], "valid commands: run, scan, report, doctor, --help", status=2)
        self.assert_refused(["reprot"], "'reprot'", status=2)
        self.assert_refused(["report"], "no report file", status=2)
        for flag in ["--format=xml", "--form=json", "--format=", "-x", "--error-exitcode=256"]:
            self.assert_refused(["report", FIXTURE, flag], f"'{flag}'", "--base=FILE", status=2)

    def test_version(self):
        self.assertRegex(self.tidemark("--version").stdout, r"^tidemark \d+\.\d+\.\d+\n$")

    def test_completion_of_values(self):
        self.assertEqual(completions("run", "--leaks", "=", "re"), ["report", "reclaim"])
        self.assertEqual(completions("scan", "--format", "p"), ["pprof", "prometheus"])
        self.assertEqual(completions("scan", "--output", ""), [])

    def test_manual_and_completion_cover_every_flag(self):
        manual = (ROOT / "cli/tidemark.1").read_text().replace("\\-", "-")
        commands = re.findall(r"(?m)^  (\w+)  ", self.tidemark("--help").stdout)
        self.assertEqual(commands, ["run", "scan", "report", "doctor"])
        for command in commands:
            described = self.tidemark(command, "--help").stdout
            self.assertIn(f"Examples:\n  tidemark {command}", described)
            flags = re.findall(r"(?m)^  (--[\w-]+)=", described)
            offered = [word.rstrip("=") for word in completions(command, "--")]
            self.assertCountEqual(offered, flags + ["--help"])
            for word in [f"tidemark {command}", *flags]:
                self.assertIn(word, manual)


if __name__ == "__main__":
    unittest.main()
