#!/usr/bin/python3
"""tidemark scan, against a mock of the library's listener."""

import json
import os
import shutil
import signal
import socket
import sys
import unittest

from support import FIXTURE, HERE, CommandTest, Sample, format_2, site

LISTENER = """
import os, socket, sys
server = socket.socket(socket.AF_UNIX)
server.bind(f"\\0tidemark.{os.getpid()}.{'f' * 16}")
server.listen()
print(flush=True)
while True:
    with server.accept()[0] as client:
        if client.recv(100) == b"scan\\n":
            client.sendall(open(sys.argv[1], "rb").read())
"""

# Starts a child that takes no requests, and under it a listener.
FAMILY = """
import subprocess, sys
middle = "import subprocess, sys; subprocess.run(sys.argv[1:])"
child = subprocess.Popen([sys.executable, "-c", middle, "setpriv", "--pdeathsig=KILL",
                          sys.executable, "-c", *sys.argv[2:]], stdout=subprocess.PIPE)
child.stdout.readline()
open("child", "w").write(str(child.pid))
exec(sys.argv[2])
"""


class ScanTest(CommandTest):
    def start_python(self, program, *arguments, prefix=(), **options):
        process = self.start([*prefix, sys.executable, "-c", program, *arguments], **options)
        if not process.stdout.readline() and prefix:
            self.skipTest(f"{prefix[0]} is not allowed here")
        return process.pid

    def idle(self, **options):
        return self.start_python("print(flush=True); input()", **options)

    def listener(self, reply=FIXTURE.read_text(), **options):
        return self.start_python(LISTENER, self.write(reply, "reply"), **options)

    def impostor(self, pid):
        server = self.enterContext(socket.socket(socket.AF_UNIX))
        server.bind(f"\0tidemark.{pid}.{'0' * 16}")
        server.listen()
        return server

    def test_prints_the_report(self):
        pid = self.listener(Sample().report(7001, 7002))
        self.assertIn("#1  shop::CopyName", self.tidemark("scan", pid).stdout)
        self.write("leak:CopyName", "s")
        shown = json.loads(self.tidemark("scan", pid, "--format=json", "--suppressions=s").stdout)
        self.assertEqual([each["bytes"] for each in shown["sites"]], [7001])

    def test_the_pid_of_run_stands_for_its_program(self):
        pid = self.listener(prefix=[self.command, "run", "--output=r.json", "--"])
        self.assertIn("Leaked: 4.0 KiB", self.tidemark("scan", pid).stdout)

    def test_error_exitcode(self):
        self.tidemark("scan", self.listener(), "--error-exitcode=9", status=9)
        self.tidemark("scan", self.listener(format_2()), "--error-exitcode=9")

    def test_a_whole_tree(self):
        replies = self.write_all(format_2([site(1, size=pid)], {"pid": pid}) for pid in (100, 20))
        pid = self.start_python(FAMILY, replies[0], LISTENER, replies[1])
        child = int((self.directory / "child").read_text())
        self.addCleanup(os.kill, child, signal.SIGKILL)
        result = self.tidemark("scan", "--tree", pid, "--format=json", "--output=saved.json")
        shown = json.loads(result.stdout)
        self.assertEqual(shown["leaked"]["bytes"], 120)
        [unchecked] = shown["unchecked"]
        self.assertEqual(unchecked["pid"], child)
        self.assertIn("does not run on Tidemark", unchecked["reason"])
        self.assertIn(f"(pid {child}): process {child} does not run", result.stderr)

        files = [each["report"] for each in shown["processes"]]
        self.assertEqual(files[:2], ["saved.json", f"saved.{child}.json"])
        self.assertEqual(self.tidemark("report", "--format=json", *files).stdout, result.stdout)
        result = self.tidemark("scan", "--tree", pid, "--skip=python*")
        self.assertNotIn("Not checked", result.stdout)

    def test_saves_the_file_and_names_it_for_the_shell(self):
        saved = self.directory / "caf\udce9's.json"
        result = self.tidemark("scan", self.listener(), f"--output={saved.name}")
        self.assertEqual(saved.read_text(), FIXTURE.read_text())
        self.assertEqual(saved.lstat().st_mode, 0o100600)
        self.assertIn("Leaked: 4.0 KiB", result.stderr)
        self.assertIn(r"tidemark report $'caf\xe9\'s.json'", result.stderr)

    def test_a_link_is_neither_followed_nor_replaced(self):
        link = self.directory / "link"
        link.symlink_to(self.write("precious", "other"))
        for output in "link", "-":
            self.assert_refused(["scan", os.getpid(), f"--output={output}"], "not a regular file")
        self.assertTrue(link.is_symlink() and link.read_text() == "precious")

    def test_bad_replies_leave_the_last_file(self):
        self.write("last", "saved.json")
        for reply, cause in [("error: leaks are off\n", ": leaks are off\n"), ("{", "cut short"),
                             ("", "without a reply")]:
            self.assert_refused(["scan", self.listener(reply), "--output=saved.json"], cause)
        self.assertEqual((self.directory / "saved.json").read_text(), "last")

    def test_an_impostor_hears_nothing(self):
        pid = self.listener()
        impostor = self.impostor(pid)
        self.assertIn("Leaked: 4.0 KiB", self.tidemark("scan", pid).stdout)
        with impostor.accept()[0] as connection:
            self.assertEqual(connection.recv(100), b"")

    def test_says_how_to_start_the_process(self):
        pid = self.idle()
        self.impostor(pid)
        self.assert_refused(["scan", pid], "does not run on Tidemark", "run --leaks=report")
        pid = self.idle(env={"LD_PRELOAD": str(HERE / "libtidemark.so")})
        self.assert_refused(["scan", pid], "leaks=off", "run --leaks=report")

    def test_processes_that_cannot_answer(self):
        self.assert_refused(["scan", 2**31 - 1], "does not exist")
        self.assert_refused(["scan", "server"], "expected one process id", status=2)
        os.mkfifo(self.directory / "never")
        pid = self.start_python(LISTENER, "never")
        self.assert_refused(["scan", pid, "--timeout=1"], "did not answer in 1 s")
        os.kill(pid, signal.SIGSTOP)
        os.waitpid(pid, os.WUNTRACED)
        self.assert_refused(["scan", pid], f"kill -CONT {pid}")

    def test_progress_on_a_terminal(self):
        self.assertRegex(self.on_terminal("scan", str(self.listener())),
                         r"Scanning process \d+\.\.\.\r\x1b\[K")

    @unittest.skipUnless(os.geteuid() == 0, "only root can become another user")
    def test_another_user(self):
        self.directory.chmod(0o755)
        self.command = shutil.copy(self.command, self.directory)
        self.assert_refused(["scan", self.listener()], "another user", "sudo", user=65534)

    def test_another_network_namespace(self):
        pid = self.listener(prefix=["unshare", "--map-root-user", "--net"])
        self.assert_refused(["scan", pid], f"nsenter --net --target {pid}")

    def test_another_pid_namespace(self):
        parent = self.listener(prefix=["unshare", "--map-root-user", "--pid", "--kill-child"])
        with open(f"/proc/{parent}/task/{parent}/children") as children:
            self.assertIn("Leaked: 4.0 KiB", self.tidemark("scan", int(children.read())).stdout)


if __name__ == "__main__":
    unittest.main()
