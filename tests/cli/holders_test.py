#!/usr/bin/python3
"""Turning roots into the names of holders."""

import unittest

from support import HERE, MIB, CommandTest, Sample, growth, held, holding, split, usage

SAMPLE = Sample()


def thread(tid):
    return {"kind": "thread", "tid": tid}


class HoldersTest(CommandTest):
    def holders(self, *holdings, sample=SAMPLE):
        return self.json(sample.profile(holders=holdings))["holders"]

    def assert_fields(self, sample):
        spans = {(0, 0): "owner", (16, 24): "net.sessions", (24, 24): "net.sessions",
                 (16, 40): "net", (48, 72): "slots", (0, 48): None}
        [holder] = self.holders(
            *(holding(sample.root("state", first), held(7001 + n, 1, managed=n == 5),
                      last=sample.root("state", last)) for n, (first, last) in enumerate(spans)),
            sample=sample)
        self.assertEqual(holder["root"], {"kind": "global", "name": "shop::state"})
        self.assertEqual([each.get("field") for each in holder["sites"]], list(spans.values()))

    def test_fields(self):
        self.assert_fields(SAMPLE)

    def test_fields_from_other_compilers_and_flags(self):
        for flags in ["clang++", "-gdwarf-5"], ["g++", "-gdwarf-4", "-gsplit-dwarf"]:
            self.run_program([*flags, "-g", "-Wl,--build-id", HERE / "sample.cc", "-o", "other"])
            self.assert_fields(Sample(self.directory / "other"))

    def test_a_variable_is_one_holder(self):
        [holder] = self.holders(holding(SAMPLE.root("state", 16), held(7001, 30)),
                                holding(SAMPLE.root("state", 40), held(7002, 10)))
        self.assertEqual((holder["blocks"], holder["bytes"], holder["field"]),
                         (2, 40 * MIB, "net.sessions"))
        self.assertEqual([(each["name"], each["bytes"] // MIB) for each in holder["fields"]],
                         [("net.sessions", 30), ("net.spare", 10)])

    def test_every_kind_of_root(self):
        roots = [thread(7), {"kind": "mapping", "site": 7003}, {"kind": "pinned"},
                 {"kind": "mapping", "address": "0x1000"}, {"kind": "later"}]
        shown = self.holders(*(holding(root, held(7001, 1)) for root in roots),
                             holding(SAMPLE.root("sink"), held(7001, 1), last=thread(7)))
        self.assertEqual([tuple(each["root"].values()) for each in shown], [
            ("thread", "7"), ("mapping", "shop::GrowList"), ("pinned", ""), ("mapping", "0x1000"),
            ("later", ""), ("shared", "shop::sink and thread 7")])

    def test_shared_holders_do_not_flood_the_list(self):
        shown = self.holders(*(holding(thread(0), held(7001, n), last=thread(n))
                               for n in range(1, 101)))
        self.assertEqual([each["root"]["name"] for each in shown[:2]],
                         ["various roots", "thread 0 and thread 100"])
        self.assertEqual((len(shown), sum(each["bytes"] for each in shown)), (9, 5050 * MIB))

    def test_without_symbols_two_words_are_two_variables(self):
        first, last = SAMPLE.root("state", 16), SAMPLE.root("state", 24)
        contents = SAMPLE.profile(holders=[holding(first, held(7001, 2)),
                                           holding(first, held(7002, 1), last=last)])
        contents["modules"][SAMPLE.module] = {"path": "/absent/server"}
        names = [f"server+{root['at'][1]}" for root in (first, last)]
        self.assertEqual([each["root"] for each in self.json(contents)["holders"]],
                         [{"kind": "global", "name": names[0]},
                          {"kind": "shared", "name": " and ".join(names)}])

    def test_sites_are_a_tree_even_if_they_lead_to_each_other(self):
        [holder] = self.holders(holding(thread(1), held(7001, 4, via=7002), held(7002, 3, via=7001),
                                        held(7003, 2, via=7003), held(7004, 1, via=7001)))
        self.assertEqual([each["via"] for each in holder["sites"]], [1, None, None, 0])

    def test_a_site_is_judged_by_all_its_blocks(self):
        contents = SAMPLE.profile(memory=split(live=100 * MIB), live=[usage(7001, 100)], holders=[
            holding(thread(1), held(7001, 40)), holding(SAMPLE.root("shelves"), held(7001, 30)),
            holding(SAMPLE.root("shelves", 8), held(7001, 30))])
        self.assertEqual(self.json(contents)["live"]["sites"][0]["holder"],
                         {"kind": "global", "name": "shop::shelves"})
        self.assertIn("60% held by global shop::shelves, 40% held by thread 1", self.text(contents))

    def test_growth_names_its_holder_alike(self):
        contents = SAMPLE.profile(growing=[
            growth(7001, 1, root=SAMPLE.root("state", 16), last_root=SAMPLE.root("state", 24)),
            growth(7002, 1, root={"kind": "mapping", "site": 7003}, last_root=thread(7))])
        shown = self.json(contents)["growing"]
        self.assertEqual([(each["root"], each.get("field")) for each in shown], [
            ({"kind": "global", "name": "shop::state"}, "net.sessions"),
            ({"kind": "shared", "name": "mappings from shop::GrowList and thread 7"}, None)])


if __name__ == "__main__":
    unittest.main()
