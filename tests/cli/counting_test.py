#!/usr/bin/python3
"""Each block counts once, and a rate counts only while it lasts."""

import random
import unittest

from support import CommandTest, format_2, page, report, site, stack, structure, tally


def lost(number, own, inherited=0, **keys):
    """A site whose blocks have 10 bytes each."""
    return site(number, stack(number), 10 * (own + inherited), own + inherited,
                inherited=tally(inherited, 10 * inherited), **keys)


def forked(pid, ancestors, sites, first_pid=1, **keys):
    return format_2(sites, {"pid": pid, "first_pid": first_pid, "forked_from": ancestors}, **keys)


class ForkTest(CommandTest):
    def blocks(self, *reports):
        shown = self.merged(reports)
        self.assertEqual(shown["leaked"]["bytes"], 10 * shown["leaked"]["blocks"])
        return shown["leaked"]["blocks"]

    def test_inherited_leaks_count_once(self):
        children = [forked(n, [1], [lost(1, 2, 100)]) for n in range(2, 12)]
        self.assertEqual(self.blocks(forked(1, [], [lost(1, 100)]), *children), 120)
        self.assertEqual(self.blocks(*children), 120)
        self.assertEqual(self.blocks(forked(1, [], [lost(1, 150)]), *children), 170)
        self.assertEqual(self.blocks(forked(1, [], [lost(1, 40)]), *children), 120)

    def test_generations_and_families(self):
        line = [forked(1, [], [lost(1, 100)]), forked(2, [1], [lost(1, 50, 100)]),
                forked(3, [2, 1], [lost(1, 1, 150)])]
        for present in line, line[1:], line[::2]:
            self.assertEqual(self.blocks(*present), 151)
        self.assertEqual(self.blocks(*line, forked(9, [8], [lost(1, 0, 7)], first_pid=8)), 158)

    def test_structures_suppressed_blocks_and_pages_count_once(self):
        def member(pid, inherited):
            sites = [lost(n, 0, n) if inherited else lost(n, n) for n in (1, 2)]
            held = structure(1, tally(1, 10), (2, tally(2, 20)), inherited=inherited)
            return forked(pid, [1] * inherited, sites, structures=[held],
                          pages=[page(0, leaked_bytes=48, shares=[[1, 16, 0], [2, 32, 0]])])

        family = [member(2, True), member(1, False), member(3, True)]
        shown = self.merged(family)
        self.assertEqual(shown["structures"], [structure(1, tally(1, 10), (0, tally(2, 20)))])
        self.assertEqual([each["pids"] for each in shown["sites"]], [[1], [1]])
        self.assertEqual([(each["leaked_bytes"], each["uncounted_bytes"])
                          for each in shown["pages"]], [(0, 48), (48, 0), (0, 48)])
        for each in family:
            each["sites"][0][2] = 2
        shown = self.merged(family, "--suppressions=" + self.write("leak:calloc", "s"))
        self.assertEqual(shown["verdict"], "clean")
        self.assertEqual(shown["suppressed"], [{"pattern": "calloc", **tally(3, 30)}])


class PartitionTest(CommandTest):
    def test_a_site_that_is_both_head_and_member(self):
        cycles = [structure(1, tally(4, 40), (2, tally(7, 70)), cycle=True),
                  structure(2, tally(3, 30), (1, tally(6, 60)), cycle=True)]
        shown = self.json(format_2([lost(1, 10), lost(2, 10)], structures=cycles))
        self.assertEqual([each["blocks"] for each in shown["findings"]], [11, 9])

    def test_findings_add_up_whatever_the_structures_claim(self):
        pick = random.Random(1).randrange

        def amount():
            return tally(pick(20), pick(200))

        for _ in range(30):
            sites = [site(n, stack(pick(4), pick(3)), leaked=amount(), reclaimed=amount(),
                          inherited=amount()) for n in range(8)]
            held = [structure(pick(8), amount(), *((pick(8), amount()) for _ in range(3)),
                              inherited=bool(pick(2))) for _ in range(5)]
            shown = self.merged([forked(n, [1][:n - 1], sites, structures=held) for n in (1, 2, 3)])
            for unit in "blocks", "bytes":
                total = shown["leaked"][unit] + shown["reclaimed"][unit]
                rows = [row for each in shown["findings"] for row in each["sites"] + each["holds"]]
                for parts in [shown["lost"]], shown["sites"], shown["findings"], rows:
                    self.assertEqual(sum(each[unit] for each in parts), total)


class PagesTest(CommandTest):
    @staticmethod
    def heap(first, second, pid=1):
        pages = [page(0, leaked_bytes=16 * first + 64, shares=[[1, 16 * first, 0], [2, 64, 0]]),
                 page(1, leaked_bytes=16 * second, shares=[[1, 16 * second, 0]])]
        return format_2([lost(1, first + second), lost(2, 4, allocator=2)], {"pid": pid},
                        pages=pages)

    def leaked(self, *flags):
        return [each["leaked_bytes"] for each in self.json(self.heap(10, 10), *flags)["pages"]]

    def test_suppressions_and_the_base_apply(self):
        self.assertEqual(self.leaked(), [224, 160])
        self.assertEqual(self.leaked("--suppressions=" + self.write("leak:malloc", "s")), [64, 0])
        self.assertEqual(self.leaked("--base=" + self.write(self.heap(10, 0), "b")), [0, 160])
        self.assertEqual(self.leaked("--base=" + self.write(self.heap(10, 0, 2), "b")), [80, 80])


class RateTest(CommandTest):
    GROWING = [site(1, stack(1), 11000, 110, first_seen_ms=0, last_seen_ms=10_000,
                    first_seen_bytes=1000, times_grown=6)]

    def rate(self, *reports):
        return self.merged(reports)["sites"][0]["bytes_per_second"]

    def test_a_quiet_site_has_stopped(self):
        self.assertEqual(self.rate(format_2(self.GROWING, {"uptime_ms": 15_000})), 1000)
        quiet = format_2(self.GROWING, {"uptime_ms": 17_000})
        self.assertEqual(self.rate(quiet), 0)
        self.assertIn("stopped, first seen at 0 ms, last at 10.0 s", self.text(quiet))

    def test_format_1_goes_by_the_scans(self):
        contents = report(self.GROWING)
        for uptime, rate in (30_000, 1000), (40_000, 0):
            contents["process"]["uptime_ms"] = uptime
            self.assertEqual(self.rate(contents), rate)

    def test_a_process_that_is_long_dead_adds_nothing(self):
        later = format_2(self.GROWING, {"pid": 5, "started_unix_ms": 1700000060000})
        self.assertEqual(self.rate(format_2(self.GROWING), later), 1000)


if __name__ == "__main__":
    unittest.main()
