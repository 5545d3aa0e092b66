#!/usr/bin/python3
"""A clone of a local git URL: installed with ./dev, and as a Bazel dependency."""

import os
import unittest
from pathlib import Path

from installation import Installation, documented

CHECKOUT = Path("dev").resolve().parent


class CloneTest(Installation, unittest.TestCase):
    @classmethod
    def install(cls):
        # A repository of its own, so that edits which are not yet committed are tested too.
        origin = cls.home / "origin.git"
        cls.url = origin.as_uri()
        cls.call("git", "init", "--bare", "--initial-branch=main", origin)
        git = ["git", f"--git-dir={origin}", f"--work-tree={CHECKOUT}",
               "-c", "user.name=test", "-c", "user.email=test@localhost"]
        cls.call(*git, "add", ".", cwd=CHECKOUT)
        cls.call(*git, "commit", "--message=Snapshot", cwd=CHECKOUT)

        cls.call("git", "clone", cls.url, "clone")
        if cache := os.environ.get("DISK_CACHE"):  # From ./dev test, which has compiled it all.
            with open(cls.home / "clone/.bazelrc", "a") as settings:
                print(f'build --disk_cache="{cache}"', file=settings)
        cls.call("clone/dev", "install", "--prefix=first place")
        cls.prefix = (cls.home / "first place").rename(cls.home / "moved")
        cls.libdir = cls.prefix / "lib"

    def test_bazel(self):
        workspace = documented("git_repository").replace("file:///path/to/tidemark", self.url)
        self.check_bazel(workspace, library_under=self.home / "bazel")

    def test_bad_arguments_are_refused(self):
        for arguments in ["--prefix="], ["--prefix", "there"], ["there"]:
            self.assertIn("--prefix=DIR", self.call("clone/dev", "install", *arguments, status=2))


if __name__ == "__main__":
    unittest.main()
