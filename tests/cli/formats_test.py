#!/usr/bin/python3
"""The formats of other tools, read back by those tools."""

import subprocess
import unittest

from prometheus_client.parser import text_string_to_metric_families
from support import (FIXTURE, MIB, CommandTest, Sample, format_2, held, holding, module, report,
                     site, tally)

SAMPLE = Sample()
AWKWARD = report([site(1, [[0, "0x10"]])], modules=[module('/a;b "c" \\d\n')])


class FormatsTest(CommandTest):
    def pprof(self, contents, *flags, show="lost"):
        profile = self.tidemark("report", "--format=pprof", f"--show={show}", self.write(contents),
                                text=False).stdout
        self.assertEqual(profile[:2], b"\x1f\x8b")
        return subprocess.check_output(
            ["go", "tool", "pprof", "-unit=B", *flags, self.write(profile, "leaks.pb.gz")],
            cwd=self.directory, text=True)

    def metrics(self, contents, *others):
        families = text_string_to_metric_families(
            self.text(contents, "--format=prometheus", *self.write_all(others)))
        return [sample for family in families for sample in family.samples]

    def test_pprof(self):
        contents = SAMPLE.report(7001, SAMPLE.site(7004, reclaimed=tally(3, 1000)))
        self.assertRegex(self.pprof(contents, "-top"), r"8004B .* shop::LoseAfterStrdup")
        self.assertRegex(self.pprof(contents, "-top", "-sample_index=reclaimed_space"),
                         r"1000B .* shop::LoseAfterStrdup")
        self.assertRegex(self.pprof(contents, "-traces", "-lines"),
                         rf"7001B +shop::Obtain .*\n +shop::AddLabel \S+:{Sample.line(7001)} "
                         r"\(inline\)\n +shop::Cart<>::Fill")

    def test_pprof_carries_the_verdict_and_the_cut(self):
        contents = format_2([site(1, [[0, "0x1"]], cut=True)])
        self.assertIn("Verdict: leaks.", self.pprof(contents, "-comments"))
        self.assertRegex(self.pprof(contents, "-traces"), r"server.0x1\n +\(stack cut\)")

    def test_pprof_opens_with_what_is_to_be_shown(self):
        for show, kind, size in [("lost", "lost", 7006), ("live", "inuse", 1154 * MIB),
                                 ("peak", "peak", 890 * MIB), ("growing", "growing", 100 * MIB)]:
            shown = self.pprof(SAMPLE.service(leaks=[7006]), "-top", show=show)
            self.assertIn(f"Type: {kind}_space", shown)
            self.assertIn(f"of {size}B total", shown)

    def test_pprof_always_has_the_names_of_go(self):
        self.assertRegex(self.pprof(SAMPLE.service(), "-top", "-inuse_objects"),
                         r"50B? .* shop::AddLabel")
        self.assertIn("Type: inuse_space", self.pprof(SAMPLE.report(7001), "-top", "-inuse_space"))

    def test_folded_holds_what_is_to_be_shown(self):
        for show, sizes in [("lost", []), ("live", [30, 100, 1024]), ("peak", [90, 800]),
                            ("growing", [100])]:
            lines = self.text(SAMPLE.service(), "--format=folded", f"--show={show}").splitlines()
            self.assertEqual(sorted(int(line.split()[-1]) // MIB for line in lines[:-1]), sizes)
        self.assertIn("no report has a memory profile",
                      self.tidemark("report", "--format=folded", "--show=live", FIXTURE).stderr)

    def test_promtool_accepts_every_metric(self):
        for contents in SAMPLE.service([7006], {"exited": False}), AWKWARD, FIXTURE.read_text():
            self.run_program(["promtool", "check", "metrics"], text=True,
                             input=self.text(contents, "--format=prometheus"))

    def test_prometheus_memory_is_of_running_processes(self):
        running = [SAMPLE.service([], {"pid": pid, "exited": False}) for pid in (1, 2)]
        values = {(each.name, each.labels.get("part") or each.labels.get("holder")
                   or each.labels.get("function")): each.value / 2 / MIB
                  for each in self.metrics(SAMPLE.service(), *running)}
        for name, label, size in [("resident_bytes", "gaps", 40), ("live_bytes", None, 1154),
                                  ("peak_bytes", None, 890), ("holder_bytes", "shop::state", 130),
                                  ("site_live_bytes", "shop::CopyName", 1024),
                                  ("site_live_resident_bytes", "shop::CopyName", 0),
                                  ("site_peak_bytes", "shop::LoseTwice", 800),
                                  ("site_mapped_bytes", "shop::GrowList", 64),
                                  ("site_mapped_resident_bytes", "shop::GrowList", 20),
                                  ("site_pinning_bytes", "shop::MakeNode", 40)]:
            self.assertEqual(values[f"tidemark_{name}", label], size, name)
        self.assertNotIn("resident", self.text(SAMPLE.service(), "--format=prometheus"))

    def test_prometheus_keeps_globals_of_one_name_apart(self):
        root = SAMPLE.root("shelves")
        twin = {**root, "at": [len(SAMPLE.modules), root["at"][1]]}
        contents = SAMPLE.service([], {"exited": False}, holders=[
            holding(root, held(7001, 9)), holding(twin, held(7002, 5))])
        contents["modules"].append(module(self.directory / self.write(SAMPLE.program.read_bytes(),
                                                                      "twin")))
        self.assertEqual([each.value / MIB for each in self.metrics(contents)
                          if each.name == "tidemark_holder_bytes"], [9, 5])

    def test_pprof_is_not_sent_to_a_terminal(self):
        self.assertIn("redirect it", self.on_terminal("report", "--format=pprof", FIXTURE))

    def test_folded(self):
        self.assertRegex(self.text(SAMPLE.report(7001), "--format=folded"),
                         r"^_start;.*;main;shop::Cart<>::Fill;shop::AddLabel;shop::Obtain 7001\n")
        self.assertEqual(self.text(AWKWARD, "--format=folded").splitlines(),
                         ['a:b "c" \\d\\x0a+0x10 100',
                          "[Verdict: leaks. 100 B in 1 block lost, in 1 finding.] 0"])

    def test_prometheus(self):
        values = {(each.name, *each.labels.values()): each.value
                  for each in self.metrics(FIXTURE.read_text())}
        self.assertEqual(values["tidemark_leaked_bytes", "server"], 4096)
        self.assertEqual(values["tidemark_cycles_total", "server", "young"], 6)
        self.assertEqual(values["tidemark_scan_pause_seconds", "server"], 0.0015)
        self.assertEqual(values["tidemark_scan_timestamp_seconds", "server"], 1700000012)

    def test_prometheus_heaps_are_of_running_processes(self):
        workers = [format_2([site(1)], {"pid": pid, "exited": False}) for pid in range(1, 151)]
        stale = format_2([], {"pid": 200, "exited": False, "uptime_ms": 100})
        for count in 2, 150:
            samples = self.metrics(format_2(), stale, *workers[:count])
            [heap] = [each.value for each in samples if each.name == "tidemark_heap_bytes"]
            self.assertEqual(heap, count * 1052784)
            self.assertCountEqual([int(each.labels["pid"]) for each in samples
                                   if each.name == "tidemark_process_heap_bytes"],
                                  range(1, min(count, 100) + 1))

    def test_prometheus_labels_stay_text(self):
        labels = [each.labels.get("function") for each in self.metrics(AWKWARD)]
        self.assertIn('a;b "c" \\d\\x0a+0x10', labels)

    def test_prometheus_series_are_few_and_distinct(self):
        sites = [site(n, [[0, hex(n // 2)], [0, hex(n)]], size=n) for n in range(2, 402)]
        lost = [each for each in self.metrics(report(sites)) if "site_lost" in each.name]
        self.assertEqual(len(lost), 100)
        self.assertEqual(max(each.value for each in lost), 400 + 401)


if __name__ == "__main__":
    unittest.main()
