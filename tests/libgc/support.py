"""Runs a program on libgc, and on Tidemark in its place."""

import re

from harness import BUILD, ROOT, ProgramTest, environment

HERE = ROOT / "tests/libgc"
LIBRARY = str(BUILD / "libtidemark-gc.so")
WAYS = {"auto": "tracked", "snapshot": "snapshot", "stopped": "stopped"}


class LibgcTest(ProgramTest):
    def run_on(self, library, command, options="", status=0, **variables):
        env = environment(library, options) | {"HOME": str(self.directory)} | variables
        return self.run_program(command, env, text=True, status=status)

    def check_in_every_way(self, command, **variables):
        """The output must be libgc's, after at least 20 cycles that the verifier has checked."""
        expected = self.run_on("", command, **variables).stdout
        for option, way in WAYS.items():
            with self.subTest(option):
                result = self.run_on(LIBRARY, command, f"marking={option},verify=1,log=1",
                                     **variables)
                self.assertEqual(result.stdout, expected)
                ways = re.findall(r"^tidemark: cycle .*: \w+, (\w+), ", result.stderr, re.M)
                self.assertGreaterEqual(len(ways), 20)
                # A machine may not allow tracking.
                self.assertIn(way if option != "auto" or way in ways else "snapshot", ways)
        return expected
