#!/usr/bin/python3
"""Merging sites, grouping them into findings, and keeping the text short."""

import re
import unittest

from support import (MIB, CommandTest, Sample, format_2, held, holding, page, peak, report, site,
                     split, stack, structure, tally, usage)

SAMPLE = Sample()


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
        held = structure(7001, tally(1, 7001), (7002, tally(1, 7002)))
        shown = self.text(SAMPLE.report(7001, 7002, 7003, structures=[held]))
        self.assertEqual(re.findall(r"(?m)^#\d +(\S+)", shown),
                         ["shop::AddLabel", "shop::GrowList"])
        self.assertIn("6.8 KiB in 1 block from shop::CopyName", shown)

    def test_growth_has_a_path_from_a_named_global(self):
        growth = {"site": 7002, **tally(9, 900), "bytes_per_second": 2048.5, "path": [7001, 7002],
                  "root": SAMPLE.root("shelves", 8)}
        sites = [SAMPLE.site(mark, size=0, blocks=0) for mark in (7001, 7002)]
        contents = SAMPLE.report(*sites, growing=[growth])
        self.assertRegex(self.text(contents), r"growing by 2.0 KiB/s\s+Held by global "
                         r"shop::shelves\n.*shop::AddLabel.*\n.*shop::CopyName")
        self.assertEqual(self.json(contents, "--error-exitcode=9")["sites"], [])

    def test_page_addresses_and_scans_come_on_request(self):
        pages = [page(n) for n in range(500)] + [page(500, leaked_bytes=64, sites=[1])]
        scans = [{**report()["scans"][0], "pause_us": pause} for pause in range(100, 140)]
        contents = report([site(1)], pages=pages, scans=scans)
        shown = self.text(contents)
        self.assertRegex(shown, r"501 +small +\(malloc\) +501.0 MiB +64 B")
        self.assertEqual(re.findall(r"0x7\w+|13\d us", shown), ["139 us"])
        shown = self.text(contents, "--details")
        self.assertEqual(re.findall(r"0x7\w+", shown), [pages[-1]["address"]])
        self.assertEqual(set(re.findall(r"(1\d\d) us", shown)), set(map(str, range(100, 140))))


class BrevityTest(CommandTest):
    def test_sites_are_grouped_by_own_frame(self):
        sites = [site(n, stack(1 + n % 2, 100 + n), size=n) for n in range(1, 301)]
        shown = self.text(format_2(sites))
        self.assertEqual(re.findall(r"(?m)^#\d +(.*)", shown), ["server+0x1", "server+0x2"])
        self.assertRegex(shown, r"300 B in 1 block allocated by:\n +> server.0x1\n +server.0x190\n")
        self.assertIn("and 147 more call paths: 21.2 KiB in 147 blocks", shown)
        self.assertEqual([(each["bytes"], len(each["sites"]))
                          for each in self.json(format_2(sites))["findings"]],
                         [(22650, 150), (22500, 150)])

    def test_library_frames_are_folded(self):
        library = [[1, hex(n)] for n in range(10)]
        contents = format_2([site(1, library + stack(1, 2) + library + stack(3))])
        contents["modules"][1]["path"] = "/usr/lib/libabsent.so"
        self.assertRegex(self.text(contents), r"libabsent.so.0x0\s+... 8 library frames\s+"
                         r"libabsent.so.0x9\s+> server.0x1\s+server.0x2\s+"
                         r"... 10 library frames\s+server.0x3\n")
        self.assertEqual(self.text(contents, "--details").count("libabsent.so+"), 20)

    def test_top_and_the_size_floor(self):
        contents = format_2([site(n, stack(n), size=n) for n in range(1, 21)])
        for flags, count, rest in [([], 10, "10 more findings: 55 B in 10 blocks"),
                                   (["--top=15"], 15, "5 more findings: 15 B in 5 blocks"),
                                   (["--min-bytes=19"], 2, "18 more findings: 171 B in 18 blocks"),
                                   (["--min-bytes=99"], 0, "20 more findings: 210 B")]:
            shown = self.text(contents, *flags)
            self.assertEqual(len(re.findall(r"(?m)^#", shown)), count)
            self.assertIn(rest, shown)
            self.assertIn("Verdict: leaks. 210 B in 20 blocks", shown)
            shown = self.json(contents, *flags)
            self.assertEqual(len(shown["sites"]), count if flags else 20)
            self.assertEqual(sum(each["bytes"] for each in shown["findings"])
                             + shown["omitted"]["findings"]["bytes"], 210)

    def test_json_has_a_line_for_each_site(self):
        shown = self.text(format_2([site(n, stack(*range(n, n + 17))) for n in range(50)]),
                          "--format=json")
        self.assertEqual(sum('"frames"' in line for line in shown.splitlines()), 50)
        self.assertLess(len(shown.splitlines()), 150)

    @staticmethod
    def crowded(pid, first=1):
        """A report with too much of everything."""
        heads, members = range(first, first + 600), range(5000, 5600)
        sites = [site(n, [[1, hex(k)] for k in range(9)] + stack(n // 20, *range(n, n + 200)),
                      size=1000, blocks=100, cut=True, last_seen_ms=12000, first_seen_bytes=1)
                 for n in [*heads, *members]]
        sites += [site(n, stack(n), hides_pointers=True) for n in range(8000, 8030)]
        sites += [site(n, stack(n)) for n in range(9000, 9030)]
        sites += [site(n, [[2 + n % 30, "0x1"]], reclaimed=tally(1, 1)) for n in range(9100, 9130)]
        names = [f"name{n:02}" for n in range(30)]
        contents = format_2(
            sites, {"pid": pid, "skip_children_ms": 5}, max_frames=256, notes=names,
            suppressions="".join(f"leak:{name}\n" for name in names),
            structures=[structure(n, tally(1, 1), *((m, tally(1, 1)) for m in members[n % 20::20]))
                        for n in heads],
            growing=[{"site": n, **tally(1, 1), "bytes_per_second": 1, "path": list(heads[:16]),
                      "root": {"kind": "thread", "tid": n}} for n in heads],
            pages=[page(n, region=name) for n, name in enumerate(names)],
            regions=[{"name": name, "live_bytes": 1} for name in names],
            references={name: {"cleared": 1} for name in ["soft", "weak", "final", "phantom"]})
        contents["cycles"].update(pause_histogram=[1] * 64, phase_us=dict.fromkeys(names, 1))
        contents["reclaimed"].update(tally(999, 999))
        contents["modules"][1]["path"] = "/usr/lib/libabsent.so"
        contents["modules"] += [{"path": name} for name in names]
        return contents

    def test_no_text_is_longer_than_300_lines(self):
        stubs = [{"tidemark_report": 2, "process": {"pid": n, "executable": f"p{n}"},
                  "unchecked": f"reason {n}"} for n in range(2000)]
        files = self.write_all([self.crowded(5001), self.crowded(5002), *stubs])
        base = "--base=" + self.write(self.crowded(5003, first=1000), "base")
        for flags in [], [base]:
            shown = self.tidemark("report", "--skip=p7", *flags, *files).stdout
            self.assertLessEqual(len(shown.splitlines()), 300)
            self.assertEqual(len(re.findall(r"(?m)^#", shown)), 10)
            self.assertEqual(shown.count("Held by"), 10)
            for noun in ["finding", "place", "process", "pattern", "kind", "region", "note"]:
                self.assertRegex(shown, rf"and [\d,]+ more {noun}")

    def test_nor_is_one_with_a_memory_profile(self):
        sizes = [usage(n, 9) for n in range(1, 601)]
        contents = {**self.crowded(5001), "live": sizes, "mappings": sizes, "pinning": sizes,
                    "memory": split(**{f"part{n}": MIB for n in range(11)}),
                    "peak": peak(*sizes * 2),
                    "holders": [holding({"kind": "thread", "tid": n % 20}, held(n, 9))
                                for n in range(1, 601)]}
        lines = self.text(contents).splitlines()
        self.assertLessEqual(len(lines), 300)
        self.assertLessEqual(lines.index("Leaks, worst first"), 42)
        for title in ["Live memory", "The heap's peak", "Mappings", "Fragmentation", "Holders"]:
            self.assertTrue(any(line.startswith(title) for line in lines), title)


if __name__ == "__main__":
    unittest.main()
