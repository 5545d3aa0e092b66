#!/usr/bin/python3
"""The example interpreter, in every way of marking."""

import itertools
import resource
import subprocess
import unittest

from harness import ProgramTest

MIB = 1 << 20
MARKINGS = ("auto", "snapshot", "stopped")


class InterpreterTest(ProgramTest):
    def interpret(self, script, marking="auto", limit_mib=4):
        options = f"marking={marking},verify=1,output={self.directory}/report.json"
        return subprocess.run(
            ["examples/interpreter", script, str(limit_mib)], env={"TIDEMARK_OPTIONS": options},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32)),
            capture_output=True, text=True)

    def interpret_text(self, text, marking="auto"):
        script = self.directory / "script.lisp"
        script.write_text(text)
        return self.interpret(script, marking)

    def check_script(self, name, printed, reclaimed_mib=0, **cleared):
        for marking, limit_mib in itertools.product(MARKINGS, (0, 4)):
            with self.subTest(marking=marking, limit_mib=limit_mib):
                result = self.interpret(f"examples/lisp/{name}.lisp", marking, limit_mib)
                self.assertEqual((result.returncode, result.stderr, result.stdout),
                                 (0, "", printed))
                report = self.report()
                self.assertGreater(report["reclaimed"]["bytes"], reclaimed_mib * MIB)
                for strength, count in cleared.items():
                    self.assertGreater(report["references"][strength]["cleared"], count)
                if marking != "auto":
                    self.assertEqual(report["cycles"]["marking"], marking)

    def test_trees_survive_in_an_old_vector(self):
        self.check_script("trees", f"#({' '.join(['1023'] * 8)})\n", reclaimed_mib=20)

    def test_closures_keep_only_what_they_mention(self):
        self.check_script("closures", "500500\n1001000\n", reclaimed_mib=70)

    def test_unused_symbols_leave_the_table(self):
        self.check_script("symbols", "same\nforgotten\n", weak=99_000)

    def test_finalizers_close_files(self):
        self.check_script("files", "still-open\n", final=450)

    def test_live_values_beyond_the_limit_are_an_error(self):
        for marking in MARKINGS:
            result = self.interpret_text("(define (f x) (f (cons 1 x))) (f ())", marking)
            self.assertEqual((result.returncode, result.stderr), (1, "error: out of memory\n"))

    def test_reachable_files_are_not_closed_to_make_room(self):
        for marking in MARKINGS:
            result = self.interpret_text('(define (f x) (f (cons (open "/dev/null") x))) (f ())',
                                         marking)
            self.assertEqual((result.returncode, result.stderr),
                             (1, "error: cannot open /dev/null: Too many open files\n"))

    def test_the_language(self):
        for expression, printed in {
            "(cons 'a (cons \"b c\" -3))": "(a b c . -3)",
            "(* 6 (- 9 2)) ; a comment\n": "42",
            "(let ((x 1) (x (+ x 1))) ((lambda () x)))": "2",
            "(let ((x 1) (add (lambda (y) (set! x (+ x y))))) (add 2) x)": "3",
            "(if (< 2 1) 'yes)": "()",
        }.items():
            self.assertEqual(self.interpret_text(f"(print {expression})").stdout, printed + "\n")

    def test_bad_programs(self):
        for text, message in {
            "(car 1)": "expected a pair, not an integer",
            "(1)": "expected a function, not an integer",
            "(car)": "expected 1 arguments, not 0",
            "unknown": "unknown is not defined",
            "(vector-ref (make-vector 2) -1)": "index out of range",
            "(make-vector 4611686018427387903)": "out of memory",
            "(+ 4611686018427387903 1)": "integer overflow",
            "(define (f) (+ 1 (f))) (f)": "nested too deeply",
            "(" * 1_000_000: "nested too deeply",
            "(print 1": "the text ends too early",
            ")": "unexpected )",
            '"abc': "a string does not end",
            "x" * 2000: "a token is longer than 1023 bytes",
        }.items():
            result = self.interpret_text(text)
            self.assertEqual((result.returncode, result.stderr), (1, f"error: {message}\n"))


if __name__ == "__main__":
    unittest.main()
