#!/usr/bin/python3
"""What another user, or a confused client, can do to a process that runs on the library."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import unittest
from pathlib import Path

from harness import LIBRARY, PATIENCE
from support import LEAKS, OTHER_USER, SCENARIOS, HazardTest


@contextlib.contextmanager
def as_other_user():
    os.seteuid(OTHER_USER)
    try:
        yield
    finally:
        os.seteuid(0)


class Setuid(HazardTest):
    def test_options_are_ignored(self):
        self.need_other_user()
        if (os.statvfs(self.directory).f_flag & os.ST_NOSUID
                or "NoNewPrivs:\t1" in Path("/proc/self/status").read_text()):
            self.skipTest("needs setuid bits to count")
        # Such a program takes no preload, so this one is linked to a copy that its owner can read.
        library = shutil.copy(LIBRARY, self.directory / "libtidemark.so.0")
        program = self.directory / "program"
        subprocess.run(["gcc", "-o", program, "-Wl,--no-as-needed", f"-Wl,-rpath,{self.directory}",
                        library, "-xc", "-"], input=b"int main(void) { return 0; }", check=True)
        variables = {"TIDEMARK_OPTIONS": "leaks=report,output=report.json,nonsense=1"}
        self.assertIn("unknown option", self.finish(self.start([program], variables)).stderr)
        (self.directory / "report.json").unlink()

        os.chown(program, OTHER_USER, 0)
        program.chmod(0o4750)
        self.assertEqual(self.finish(self.start([program], variables)).stderr, "")
        self.assertEqual(list(self.directory.glob("*.json")), [])


class ControlSocket(HazardTest):
    def start_host(self):
        self.host = self.start([SCENARIOS, "LeakAndWait"], LEAKS.environment())

    def await_host(self, squatters=()):
        self.assertEqual(self.host.stdout.readline(), "ready\n")
        names = {line.split()[-1] for line in Path("/proc/net/unix").read_text().splitlines()}
        (name,) = {name for name in names if name.startswith(f"@tidemark.{self.host.pid}.")
                   } - set(squatters)
        self.address = "\0" + name[1:]

    def connect(self):
        connection = self.enterContext(socket.socket(socket.AF_UNIX))
        connection.settimeout(PATIENCE)
        connection.connect(self.address)
        return connection

    def ask(self, request, connection=None):
        connection = connection or self.connect()
        reply = b""
        # The host may answer and hang up before it has read everything.
        with contextlib.suppress(ConnectionError):
            connection.sendall(request)
            connection.shutdown(socket.SHUT_WR)
        with contextlib.suppress(ConnectionResetError):
            while part := connection.recv(1 << 16):
                reply += part
        return reply

    def assert_unharmed(self):
        self.assertGreater(json.loads(self.ask(b"scan\n"))["leaked"]["blocks"], 0)
        self.assertEqual(self.finish(self.host).stderr, "")

    def test_malformed_requests_get_an_error_line(self):
        self.start_host()
        self.await_host()
        for request in (b"", b"\n", b"sca", b"scan", b"SCAN\n", b"scan\r\n", b"scan now\n",
                        b" scan\n", b"\0" * 5, b"%n%s%n", bytes(range(256)), b"x" * (4 << 20)):
            with self.subTest(request=request[:20]):
                self.assertRegex(self.ask(request), rb"\Aerror: [ -~]+\n\Z")
        self.assert_unharmed()

    def test_clients_that_hang_up_or_stay_silent_do_no_harm(self):
        self.start_host()
        self.await_host()
        for request in (b"", b"sc", b"scan\n"):
            with self.connect() as connection:
                connection.sendall(request)
        silent = self.connect()
        self.assert_unharmed()
        self.assertRegex(silent.recv(1000), b"^error: ")

    def test_another_user_is_refused(self):
        self.need_other_user()
        self.start_host()
        self.await_host()
        with as_other_user():
            connection = self.connect()
        self.assertRegex(self.ask(b"scan\n", connection), rb"\Aerror: only the process's own user")
        self.assert_unharmed()

    def test_another_user_cannot_squat_on_the_name(self):
        self.need_other_user()
        self.start_host()
        self.await_host()
        known_suffix = self.address.rpartition(".")[2]
        self.assert_unharmed()
        # The shell waits, so that the names are taken before the library starts in that pid.
        self.host = self.start(["sh", "-c", 'read _ && exec env "$@"', "sh",
                                f"LD_PRELOAD={LIBRARY}", SCENARIOS, "LeakAndWait"],
                               LEAKS.preloading().environment())
        names = [f"@tidemark.{self.host.pid}.{suffix}" for suffix in (known_suffix, "0" * 16, "")]
        with as_other_user():
            for name in names:
                squatter = self.enterContext(socket.socket(socket.AF_UNIX))
                squatter.bind("\0" + name[1:])
                squatter.listen()
        print(file=self.host.stdin, flush=True)
        self.await_host(squatters=names)
        self.assert_unharmed()


class PlantedLinks(HazardTest):
    def plant(self, link):
        """Returns the file that the link leads to."""
        victim = self.directory / "victim"
        with as_other_user() if os.geteuid() == 0 else contextlib.nullcontext():
            victim.write_text("untouched")
            link(victim, self.directory / "report.json")
        return victim

    def assert_own_report(self):
        self.run_scenario(LEAKS, "JustCollect")
        status = (self.directory / "report.json").lstat()
        self.assertEqual((status.st_mode, status.st_uid), (0o100600, os.geteuid()))
        self.assertTrue(self.report()["process"]["exited"])

    def test_a_link_is_replaced_and_not_followed(self):
        for link in (os.symlink, os.link):
            with self.case(LEAKS, link.__name__):
                victim = self.plant(link)
                self.assert_own_report()
                self.assertEqual(victim.read_text(), "untouched")

    def test_a_dangling_link_creates_nothing(self):
        victim = self.plant(os.symlink)
        victim.unlink()
        self.assert_own_report()
        self.assertFalse(victim.exists())

    def test_a_pipe_gets_nothing(self):
        self.plant(lambda _, path: os.mkfifo(path))
        self.assertIn("cannot write", self.run_scenario(LEAKS, "JustCollect").stderr)


if __name__ == "__main__":
    unittest.main()
