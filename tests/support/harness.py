"""What the Python suites share: finding built files, running programs and reading reports."""

import json
import os
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

ROOT = Path.cwd()  # Of the runfiles, where Bazel starts a test.
BUILD = ROOT / os.environ.get("BUILD_UNDER_TEST", "")
LIBRARY = str(BUILD / "libtidemark.so")
TIDEMARK = str(BUILD / "tidemark")
PATIENCE = 100  # Seconds. It only turns a hang into a failure.

os.environ.pop("DEBUGINFOD_URLS", None)  # No test may depend on a server.


def environment(preload=LIBRARY, options=""):
    return {"PATH": "/usr/bin:/bin", "LC_ALL": "C", "LD_PRELOAD": preload,
            "TIDEMARK_OPTIONS": options}


def run(command, status=0, **options):
    """Captures the output, and fails the test on any other exit status."""
    if "input" not in options:
        options["stdin"] = subprocess.DEVNULL
    result = subprocess.run(list(map(str, command)), capture_output=True, **options)
    if result.returncode != status:
        raise AssertionError(f"{command} gave {result.returncode}, not {status}:\n"
                             f"{result.stdout[-2000:]}\n{result.stderr[-4000:]}")
    return result


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting for {what}")
        time.sleep(0.01)
    return result


def raw_reports(directory):
    """Those that were written there under the default name."""
    return [json.loads(path.read_text()) for path in directory.glob("tidemark.*.json")]


def raw_stack(report, site):
    """Each frame's module, by its file name, and address."""
    frames = [report["frames"][frame] for piece in site[1] for frame in report["pieces"][piece]]
    return tuple((os.path.basename(report["modules"][module]["path"]), address)
                 for module, address in frames if module >= 0)


def named_report(path):
    return json.loads(run([TIDEMARK, "report", "--format=json", path]).stdout)


class ProgramTest(unittest.TestCase):
    """Each test has a directory of its own, in which its programs run."""

    def setUp(self):
        self.directory = self.new_directory()

    def new_directory(self):
        # Not Bazel's, which is too deep for a socket's path and closed to other users.
        return Path(self.enterContext(tempfile.TemporaryDirectory(dir="/tmp")))

    def run_program(self, command, env=None, directory=None, **options):
        return run(command, env=env, cwd=directory or self.directory, timeout=2 * PATIENCE,
                   **options)

    def start(self, command, env=None, **options):
        """Its input and output are pipes of text. It is killed when the test ends."""
        process = self.enterContext(subprocess.Popen(
            list(map(str, command)), env=env, cwd=self.directory, text=True,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options))
        self.addCleanup(process.kill)
        return process

    def report(self, name="report.json"):
        return json.loads((self.directory / name).read_text())
