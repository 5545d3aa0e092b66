#!/usr/bin/python3
"""What scans and cycles report, from the library through the command."""

import re
import stat
import unittest
from pathlib import Path

from harness import BUILD, LIBRARY, ROOT, TIDEMARK, ProgramTest, environment, named_report

HERE = ROOT / "tests/leaks"
SERVICE, SCENARIOS = HERE / "service", HERE / "scenarios"


def label(frame):
    """The comment on the frame's line of source."""
    path = HERE / Path(frame["file"]).name
    line = path.read_text().split("\n")[frame["line"] - 1] if path.is_file() else ""
    comment = re.search(r"/\* (?:NOLINT.*: )?(.*) \*/", line)
    return comment and comment[1]


def labels(entry):
    return [text for text in map(label, entry["frames"]) if text]


def by_label(entries):
    return {(labels(entry) or [str(entry["frames"])])[0]: entry for entry in entries}


def sizes(entries, key=None):
    tallies = {name: entry[key] if key else entry for name, entry in by_label(entries).items()}
    return {name: (each["blocks"], each["bytes"])
            for name, each in tallies.items() if each["blocks"]}


class ReportTest(ProgramTest):
    def scenario(self, name, options, *arguments, report="scan.json"):
        self.run_program([SCENARIOS, name, *arguments], environment(options=options))
        return named_report(self.directory / report)

    def serve_and_scan(self, rounds, *arguments):
        preload = "" if BUILD == ROOT else LIBRARY  # It is linked to the shipped library.
        service = self.start([SERVICE, *arguments], environment(preload, "leaks=report"))
        for _ in range(rounds):
            print(file=service.stdin, flush=True)
            pid = service.stdout.readline().strip()
            self.run_program([TIDEMARK, "scan", pid, "--output=scan.json"], {})
        service.stdin.close()
        self.assertEqual(service.wait(), 0)
        self.assertEqual(int(pid) == service.pid, not arguments)
        return named_report(self.directory / "scan.json")

    def test_a_service_has_each_fault_at_its_own_line_and_its_cache_is_not_blamed(self):
        report = self.serve_and_scan(5)
        found = sizes(report["sites"])
        # A worker's registers may still hold its last block.
        self.assertIn(found.pop("frequent"), [(n, 200 * n) for n in range(4998, 5001)])
        self.assertEqual(found, {"single": (1, 100), "cycle first": (1, 16),
                                 "cycle second": (1, 16), "cycle text": (1, 1000)})
        worst = report["sites"][0]
        self.assertEqual(label(worst["own_frame"]), "frequent")
        self.assertGreater(worst["bytes_per_second"], 0)
        self.assertGreater(worst["last_seen_ms"], worst["first_seen_ms"])
        [cycle] = report["structures"]
        self.assertTrue(cycle["cycle"])
        self.assertEqual(sum(part["bytes"] for part in [cycle["heads"], *cycle["members"]]), 1032)
        self.assertEqual(sizes(report["growing"]), {"growing": (5000, 5000 * 48)})
        self.assertEqual(report["growing"][0]["root"], {"kind": "global", "name": "history"})
        self.assertGreater(sum(page["live_bytes"] for page in report["pages"]), 200 << 20)

    def test_a_forked_worker_can_be_scanned(self):
        self.assertIn("single", sizes(self.serve_and_scan(1, "fork")["sites"]))

    def test_blocks_held_in_odd_places_are_no_leaks(self):
        report = self.scenario("odd_places", "leaks=report")
        notes = [note for note in report["notes"] if "without tracking" not in note]
        self.assertEqual((sizes(report["sites"]), notes), ({"neighbour": (1, 64)}, []))

    def test_stacks_pass_alloca_signal_frames_and_unloaded_libraries(self):
        sites = self.scenario("stacks", "leaks=report", HERE / "plugin.so")["sites"]
        self.assertEqual(sizes(sites), {
            "deep": (100, 1100), "large frame": (5, 65), "small frame": (5, 65),
            "in a handler": (3, 30), "in the plugin": (2, 154)})
        self.assertEqual(labels(by_label(sites)["deep"]), ["deep"] + ["descending"] * 20)
        self.assertEqual(labels(by_label(sites)["in a handler"]), ["in a handler", "raising"])

    def test_plugins_at_one_address_and_with_relative_names_are_told_apart(self):
        plugins = [self.directory.resolve() / name for name in ("first.so", "second.so")]
        for plugin in plugins:
            plugin.write_bytes((HERE / "plugin.so").read_bytes())
        self.run_program([HERE / "plugin_host", "./first.so", "./second.so"],
                         environment(options="leaks=report,output=report.json"))
        self.assertLessEqual(set(map(str, plugins)),
                             {module["path"] for module in self.report()["modules"]})

    def test_what_a_region_reclaims_is_charged_to_its_line_and_its_page(self):
        report = self.scenario("region", "output=out.json", report="out.json")
        self.assertEqual(sizes(report["sites"], "reclaimed"),
                         {"lost in a region": (5000, 5_000_000), "large in a region": (1, 5 << 20)})
        self.assertEqual(report["reclaimed"]["blocks"], 10_001)
        pages = [page for page in report["pages"] if page["reclaimed_bytes"]]
        self.assertEqual({(page["type"], page["region"], page["released"]) for page in pages},
                         {("small", "requests", True), ("large", "requests", True)})
        self.assertEqual(report["reclaimed"]["pages"], len(pages))
        self.assertEqual(stat.S_IMODE((self.directory / "out.json").stat().st_mode), 0o600)

    def test_reclaiming_waits_for_a_second_scan_and_spares_what_is_in_doubt(self):
        (self.directory / "known.supp").write_text("leak:KnownLeak\n")
        report = self.scenario("reclaim", f"leaks=reclaim,suppressions={self.directory}/known.supp")
        first = named_report(self.directory / "first.json")
        self.assertEqual((first["reclaimed"]["blocks"], first["leaked"]["blocks"]), (0, 4))
        # The second round overwrote the first unaligned pointer.
        self.assertEqual(sizes(report["sites"], "reclaimed"),
                         {"lost": (2, 200), "unaligned": (1, 80), "behind unaligned": (1, 90)})
        self.assertNotIn("hidden", sizes(report["sites"]))
        self.assertEqual(sizes(report["sites"], "leaked")["suppressed"], (2, 600))
        text = self.run_program([TIDEMARK, "report", "scan.json"], {}).stdout
        self.assertRegex(text, rb"(?i)hides? pointers")

    def test_a_process_keeps_its_path_across_exec_and_its_child_gets_another(self):
        report = self.scenario("family", "leaks=report,output=out.json", report="out.json")
        self.assertIn("lost in a region", sizes(report["sites"]))
        [child] = self.directory.glob("out.*.json")
        self.assertEqual(sizes(named_report(child)["sites"]), {"in the child": (1, 1)})

    def test_run_fails_on_a_leak_unless_it_is_suppressed(self):
        (self.directory / "known.supp").write_text("leak:HoldInOddPlaces\n")
        run = [TIDEMARK, "run", "--leaks=report", "--error-exitcode=23"]
        for flags, status in ([], 23), (["--suppressions=known.supp"], 0):
            self.run_program([*run, *flags, "--", SCENARIOS, "odd_places"], status=status)


if __name__ == "__main__":
    unittest.main()
