"""Runs scenarios and other programs on the library, in each of its modes."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path
from typing import NamedTuple

from harness import LIBRARY, PATIENCE, ROOT, ProgramTest

HERE = ROOT / "tests/hazards"
SCENARIOS = str(HERE / "scenarios")
JEMALLOC = "libjemalloc.so.2"
OTHER_USER = 64123  # Needs no account.
SKIPPED = 77


class Mode(NamedTuple):
    name: str
    options: str = ""
    region: bool = False
    preload: str = LIBRARY

    def environment(self):
        variables = {"PATH": os.environ["PATH"] + ":/usr/sbin", "LD_PRELOAD": self.preload,
                     "TIDEMARK_OPTIONS": self.options}
        return {**variables, "SCENARIO_REGION": "1"} if self.region else variables

    def preloading(self, *libraries):
        return self._replace(preload=" ".join(map(str, libraries)))


GLIBC = Mode("glibc", preload="")
PLAIN = Mode("plain")
TRACKED = Mode("tracked", "marking=auto,verify=1,output=report.json", region=True)
SNAPSHOT = Mode("snapshot", "marking=snapshot,verify=1,output=report.json", region=True)
LEAKS = Mode("leaks", "leaks=report,output=report.json")
UNVERIFIED = Mode("tracked", "marking=auto", region=True)
COLLECTING = (TRACKED, SNAPSHOT, LEAKS)
EVERY_MODE = (PLAIN, *COLLECTING)

# What a loaded machine, or one that cannot track writes, makes a report say.
HARMLESS_NOTES = ("did not stop in time", "kept starting or ending", "without tracking")


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] not in "ZX"
    except OSError:
        return False


class HazardTest(ProgramTest):
    """Each mode within a test has a directory of its own too."""

    def new_directory(self):
        directory = super().new_directory()
        if os.geteuid() == 0:
            os.chown(directory, OTHER_USER, 0)
            directory.chmod(0o770)
        return directory

    def need_other_user(self):
        if os.geteuid() != 0:
            self.skipTest("needs root, to act as a second user")

    def start(self, command, env=None):
        """Whatever is left of the process's group is killed when the test ends."""
        process = super().start(command, env, stderr=subprocess.PIPE, start_new_session=True)

        def kill():
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
        self.addCleanup(kill)
        return process

    def finish(self, process, status=0):
        output, errors = process.communicate(timeout=PATIENCE)
        if process.returncode == SKIPPED:
            self.skipTest(errors)
        self.assertEqual(process.returncode, status, errors)
        return subprocess.CompletedProcess(process.args, status, output, errors)

    def run_scenario(self, mode, name, variant="", status=0, before=()):
        return self.finish(self.start([*before, SCENARIOS, name, variant], mode.environment()),
                           status)

    @contextlib.contextmanager
    def case(self, mode, variant=""):
        with self.subTest(mode=mode.name, variant=variant):
            self.directory = self.new_directory()
            yield

    def check(self, name, modes, *variants, output="", before=()):
        """The scenario must pass in silence, and its report must have nothing to excuse."""
        for mode in modes:
            for variant in variants or [""]:
                with self.case(mode, variant):
                    result = self.run_scenario(mode, name, variant, before=before)
                    self.assertEqual((result.stdout, result.stderr), (output, ""))
                    if "output=" in mode.options:
                        self.assert_no_excuses(self.report())

    def assert_no_excuses(self, report):
        self.assertEqual([note for note in report["notes"]
                          if not any(part in note for part in HARMLESS_NOTES)], [])

    def assert_noted(self, part, name="report.json"):
        self.assertIn(part, "\n".join(self.report(name)["notes"]))
