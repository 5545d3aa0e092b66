#!/usr/bin/python3
"""`tidemark run` as a CI gate on real process trees."""

import unittest

from harness import TIDEMARK, ProgramTest, environment

LEAKS = "#include <stdlib.h>\nint main() { for (int i = 0; i < 9; ++i) malloc(99); }"


class VerdictsTest(ProgramTest):
    def gate(self, *words, status=0):
        return self.run_program([TIDEMARK, "run", "--leaks=report", "--error-exitcode=23", *words],
                                environment(preload=""), status=status, text=True).stderr

    def test_clean_shells_pass_with_no_warning(self):
        for shell in ["sh", "bash"]:
            for script in ["/bin/true",
                           "x=$(echo a | cat); (exit 0); env nice true; absent 2>&-; :"]:
                self.assertRegex(self.gate(shell, "-c", script),
                                 r"^tidemark: Verdict: clean. No leaks.\ntidemark: Details: .*\n$")

    def test_flags_choose_the_programs_of_a_build_that_are_judged(self):
        (self.directory / "good.c").write_text("int main() {}")
        (self.directory / "bad.c").write_text(LEAKS)
        (self.directory / "Makefile").write_text("check: good bad\n\t./good\n\t./bad\n")
        self.assertIn("Verdict: clean", self.gate("--only=good", "make"))
        self.assertRegex(self.gate("--only=good", "--only=bad", "make", status=23), "from main")
        self.gate("--only=absent", "make", status=23)

    def test_a_program_with_a_malloc_of_its_own_is_not_called_clean(self):
        self.run_program(["gcc", "-w", "-xc", "-", "-l:libjemalloc_pic.a", "-lm"],
                         input=LEAKS.encode())
        self.assertIn("its malloc is not Tidemark's", self.gate("./a.out", status=23))

    def test_a_report_that_was_removed_is_missed(self):
        self.assertIn("is gone", self.gate("sh", "-c", "/bin/true; rm tidemark.*.json", status=23))

    def test_a_static_program_in_a_script_is_not_called_clean(self):
        self.run_program(["gcc", "-w", "-static", "-xc", "-"], input=LEAKS.encode())
        self.assertIn("Not checked: ./a.out", self.gate("sh", "-c", "./a.out; :", status=23))


if __name__ == "__main__":
    unittest.main()
