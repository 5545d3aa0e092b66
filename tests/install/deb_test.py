#!/usr/bin/python3
"""The Debian package, unpacked outside the checkout."""

import unittest
from pathlib import Path

from harness import ROOT
from installation import Installation, documented

[PACKAGE] = ROOT.glob("tidemark_*.deb")
THIRD_PARTY = Path("docs/install.md").resolve().parents[1] / "third_party"


class DebTest(Installation, unittest.TestCase):
    @classmethod
    def install(cls):
        cls.call("dpkg-deb", "--raw-extract", PACKAGE, "root")
        cls.prefix = cls.home / "root/usr"
        [cls.libdir] = cls.prefix.glob("lib/*-linux-gnu")

    def test_dependencies_include_the_library_that_is_opened_late(self):
        depends = self.call("dpkg-deb", "--field", PACKAGE, "Depends")
        self.assertLessEqual({"libc6", "libdw1", "libunwind8"},
                             {each.split()[0] for each in depends.split(",")})

    def test_checksums(self):
        checked = self.call("md5sum", "--check", "DEBIAN/md5sums", cwd=self.home / "root")
        self.assertIn("usr/bin/tidemark: OK", checked)

    def test_bazel(self):
        workspace = documented("new_local_repository").replace("/path/to/prefix", str(self.prefix))
        for name in "rules_cc", "rules_java":
            workspace += f'local_repository(name = "{name}", path = "{THIRD_PARTY / name}")\n'
        self.check_bazel(workspace, library_under=self.libdir)


if __name__ == "__main__":
    unittest.main()
