"""Runs programs on the library."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

# In the runfiles, where Bazel starts a test.
LIBRARY = str(Path("libtidemark.so").absolute())
TIDEMARK = str(Path("tidemark").absolute())


def environment(preload=LIBRARY, options="", **variables):
    return {"PATH": "/usr/bin:/bin", "LC_ALL": "C", "LD_PRELOAD": preload,
            "TIDEMARK_OPTIONS": options, **variables}


def named_report(*paths):
    printed = subprocess.run([TIDEMARK, "report", "--format=json", *paths], check=True,
                             stdout=subprocess.PIPE)
    return json.loads(printed.stdout)


class TestCase(unittest.TestCase):
    def setUp(self):
        self.directory = self.new_directory()

    def new_directory(self):
        # Not under Bazel's directory, whose name is too long for a socket.
        directory = tempfile.TemporaryDirectory(dir="/tmp")
        self.addCleanup(directory.cleanup)
        return Path(directory.name)

    def run_program(self, command, env, directory=None):
        done = subprocess.run(command, env=env, cwd=directory or self.directory, timeout=200,
                              capture_output=True, stdin=subprocess.DEVNULL)
        self.assertEqual(done.returncode, 0, done.stderr.decode(errors="replace")[-2000:])
        return done

    def start(self, command, env, **arguments):
        process = subprocess.Popen(command, env=env, cwd=self.directory, **arguments)
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process


def raw_reports(directory):
    return [json.loads(path.read_text()) for path in Path(directory).glob("tidemark.*.json")]


def absolute(path):
    return os.path.abspath(path)
