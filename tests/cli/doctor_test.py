#!/usr/bin/python3
"""tidemark doctor, with what it probes taken away in turn."""

import errno
import os
import re
import shutil
import subprocess
import unittest

from harness import TIDEMARK
from support import HERE, CommandTest


def denying(call, cause):
    return [HERE / "deny", call, str(cause)]


def doctor(*prefix):
    return subprocess.check_output([*prefix, TIDEMARK, "doctor"], text=True)


class DoctorTest(CommandTest):
    def need_tracking(self):
        release = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
        if release < (6, 9) or re.search("tracked +no .*(denies|not available)", doctor()):
            self.skipTest("this machine has no write tracking to take away")

    def test_everything_allowed(self):
        self.need_tracking()
        self.assertIn("Managed cycles use tracked marking. Leak scans use snapshot", doctor())

    def test_in_a_container(self):
        shown = doctor(*denying("userfaultfd", errno.EPERM))
        self.assertRegex(shown, "tracked +no +a security policy denies userfaultfd.*Docker")
        self.assertIn("Managed cycles use snapshot marking. Leak scans use snapshot", shown)
        self.assertIn("share/tidemark/seccomp.json", shown)

    def test_on_an_older_kernel(self):
        self.need_tracking()
        self.assertRegex(doctor(*denying("UFFDIO_API", errno.EINVAL)),
                         "tracked +no +userfaultfd cannot track writes before Linux 6.7")
        self.assertRegex(doctor(*denying("PAGEMAP_SCAN", errno.ENOTTY)),
                         "tracked +no +the PAGEMAP_SCAN ioctl")

    def test_without_snapshots(self):
        shown = doctor(*denying("clone_process", errno.EAGAIN),
                       *denying("userfaultfd", errno.ENOSYS))
        self.assertRegex(shown, "snapshot +no +clone with no exit signal: Resource")
        self.assertIn("Managed cycles use stopped marking. Leak scans use stopped", shown)

    def test_without_proc(self):
        result = subprocess.run(["unshare", "--map-root-user", "--mount", "sh", "-c",
                                 'mount -t tmpfs none /proc && exec "$0" doctor', TIDEMARK],
                                capture_output=True, text=True)
        if result.stderr.startswith(("unshare:", "mount:")):
            self.skipTest("a mount namespace is not allowed here")
        self.assertEqual(result.returncode, 1)
        self.assertEqual(len(re.findall(r"no +/proc/self/task: No such", result.stdout)), 3)

    def test_names_the_library(self):
        self.command = shutil.copy(TIDEMARK, self.directory)
        self.assertIn("cannot find libtidemark.so", self.tidemark("doctor").stdout)
        library = shutil.copy(HERE / "libtidemark.so", self.directory)
        self.assertIn(library, self.tidemark("doctor").stdout)


if __name__ == "__main__":
    unittest.main()
