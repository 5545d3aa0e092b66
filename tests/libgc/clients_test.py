#!/usr/bin/python3
"""Debian's clients of libgc give the same output on Tidemark."""

import random
import re
import unittest

from harness import TIDEMARK, named_report
from support import HERE, LIBRARY, LibgcTest

PROGRAMS = ["w3m", "guile", "nix-instantiate", "ecl", "crystal"]


def table(generator, depth):
    def cell():
        if depth > 0 and generator.random() < 0.2:
            return table(generator, depth - 1)
        return " ".join(f"w{generator.randrange(9999)}" for _ in range(generator.randrange(1, 9)))

    rows = ("<tr>" + "".join(f"<td>{cell()}" for _ in range(4)) for _ in range(5))
    return f"<table border>{''.join(rows)}</table>"


class ClientsTest(LibgcTest):
    def test_w3m(self):
        generator = random.Random(1)
        (self.directory / "page.html").write_text("".join(table(generator, 2) for _ in range(120)))
        self.assertIn("w1234", self.check_in_every_way(["w3m", "-dump", "-cols", 200, "page.html"]))

    def test_guile(self):
        output = self.check_in_every_way(["guile", "--no-auto-compile", HERE / "load.scm"])
        self.assertTrue(output.startswith("fork 7\n") and "#f" not in output, output)

    def test_nix(self):
        command = ["nix-instantiate", "--store", "dummy://", "--eval", "--strict",
                   HERE / "load.nix"]
        self.assertRegex(self.check_in_every_way(command, GC_INITIAL_HEAP_SIZE="1M"), r"\w{32}")

    def test_ecl(self):
        output = self.check_in_every_way(["ecl", "--norc", "--shell", HERE / "load.lisp"])
        self.assertTrue("fork 7\n" in output and "NIL" not in output, output)

    def test_crystal(self):
        self.run_on("", ["crystal", "build", HERE / "load.cr", "-o", "load"])
        output = self.check_in_every_way(["./load"])
        self.assertTrue("finalizers true 0\n" in output and "false" not in output, output)

    def symbols(self, path, which):
        return set(re.findall(r" (GC_\w+)", self.run_on("", ["nm", "-D", which, path]).stdout))

    def test_all_that_they_import_is_exported(self):
        imported = set()
        for program in PROGRAMS:
            path = self.run_on("", ["which", program]).stdout.strip()
            for file in [path, *re.findall(r"=> (\S+)", self.run_on("", ["ldd", path]).stdout)]:
                # A variable that a program copies counts as defined there.
                imported |= set() if "/libgc." in file else self.symbols(file, "--extern-only")
        self.assertGreater(len(imported), 70)
        self.assertEqual(imported - self.symbols(LIBRARY, "--defined-only"), set())

    def test_a_report_shows_what_keeps_guiles_heap(self):
        program = "(define kept (make-vector 5000000 0)) (gc)"
        self.run_on("", [TIDEMARK, "run", "--libgc", "--leaks=report", "--output=report.json", "--",
                         "guile", "-c", program])
        report = named_report(self.directory / "report.json")
        self.assertGreater(report["memory"]["parts"]["regions"], 40_000_000)
        self.assertGreater(report["holders"][0]["bytes"], 40_000_000)
        self.assertEqual(report["regions"][0]["name"][:5], "libgc")


if __name__ == "__main__":
    unittest.main()
