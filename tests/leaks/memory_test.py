#!/usr/bin/python3
"""What a report says of memory that is not lost: its split, holders, growth and peak."""

import unittest

from harness import BUILD, LIBRARY, ROOT, ProgramTest, environment, named_report, wait_until

MEMORY = ROOT / "tests/leaks/memory"
MIB = 1 << 20


def function(entry):
    return entry["own_frame"]["function"].split("::")[-1]


def total(entries, name, key="bytes"):
    return sum(entry[key] for entry in entries if entry["own_frame"] and function(entry) == name)


def held(report):
    sizes = {}
    for holder in report["holders"]:
        root = holder["root"]
        name = root["name"] if root["kind"] == "global" else root["kind"]
        sizes[name] = sizes.get(name, 0) + holder["bytes"]
    return sizes


class MemoryTest(ProgramTest):
    def variables(self, options="leaks=report,output=last.json"):
        return environment("" if BUILD == ROOT else LIBRARY, options)

    def scenario(self, name):
        self.output = self.run_program([MEMORY, name], self.variables()).stdout
        return named_report(self.directory / "scan.json")

    def test_each_variable_is_charged_what_it_alone_keeps(self):
        for name, sessions in ("small", 5000), ("large", 80_000):
            with self.subTest(name):
                report = self.scenario(name)
                live, holders = report["live"]["sites"], held(report)
                self.assertEqual((function(live[0]), live[0]["blocks"], live[0]["bytes"]),
                                 ("OpenSessions", sessions, 1000 * sessions))
                self.assertEqual(holders["server"], total(live, "OpenSessions"))
                self.assertAlmostEqual(holders["shared"], 3 * MIB, delta=100_000)
                self.assertNotIn("first_owner", holders)
                self.assertEqual([name for name in holders if "tidemark::" in name], [])
                self.assertEqual(total(live, "Reserve"), 1024 * MIB)
                self.assertLess(total(live, "Reserve", "resident_bytes"), 3 * MIB)
                self.assertEqual(report["verdict"], "clean")

    def test_what_a_reused_block_held_before_makes_no_holder(self):
        self.assertLess(held(self.scenario("stale_words")).get("shared", 0), 100_000)
        raw = self.report("scan.json")
        [sessions] = [holder for holder in raw["holders"]
                      if any(site[1:3] == [1000, 1_000_000] for site in holder["sites"])]
        first, last = (int(sessions.get(key, sessions["root"])["at"][1], 16)
                       for key in ("root", "last_root"))
        self.assertLess(last - first, 56)  # The size of the map.

    def test_a_thread_holds_its_own_storage_and_not_the_mapping_beside_its_stack(self):
        holders = held(self.scenario("threads_and_mappings"))
        self.assertAlmostEqual(holders["thread"], 9 * MIB, delta=MIB)
        self.assertAlmostEqual(holders["mapping"], 7 * MIB, delta=MIB)

    def test_large_tables_of_pointers_cost_a_scan_little_memory(self):
        self.assertEqual(held(self.scenario("tables"))["table"], 2 * MIB)
        self.assertLess(int(self.output), 30)

    def test_blocks_that_grow_or_are_replaced_during_a_survey_are_counted(self):
        self.scenario("changing")
        scans = [named_report(path)["live"]["sites"] for path in self.directory.glob("?.json")]
        # A scan may catch a block halfway through its allocation.
        self.assertGreater(max(total(live, "Append") for live in scans), 8 * MIB)
        self.assertGreater(max(total(live, "Refresh") for live in scans), 24 * MIB)

    def test_an_untouched_block_does_not_hide_a_later_peak(self):
        peak = self.scenario("spike_after_reserve")["peak"]
        self.assertGreater(peak["resident_bytes"], 75 * MIB)

    def test_growth_is_found_in_blocks_mappings_and_stacks_and_outlasts_the_exit(self):
        running = self.scenario("growth")
        for report in running, named_report(self.directory / "last.json"):
            growing = {function(site): site for site in report["growing"]}
            self.assertEqual(set(growing), {"OpenSessions", "Sample", "MapMore", "StartAndForget"})
            self.assertEqual(growing["OpenSessions"]["root"]["name"], "server")
            self.assertEqual(growing["Sample"]["root"]["name"], "samples")
        mappings = running["mappings"]
        self.assertEqual([total(mappings, "MapMore", key)
                          for key in ("count", "bytes", "resident_bytes")], [20, 10 * MIB, 5 * MIB])
        self.assertEqual(total(mappings, "StartAndForget", "count"), 20)
        self.assertGreater(running["memory"]["parts"]["stacks"],
                           total(mappings, "StartAndForget", "resident_bytes"))

    def test_a_few_survivors_are_charged_the_gaps_around_them(self):
        report = self.scenario("fragments")
        self.assertEqual(function(report["pinning"][0]), "Parse")
        self.assertAlmostEqual(report["pinning"][0]["resident_bytes"], 196_000 * 208, delta=MIB)
        self.assertGreater(report["memory"]["parts"]["gaps"], 196_000 * 208 - MIB)

    def test_a_peak_between_scans_is_charged_to_its_site_even_after_a_kill(self):
        path = self.directory / "last.json"
        for name, site, killed in [("spike", "LoadAll", False),
                                   ("spike_in_one_block", "Spike", True)]:
            with self.subTest(name):
                path.unlink(missing_ok=True)
                process = self.start([MEMORY, name], self.variables())
                process.stdout.readline()
                wait_until(lambda: path.exists() and self.report(path)["peak"]["resident_bytes"]
                           > 160 * MIB, "a report of the peak")
                process.kill() if killed else print(file=process.stdin, flush=True)
                process.wait()
                peak = named_report(path)["peak"]
                self.assertEqual(function(peak["sites"][0]), site)
                self.assertGreater(peak["sites"][0]["bytes"], 150 * MIB)

    def test_a_stale_word_is_named_as_the_holder_of_managed_blocks(self):
        for options in "", "leaks=report":
            with self.subTest(options):
                self.run_program([MEMORY, "region"], self.variables(options))
                report = named_report(self.directory / "scan.json")
                self.assertEqual(report["holders"][0]["root"]["name"], "stale_word")
                self.assertAlmostEqual(report["holders"][0]["blocks"], 99_990, delta=2)
                self.assertGreater(report["memory"]["parts"]["regions"], 100_000 * 48)

    def test_a_scan_beside_busy_threads_finds_only_true_leaks_and_lets_cycles_run(self):
        report = self.scenario("moving")
        [leak] = report["sites"]
        self.assertIn((leak["blocks"], leak["bytes"]), [(3, 3 * 777), (4, 4 * 777)])
        self.assertEqual(report["hides_pointers"], [])
        self.assertGreater(int(self.output), 3)


if __name__ == "__main__":
    unittest.main()
