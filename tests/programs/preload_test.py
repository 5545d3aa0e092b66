#!/usr/bin/python3
"""Real programs give the same results on Tidemark as on glibc."""

import fnmatch
import re
import unittest
from pathlib import Path

import real_programs
from harness import LIBRARY, ROOT, ProgramTest, environment, raw_reports, run

NEVER_FREE = f"{ROOT}/tests/programs/libnever_free.so:{LIBRARY}"


class PreloadTest(ProgramTest):
    def same_output(self, command, env, wrapper=()):
        expected = self.run_program(command, environment(preload=""), self.new_directory()).stdout
        directory = self.new_directory()
        done = self.run_program([*wrapper, *command], env, directory)
        self.assertNotEqual(expected, b"")
        self.assertEqual(done.stdout, expected)
        return done, directory

    def test_as_the_malloc(self):
        for name, command in real_programs.commands(20).items():
            with self.subTest(name):
                self.assertEqual(self.same_output(command, environment())[0].stderr, b"")

    def test_on_the_collector_alone(self):
        for name in real_programs.CHURNERS:
            with self.subTest(name):
                env = environment(NEVER_FREE, "output=tidemark.%p.json")
                _, directory = self.same_output(real_programs.commands(60)[name], env)
                self.assertTrue(any(each["reclaimed"]["bytes"] for each in raw_reports(directory)))

    def test_on_the_collector_alone_memory_is_bounded(self):
        for name, command in real_programs.CHURNERS.items():
            with self.subTest(name):
                env = environment(NEVER_FREE, "output=tidemark.%p.json")
                done, directory = self.same_output(command, env, ["/usr/bin/time", "-f", "%M"])
                reclaimed = sum(each["reclaimed"]["bytes"] for each in raw_reports(directory))
                self.assertGreater(reclaimed, 400_000_000)
                self.assertLess(int(done.stderr), 128 << 10)

    def test_the_library_needs_only_libc_and_exports_only_its_list(self):
        def output(*command):
            return run([*command, LIBRARY], text=True).stdout

        self.assertEqual(re.findall(r"NEEDED.*\[(.*)\]", output("readelf", "-d")), ["libc.so.6"])
        listed = Path("shim/exports.lds").read_text().split("global:")[1].split("local:")[0]
        patterns = re.findall(r"([\w*]+);", re.sub(r"/\*.*?\*/", "", listed, flags=re.S))
        exported = output("nm", "-D", "--defined-only", "-g", "--format=just-symbols").split()
        self.assertEqual([each for each in patterns if not fnmatch.filter(exported, each)],
                         ["GC_*"])
        matched = {name for pattern in patterns for name in fnmatch.filter(exported, pattern)}
        self.assertEqual(set(exported) - matched, set())
        self.assertEqual(len(fnmatch.filter(exported, "_Z*")), 20)
        declared = re.findall(r"\b(tidemark_\w+)\(", Path("include/tidemark.h").read_text())
        self.assertEqual(set(declared), set(fnmatch.filter(exported, "tidemark_*")))

    def test_a_bad_option_gets_one_line_and_the_program_runs_on(self):
        done = self.run_program(["echo", "on"], environment(options="leeks=report"))
        self.assertEqual(done.stdout, b"on\n")
        self.assertRegex(done.stderr, rb"\Atidemark: .*leeks.*leaks=off\|report\|reclaim.*\n\Z")


if __name__ == "__main__":
    unittest.main()
