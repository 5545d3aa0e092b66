#!/usr/bin/python3
"""The contract and the model on both libraries, and what happens where Tidemark cannot stand in."""

import signal
import unittest

import harness
from harness import TIDEMARK
from support import HERE, LIBRARY, WAYS, LibgcTest

CHURN = "for (int i = 0; i < 1000000; ++i) GC_malloc(100);"


class InterfaceTest(LibgcTest):
    def compile(self, body, *flags):
        source = f"#include <gc.h>\n#include <stdio.h>\nint main() {{ GC_INIT(); {body} }}"
        self.run_program(["gcc", "-w", "-xc", "-", "-xnone", *(flags or ["-lgc"])], input=source,
                         text=True)
        return ["./a.out"]

    def test_the_contract(self):
        self.run_on("", [HERE / "contract"])
        for way in WAYS:
            with self.subTest(way):
                self.run_on(LIBRARY, [HERE / "contract"], f"marking={way},verify=1")

    def test_the_model_alone(self):
        self.check_in_every_way([HERE / "model", 1, 1])

    def test_the_model_beside_other_threads(self):
        self.check_in_every_way([HERE / "model", 2, 3])

    def test_code_that_is_compiled_for_debugging(self):
        program = self.compile('char* text = GC_STRDUP("kept");' + CHURN +
                               "puts(GC_PTR_ADD(text, 1)); GC_FREE(text);", "-DGC_DEBUG", "-lgc")
        self.assertEqual(self.run_on(LIBRARY, program).stdout, "ept\n")

    def test_variables_of_the_environment(self):
        program = self.compile(CHURN + 'printf("%d %d", GC_get_gc_no() > 0, !GC_malloc(50 << 20));')
        for variables, expected in [({}, "1 0"), ({"GC_DONT_GC": "1"}, "0 0"),
                                    ({"GC_INITIAL_HEAP_SIZE": "1G"}, "0 0"),
                                    ({"GC_MAXIMUM_HEAP_SIZE": "40m"}, "1 1")]:
            self.assertEqual(self.run_on(LIBRARY, program, **variables).stdout, expected, variables)
        self.assertIn("cycle 1", self.run_on(LIBRARY, program, GC_PRINT_STATS="1").stderr)
        self.assertIn("GC_MAXIMUM_HEAP_SIZE is ignored",
                      self.run_on(LIBRARY, program, GC_MAXIMUM_HEAP_SIZE="40 MB").stderr)

    def test_the_heaps_limit_starts_no_collection_while_they_are_only_explicit(self):
        program = self.compile("GC_set_disable_automatic_collection(1); while (GC_malloc(1000));"
                               'printf("%d", (int)GC_get_gc_no());')
        self.assertEqual(self.run_on(LIBRARY, program, GC_MAXIMUM_HEAP_SIZE="9m").stdout, "0")

    def test_a_link_in_mallocs_memory_still_keeps_a_malloc_block(self):
        program = self.compile("""static void** volatile holder; static void* volatile owner;
            holder = __builtin_malloc(64); owner = GC_malloc(16);
            GC_general_register_disappearing_link(holder, owner);
            *holder = __builtin_malloc(12345);""" + CHURN)
        self.run_on(LIBRARY, program, "leaks=report,output=report.json")
        self.assertEqual(harness.named_report(self.directory / "report.json")["verdict"], "clean")

    def test_descriptors_that_are_in_use_start_few_collections(self):
        program = self.compile("""setrlimit(RLIMIT_NOFILE, &(struct rlimit){1024, 1024});
            while (dup(2) < 767);
            for (int i = 0; i < 6400; ++i) {
              if (i % 16 == 0) i % 32 == 0 ? dup(2) : close(768);
              GC_register_finalizer(GC_malloc(16), getpid, 0, 0, 0);
            }
            printf("%d", (int)GC_get_gc_no());""",
                               "-includeunistd.h", "-includesys/resource.h", "-lgc")
        self.assertLess(int(self.run_on(LIBRARY, program).stdout), 50)

    def test_what_is_not_supported_stops_the_program_by_name(self):
        for call, status in [("GC_set_pages_executable(1)", -signal.SIGABRT),
                             ("GC_set_find_leak(1)", -signal.SIGABRT), ("GC_finalize_all()", 127)]:
            result = self.run_on(LIBRARY, self.compile(call + ";"), status=status)
            self.assertIn(call.partition("(")[0], result.stderr)

    def test_beside_the_plain_library(self):
        program = self.compile(CHURN)
        both = self.run_on(f"{LIBRARY} {harness.LIBRARY}", program,
                           "leaks=report,output=report.json,log=1")
        self.assertIn("cycle 1", both.stderr)
        self.assertGreater(self.report()["reclaimed"]["bytes"], 50_000_000)
        self.assertIn("must be loaded ahead", self.run_on(f"{harness.LIBRARY} {LIBRARY}", program,
                                                          status=-signal.SIGABRT).stderr)
        self.assertEqual(self.run_on(harness.LIBRARY, program, "log=1").stderr, "")

    def test_run_says_when_it_replaces_nothing(self):
        def said(program):
            return self.run_on("", [TIDEMARK, "run", "--libgc", "--log", "--", *program]).stderr

        self.assertTrue(said(self.compile(CHURN)).startswith("tidemark: cycle 1"))
        self.assertIn("a.out has libgc linked in statically",
                      said(self.compile(CHURN, "-l:libgc.a", "-s")))
        self.assertIn("true does not use libgc", said(["true"]))


if __name__ == "__main__":
    unittest.main()
