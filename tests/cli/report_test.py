#!/usr/bin/python3
"""Reading, merging and showing reports."""

import gzip
import json
import os
import random
import re
import subprocess
import unittest

from harness import ROOT
from support import (FIXTURE, FIXTURE_2, CommandTest, Sample, format_2, page, report, site, stack,
                     tally)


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
        shown = re.sub(" +", " ", self.text(FIXTURE.read_text(), "--details"))
        for line in ["Leaked: 4.0 KiB in 33 blocks",
                     "128.0 KiB/s, first seen at 4.0 s, last at 12.0 s",
                     "4.0 KiB in 33 blocks leaked",
                     "A lost cycle, of which 3.9 KiB in 32 blocks came from elsewhere",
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


class FormatTwoTest(CommandTest):
    """This fixture never changes either."""

    def test_json(self):
        shown = self.json(FIXTURE_2.read_text())
        self.assertEqual((shown["verdict"], shown["leaked"]), ("leaks", tally(33, 4096)))
        self.assertEqual([(each["bytes"], each["allocator"], each["cut"], each["pids"])
                          for each in shown["sites"]],
                         [(2 << 20, "operator new[](unsigned long)", True, [4243]),
                          (4000, "malloc", True, [4243]),
                          (96, "operator new(unsigned long)", False, [4243])])
        self.assertEqual([frame["address"] for frame in shown["sites"][0]["frames"]],
                         ["0x1300", "0x1800", "0x1800"])
        self.assertEqual([each["bytes"] for each in shown["findings"]], [2 << 20, 4096])
        self.assertEqual(shown["suppressed"], [{"pattern": "^calloc$", **tally(2, 64)}])
        self.assertEqual(shown["pages"][0]["shares"], [[2, 112, 0], [1, 4096, 0]])
        self.assertEqual(shown["hides_pointers"][0]["own_frame"]["address"], "0x1500")

    def test_any_key_but_the_first_two_may_be_absent(self):
        stub = {"tidemark_report": 2, "process": {"pid": 5}}
        for form in ["text", "json", "html", "pprof", "folded", "prometheus"]:
            self.tidemark("report", f"--format={form}", self.write(stub), text=False)

    def test_sixteen_frames_of_format_1_count_as_cut(self):
        sites = [site(n, stack(*range(n)), size=n) for n in (16, 15)]
        self.assertEqual([each["cut"] for each in self.json(report(sites))["sites"]], [True, False])
        self.assertEqual([each["cut"] for each in self.json(format_2(sites))["sites"]], [False] * 2)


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
        for value in ["01", "1x", "-", '"\\', '"\t"', "[1,]", "{1: 2}", "1 2", "nul"]:
            self.refused(FIXTURE.read_text().replace("4242", value), "invalid JSON")
        self.refused("[]", "'tidemark_report' is missing")
        self.refused(self.json(report()), "output of --format=json")
        self.refused(report(tidemark_report=3), "format 3")
        self.assert_refused(["report", "absent.json"], "absent.json: No such file")
        self.assert_refused(["report", "."], "Is a directory")

    def test_bad_values_are_located(self):
        self.refused(report([site(1), site(2, size=-1)], leaked=tally()), "sites[1].leaked.bytes")
        self.refused(report([site(1), site(1)]), "sites[1].id: another site")
        self.refused(report([site(1, [[2, "0x1"]])]), "sites[0].frames[0]: no such module")
        self.refused(report([site(1, [[0, "xyz"]])]), "sites[0].frames[0][1]: expected a hex")
        self.refused(report(pages=[page(0, sites=[5])]), "pages[0].sites[0]: no such site")
        self.refused(report(notes=["100%"]), "notes[0]: expected two digits")
        self.refused(report(process={}), "process: the key 'pid' is missing")
        good = format_2([site(1, stack(1))])
        self.refused({**good, "frames": []}, "pieces[0][0]: no such frame")
        self.refused({**good, "pieces": []}, "sites[0][1][0]: no such piece")
        self.refused({**good, "sites": [good["sites"][0][:13]]}, "sites[0]: too few entries")

    def test_bad_memory_profiles_are_located(self):
        thread = {"kind": "thread", "tid": 1}
        for keys, cause in [
                ({"memory": {"parts": {"live": -1}}}, "memory.parts.live: expected a whole number"),
                ({"memory": {"parts": dict.fromkeys(map(str, range(33)), 1)}}, "limit of 32 parts"),
                ({"live": [[2, 1, 1, 1]]}, "live[0][0]: no such site"),
                ({"mappings": [[1, 1, 1]]}, "mappings[0]: too few entries"),
                ({"peak": []}, "peak: expected an object"),
                ({"holders": [{}]}, "holders[0]: the key 'root' is missing"),
                ({"holders": [{"root": thread, "last_root": {"kind": "mapping", "site": 9}}]},
                 "holders[0].last_root.site: no such site"),
                ({"holders": [{"root": thread, "sites": [[1, 1, 1, 1, 9, 0]]}]},
                 "holders[0].sites[0][4]: no such site"),
                ({"history": {"at_ms": [1, 2], "sites": [{"site": 1, "bytes": [1]}]}},
                 "history.sites[0].bytes: expected as many entries as at_ms")]:
            self.refused(format_2([site(1)], **keys), cause)

    def test_no_replaced_value_of_a_memory_profile_crashes(self):
        profile = Sample().service()
        for each in profile["modules"]:
            each["path"] += ".absent"  # Reading debug information each time would be slow.
            each["build_id"] = ""
        text = json.dumps(profile)
        self.replace_values(text, start=text.index('"memory"'), end=text.index('"frames"'))

    def test_limits(self):
        self.refused("[" * 1_000_000, "16 levels of nesting")
        self.refused(report(notes=["x" * (4 << 20 | 1)]), "4194304 bytes in a string")
        self.refused(report([site(1, [[0, "0x1"]] * 1025)]), "1024 entries")
        os.truncate(self.directory / "bad.json", (1 << 30) + 1)
        self.assert_refused(["report", "bad.json"], "limit of 1.0 GiB")

    def test_no_replaced_value_crashes(self):
        for fixture in FIXTURE, FIXTURE_2:
            self.replace_values(fixture.read_text())

    def replace_values(self, text, start=0, end=None):
        values = list(re.finditer(r'(?<=[ \[])(\d+|"[^"]*"|true|false)(?=[,\]}])', text))
        values = [each for each in values if start <= each.start() < (end or len(text))]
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
        for flag in ["--format=xml", "--show=all", "--form=json", "--format=", "-x",
                     "--error-exitcode=256"]:
            self.assert_refused(["report", FIXTURE, flag], f"'{flag}'", "--base=FILE", status=2)

    def test_version(self):
        self.assertRegex(self.tidemark("--version").stdout, r"^tidemark \d+\.\d+\.\d+\n$")

    def test_completion_of_values(self):
        self.assertEqual(completions("run", "--leaks", "=", "re"), ["report", "reclaim"])
        self.assertEqual(completions("scan", "--format", "p"), ["pprof", "prometheus"])
        self.assertEqual(completions("report", "--show", "l"), ["lost", "live"])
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
