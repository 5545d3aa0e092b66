"""Runs scenarios and other programs on the library, in each of its modes."""

import contextlib
import json
import os
import signal
import subprocess
import tempfile
import time
import unittest
from pathlib import Path
from typing import NamedTuple

HERE = Path("tests/hazards").absolute()  # In the runfiles, where Bazel starts a test.
LIBRARY = str(Path("libtidemark.so").absolute())
SCENARIOS = str(HERE / "scenarios")
JEMALLOC = "libjemalloc.so.2"
OTHER_USER = 64123  # Needs no account.
SKIPPED = 77
PATIENCE = 100  # Seconds. It only turns a hang into a failure.


class Mode(NamedTuple):
    name: str
    options: str = ""
    region: bool = False
    preload: str = LIBRARY

    def environment(self, *more_options):
        variables = {"PATH": os.environ["PATH"] + ":/usr/sbin", "LD_PRELOAD": self.preload,
                     "TIDEMARK_OPTIONS": ",".join([self.options, *more_options])}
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


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting for {what}")
        time.sleep(0.01)
    return result


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] not in "ZX"
    except OSError:
        return False


class HazardTest(unittest.TestCase):
    """Each test, and each mode within it, has a directory of its own in which programs run."""

    def setUp(self):
        self.new_directory()

    def new_directory(self):
        # Not Bazel's, which is too deep for a socket's path and closed to other users.
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory(dir="/tmp")))
        if os.geteuid() == 0:
            os.chown(self.directory, OTHER_USER, 0)
            self.directory.chmod(0o770)

    def need_other_user(self):
        if os.geteuid() != 0:
            self.skipTest("needs root, to act as a second user")

    def start(self, command, environment, **options):
        """Whatever is left of the process's group is killed when the test ends."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = self.enterContext(subprocess.Popen(
            list(map(str, command)), cwd=self.directory, env=environment, text=True,
            start_new_session=True, **{**pipes, **options}))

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
            self.new_directory()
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

    def report(self, name="report.json"):
        return json.loads((self.directory / name).read_text())

    def assert_no_excuses(self, report):
        self.assertEqual([note for note in report["notes"]
                          if not any(part in note for part in HARMLESS_NOTES)], [])

    def assert_noted(self, part, name="report.json"):
        self.assertIn(part, "\n".join(self.report(name)["notes"]))
