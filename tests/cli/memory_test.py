#!/usr/bin/python3
"""The memory profile: its JSON, the text's first screen, sums and comparisons."""

import re
import unittest

from support import (FIXTURE_2, MIB, CommandTest, Sample, growth, held, holding, peak, split, tally,
                     usage)

SAMPLE = Sample()
KEYS = ["memory", "live", "peak", "holders", "mappings", "pinning"]


def sizes(sites, key="bytes"):
    return [(each["own_frame"]["function"], each[key] // MIB) for each in sites]


class JsonTest(CommandTest):
    def test_every_key(self):
        shown = self.json(SAMPLE.service(), "--error-exitcode=9")
        self.assertEqual(shown["verdict"], "clean")
        self.assertEqual(shown["memory"]["resident_bytes"], 200 * MIB)
        self.assertEqual(list(shown["memory"]["parts"]),
                         ["live", "leaked", "gaps", "mappings", "stacks", "files"])
        self.assertEqual((shown["live"]["blocks"], shown["live"]["bytes"]), (52, 1154 * MIB))
        self.assertEqual(sizes(shown["live"]["sites"]), [
            ("shop::AddLabel", 100), ("shop::MakeNode", 30), ("shop::CopyName", 1024)])
        self.assertEqual((shown["peak"]["bytes"], shown["peak"]["at_ms"]), (890 * MIB, 3500))
        self.assertEqual(sizes(shown["peak"]["sites"]),
                         [("shop::LoseTwice", 800), ("shop::AddLabel", 90)])
        self.assertEqual([(each["count"], each["resident_bytes"] // MIB, each["allocator"])
                          for each in shown["mappings"]],
                         [(2, 20, "mmap"), (1, 6, "pthread_create")])
        self.assertEqual(sizes(shown["pinning"], "resident_bytes"), [("shop::MakeNode", 40)])
        self.assertEqual(shown["history"][0]["sites"][0]["bytes"], [20 * MIB, 60 * MIB, 100 * MIB])
        self.assertEqual(shown["sites"], [])

    def test_the_keys_come_together(self):
        self.assertLessEqual(set(KEYS), set(self.json(SAMPLE.profile(memory=split(files=1)))))
        self.assertEqual(set(KEYS) & set(self.json(FIXTURE_2.read_text())), set())

    def test_parts_of_a_later_release_count(self):
        shown = self.json(SAMPLE.profile(memory=split(devices=5, files=1)))["memory"]
        self.assertEqual((shown["resident_bytes"], list(shown["parts"])), (6, ["files", "devices"]))

    def test_top_changes_no_total(self):
        shown = self.json(SAMPLE.service(), "--top=1")
        self.assertEqual(sizes(shown["live"]["sites"]), [("shop::AddLabel", 100)])
        self.assertEqual(shown["live"]["bytes"], 1154 * MIB)
        self.assertEqual(shown["omitted"]["live"], {"count": 2, **tally(2, 1054 * MIB)})

    def test_processes_and_equal_stacks_are_summed(self):
        other = SAMPLE.service([], {"pid": 9},
                               live=[usage(7001, 1), usage(7005, 2), usage(7006, 3)])
        shown = self.merged([SAMPLE.service(), other])
        self.assertEqual(shown["memory"]["resident_bytes"], 400 * MIB)
        self.assertEqual(sizes(shown["live"]["sites"])[::2],
                         [("shop::AddLabel", 101), ("shop::LoseTwice", 5)])
        self.assertEqual([each["bytes"] // MIB for each in shown["holders"]], [2048, 260])
        self.assertEqual([each["pid"] for each in shown["history"]], [4242, 9])

    def test_suppressions_apply_to_growth_and_not_to_the_split(self):
        shown = self.json(SAMPLE.service(), "--suppressions", self.write("leak:AddLabel", "s"))
        self.assertEqual(shown["growing"], [])
        self.assertEqual(sizes(shown["live"]["sites"])[0], ("shop::AddLabel", 100))

    def test_growth_that_has_stopped_keeps_its_rate(self):
        contents = SAMPLE.profile(growing=[growth(7001, 9, stopped_ms=8000), growth(7003, 5)])
        self.assertEqual([(each["stopped"], each["bytes_per_second"], each["root"]["kind"])
                          for each in self.json(contents)["growing"]],
                         [(False, 10 * MIB, "none"), (True, 10 * MIB, "none")])
        shown = self.text(contents)
        self.assertIn("9.0 MiB in 50 blocks, grew by 10.0 MiB/s, stopped at 8.0 s", shown)
        self.assertIn("5.0 MiB in 50 mappings, growing by 10.0 MiB/s", shown)

    def test_a_base_shows_what_grew_and_shrank(self):
        live = [usage(7001, 40), usage(7005, 70), usage(7002, 1024, resident=0), usage(7007, 31)]
        self.write(SAMPLE.profile(memory=split(live=250 * MIB), live=live), "base")
        shown = self.json(SAMPLE.service(), "--base=base", "--error-exitcode=9")["base"]["live"]
        self.assertEqual(sizes(shown["grew"]), [("shop::AddLabel", 60)])
        self.assertEqual(sizes(shown["shrank"]), [("shop::LoseTwice", 70), ("shop::MakeNode", 1)])
        text = self.text(SAMPLE.service(), "--base=base")
        self.assertIn("-50.0 MiB since the base", text)
        self.assertRegex(text, r"since the base: -11.0 MiB\n +-70.0 MiB +shop::LoseTwice .*\n"
                         r" +\+60.0 MiB +shop::AddLabel .*held by global shop::state.net.sessions")
        self.assertNotIn("live", self.json(SAMPLE.service(), f"--base={FIXTURE_2}")["base"])

    def test_folded_stacks_have_only_the_live_memory_that_grew(self):
        self.write(SAMPLE.service(live=[usage(7001, 40), usage(7002, 1024), usage(7007, 30)]), "b")
        shown = self.text(SAMPLE.service(), "--base=b", "--format=folded", "--show=live")
        self.assertEqual(re.findall(r"(?m) ([1-9]\d*)$", shown), [str(60 * MIB)])

    def test_a_doubtful_base_gets_a_note(self):
        for process, note in [({"executable": "/bin/other"}, "no report of the same program"),
                              ({"uptime_ms": 10**7}, "the later of the two"),
                              ({"leaks": "off"}, "not checked for leaks")]:
            self.write(SAMPLE.service([], process), "base")
            self.assertIn(note, self.text(SAMPLE.service([7007]), "--base=base"))
        self.write(SAMPLE.service(notes=["Of the base."]), "base")
        self.assertEqual(self.json(SAMPLE.service(), "--base=base")["notes"], ["Of the base."])

    def test_of_two_holders_of_one_line_the_one_that_grows_is_named(self):
        level, rising = SAMPLE.root("shelves"), SAMPLE.root("sink")

        def service(mebibytes, **keys):
            contents = SAMPLE.profile(
                memory=split(live=99 * MIB), live=[usage(7001, 90), usage(7002, mebibytes)],
                holders=[holding(level, held(7001, 90)), holding(rising, held(7002, mebibytes))],
                **keys)
            first, second = contents["sites"][:2]
            contents["pieces"].append(contents["pieces"][first[1][0]][:3])
            second[1] = [len(contents["pieces"]) - 1]
            return contents

        self.write(service(1), "base")
        shown = self.text(service(2, growing=[growth(7002, 2, root=rising)]), "--base=base")
        self.assertIn("shop::shelves; growing by 10.0 MiB/s, held by global shop::sink", shown)
        self.assertRegex(shown, r"\+1.0 MiB +shop::AddLabel .*held by global shop::sink")

    def test_the_text_says_how_much_of_a_holder_it_leaves_out(self):
        sites = [held(site, 10) for site in (7001, 7002, 7003, 7005, 7007)]
        shown = self.text(SAMPLE.service(holders=[holding(SAMPLE.root("shelves"), *sites)]))
        self.assertIn("and 20.0 MiB more", shown)


class FirstScreenTest(CommandTest):
    def findings(self, contents):
        """Each one's size, kind, function and second line."""
        screen = "".join(self.text(contents).splitlines(keepends=True)[:40])
        return re.findall(r"(?m)^ +([\d.]+ \w+)  (\w+) +(\S+) at \S+:\d+\n +(.*)", screen)

    def test_findings_are_ranked_by_resident_bytes(self):
        self.assertEqual(self.findings(SAMPLE.service()), [
            ("800.0 MiB", "peak", "shop::LoseTwice", "8 blocks at the peak"),
            ("100.0 MiB", "live", "shop::AddLabel",
             "50 blocks, held by global shop::state.net.sessions; growing by 10.0 MiB/s"),
            ("40.0 MiB", "gaps", "shop::MakeNode",
             "free, but kept resident by 30.0 MiB in 1 block, "
             "held by global shop::state.net.sessions"),
            ("30.0 MiB", "live", "shop::MakeNode",
             "1 block, held by global shop::state.net.sessions"),
            ("20.0 MiB", "mappings", "shop::GrowList", "2 mappings (64.0 MiB asked for)")])

    def test_the_split_follows_the_verdict(self):
        self.assertRegex(self.text(SAMPLE.service()),
                         r"^Verdict: clean. No leaks.\n\nResident memory: 200.0 MiB at 12.0 s\n"
                         r" +live +130.0 MiB +65% .*\n +gaps +40.0 MiB +20% ")

    def test_small_entries_come_on_request(self):
        contents = SAMPLE.profile(memory=split(files=MIB), live=[[7001, 1, 9000, 9000]])
        self.assertNotIn("AddLabel", self.text(contents))
        self.assertIn("AddLabel", self.text(contents, "--top=10"))

    def test_a_small_leak_is_not_crowded_out(self):
        self.assertEqual(self.findings(SAMPLE.service(leaks=[7006]))[-1][:3],
                         ("6.8 KiB", "leaked", "shop::LoseTwice"))

    def test_a_peak_near_the_present_is_left_out(self):
        contents = SAMPLE.service(peak=peak(usage(7001, 100), usage(7005, 40)))
        self.assertNotIn("peak", self.text(contents))
        self.assertIn("The heap's peak: 140.0 MiB", self.text(contents, "--details"))

    def test_a_clean_exit_is_explained_by_peak_and_history(self):
        history = {"at_ms": [1000, 2000], "sites": [
            {"site": 7001, "bytes": [80 * MIB, 0], "root": SAMPLE.root("shelves")}]}
        contents = SAMPLE.profile(memory=split(files=MIB), peak=peak(usage(7001, 100)),
                                  history=history, growing=[growth(7001, 80), growth(7002, 7)])
        self.assertEqual(self.findings(contents), [
            ("100.0 MiB", "peak", "shop::AddLabel",
             "1 block at the peak, held by global shop::shelves; growing by 10.0 MiB/s"),
            ("7.0 MiB", "grew", "shop::CopyName", "50 blocks, since freed; growing by 10.0 MiB/s")])

    def test_a_few_survivors_do_not_name_the_holder_of_the_peak(self):
        shown = self.json(SAMPLE.service(peak=peak(usage(7007, 900), usage(7001, 120))))
        self.assertEqual([each.get("holder", {}).get("name") for each in shown["peak"]["sites"]],
                         [None, "shop::state"])

    def test_managed_blocks_have_holders(self):
        contents = SAMPLE.profile(memory=split(regions=305 * MIB), holders=[
            holding(SAMPLE.root("sink"), held(7001, 305, managed=True))])
        self.assertEqual(self.findings(contents), [
            ("305.0 MiB", "regions", "shop::AddLabel",
             "1 managed block, held by global shop::sink")])

    def test_callers_lead_past_a_generic_allocator(self):
        self.assertRegex(self.text(SAMPLE.service()),
                         r"live +shop::MakeNode at .*\n.*\n +called from shop::Prepare\n")


if __name__ == "__main__":
    unittest.main()
