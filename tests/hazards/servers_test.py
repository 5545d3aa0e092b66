#!/usr/bin/python3
"""Real servers and language runtimes, under load, with a scan or a cycle every 100 ms."""

import gzip
import http.client
import json
import os
import shutil
import signal
import socket
import time
import unittest
from concurrent.futures import ThreadPoolExecutor

from harness import LIBRARY, PATIENCE, TIDEMARK, raw_stack, wait_until
from support import GLIBC, HERE, LEAKS, PLAIN, SNAPSHOT, TRACKED, HazardTest, is_running

SCANNED = LEAKS._replace(options=LEAKS.options + ",interval=0.1")
SCANS = 4


def payload(number):
    return (b"%d." % number) * (1 + number * 37 % 1000)


class ServerTest(HazardTest):
    def connect(self):
        def attempt():
            connection = socket.socket(socket.AF_UNIX)
            connection.settimeout(PATIENCE)
            if connection.connect_ex(str(self.directory / "socket")) == 0:
                return connection
            return connection.close()
        return self.enterContext(wait_until(attempt, "the server's socket"))

    def progress(self, name="report.json"):
        if not (self.directory / name).exists():
            return 0
        report = self.report(name)
        return len(report["scans"]) + report["cycles"]["young"] + report["cycles"]["full"]

    def load(self, request, clients=1, reports=("report.json",)):
        """Calls request(client, number) until each report has had SCANS more scans or cycles."""
        goals = {name: self.progress(name) + SCANS for name in reports}
        deadline = time.monotonic() + PATIENCE

        def run(client):
            number = 0
            while number < 100 or any(self.progress(name) < goals[name] for name in goals):
                self.assertLess(time.monotonic(), deadline)
                for number in range(number + 1, number + 21):
                    request(client, number)
                time.sleep(0.02)

        with ThreadPoolExecutor(clients) as pool:
            list(pool.map(run, range(clients)))

    def assert_no_false_leak(self, name="report.json", true_leaks=()):
        """A true leak is given as a module on its stack, and its size or None."""
        report = self.report(name)
        self.assert_no_excuses(report)
        for site in report["sites"]:
            modules = [module for module, _ in raw_stack(report, site)]
            hides_pointers, first_seen_bytes = site[3] & 2, site[12]
            # These two outlast a later scan that finds the block again.
            if first_seen_bytes or hides_pointers:
                self.assertTrue(any(module.startswith(part) and size in (None, first_seen_bytes)
                                    for module in modules[:2] for part, size in true_leaks),
                                (site, modules))


class Redis(ServerTest):
    """Debian's is linked to jemalloc, and calls its extended API."""

    @staticmethod
    def ask(stream, *words):
        words = [word if isinstance(word, bytes) else str(word).encode() for word in words]
        stream.write(b"*%d\r\n" % len(words)
                     + b"".join(b"$%d\r\n%s\r\n" % (len(word), word) for word in words))
        stream.flush()
        line = stream.readline().strip()
        return stream.read(int(line[1:]) + 2)[:-2] if line.startswith(b"$") else line

    def serve(self, mode, reports):
        server = self.start(["redis-server", "--port", 0, "--unixsocket", "socket", "--save", "",
                             "--logfile", "log"], mode.environment())
        streams = [self.enterContext(self.connect().makefile("rwb")) for _ in range(2)]

        def request(client, number):
            stream, key = streams[client], f"{client}.{number % 90}"
            self.assertEqual(self.ask(stream, "SET", key, payload(number)), b"+OK")
            self.assertRegex(self.ask(stream, "ZADD", f"set{number % 7}", number, key), b"^:")
            self.assertEqual(self.ask(stream, "GET", key), payload(number))
            if number % 60 == 0:
                self.assertRegex(self.ask(stream, "UNLINK", "set0"), b"^:")

        self.load(request, len(streams), reports)
        self.assertEqual(self.ask(streams[0], "BGSAVE"), b"+Background saving started")
        self.load(request, len(streams), reports)
        wait_until(lambda: b"rdb_bgsave_in_progress:0" in self.ask(streams[0], "INFO"), "BGSAVE")
        info = dict(line.split(b":", 1) for line in self.ask(streams[0], "INFO").splitlines()
                    if b":" in line)
        self.assertEqual(info[b"rdb_last_bgsave_status"], b"ok")
        self.assertAlmostEqual(int(info[b"allocator_allocated"]) / int(info[b"used_memory"]), 1.25,
                               delta=0.75)
        self.assertEqual(self.ask(streams[0], "MEMORY", "PURGE"), b"+OK")
        self.assertIn(b"jemalloc", self.ask(streams[0], "MEMORY", "MALLOC-STATS"))
        self.ask(streams[0], "SHUTDOWN", "NOSAVE")
        self.assertEqual(self.finish(server).stderr, "")
        self.run_program(["redis-check-rdb", "dump.rdb"])

    def test_plain(self):
        self.serve(PLAIN, reports=())

    def test_scanned(self):
        self.serve(SCANNED, reports=["report.json"])
        self.assert_no_false_leak()


class Nginx(ServerTest):
    CONFIGURATION = """
        daemon off; worker_processes 2; pid pid; error_log errors warn;
        events {}
        http {
          access_log off; gzip on; gzip_types *;
          client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
          uwsgi_temp_path temp; scgi_temp_path temp;
          server {
            listen unix:%s/socket;
            location ~ ^/(.*)$ { return 200 "%s $1"; }
          }
        }"""

    def configure(self, greeting):
        (self.directory / "nginx.conf").write_text(self.CONFIGURATION % (self.directory, greeting))

    def worker_reports(self):
        return {path.name for path in self.directory.glob("report.*.json")}

    def serve(self, greeting, earlier_workers):
        def request(_, number):
            connection = http.client.HTTPConnection("localhost")
            with self.connect() as connection.sock:
                path = payload(number).decode().ljust(20, "x")
                connection.request("GET", "/" + path, headers={"Accept-Encoding": "gzip"})
                self.assertEqual(gzip.decompress(connection.getresponse().read()).decode(),
                                 f"{greeting} {path}")

        wait_until(lambda: len(self.worker_reports() - earlier_workers) == 2, "two workers")
        for name in earlier_workers:
            wait_until(lambda: not is_running(name.split(".")[1]), "an old worker to end")
        self.load(request, 2, self.worker_reports() - earlier_workers)

    def test_master_and_workers_across_a_reload(self):
        self.directory.chmod(0o777)  # Workers change user.
        self.configure("first")
        master = self.start(["nginx", "-p", self.directory, "-c", "nginx.conf", "-e", "errors"],
                            SCANNED.environment())
        self.serve("first", set())
        first_workers = self.worker_reports()
        self.configure("second")
        master.send_signal(signal.SIGHUP)
        self.serve("second", first_workers)
        master.send_signal(signal.SIGQUIT)
        self.assertEqual(self.finish(master).stderr, "")
        self.assertEqual((self.directory / "errors").read_text(), "")
        # valgrind finds it too: a context for compiling patterns is lost with each configuration.
        for name in ["report.json", *self.worker_reports()]:
            self.assert_no_false_leak(name, [("libpcre2", 72)])

    def test_workers_that_cannot_write_are_judged_under_tidemark_run(self):
        self.need_other_user()
        self.configure("first")
        (self.directory / "reports").mkdir(0o700)
        self.directory.chmod(0o777)
        run = self.start([TIDEMARK, "run", "--leaks=report", "--output=reports/%p.json", "nginx",
                          "-p", self.directory, "-c", "nginx.conf", "-e", "errors"],
                         GLIBC.environment())
        connection = http.client.HTTPConnection("localhost")
        with self.connect() as connection.sock:
            connection.request("GET", "/x")
            self.assertEqual(connection.getresponse().read(), b"first x")
        run.send_signal(signal.SIGQUIT)
        self.assertNotIn("Not checked", self.finish(run).stderr)
        paths = list((self.directory / "reports").iterdir())
        shown = json.loads(self.run_program([TIDEMARK, "report", "--format=json", *paths]).stdout)
        self.assertEqual([process["exited"] for process in shown["processes"]], [True] * 3)
        # The master lost it before it forked.
        self.assertEqual(shown["leaked"], {"blocks": 1, "bytes": 72})


class Memcached(ServerTest):
    def test_threads(self):
        user = ["-u", "root"] if os.geteuid() == 0 else []
        server = self.start(["memcached", "-s", self.directory / "socket", "-t", 4, *user],
                            SCANNED.environment())
        streams = [self.enterContext(self.connect().makefile("rwb")) for _ in range(4)]

        def request(client, number):
            stream, key, value = streams[client], b"%d.%d" % (client, number % 90), payload(number)
            stream.write(b"set %s 0 0 %d\r\n%s\r\nget %s\r\n" % (key, len(value), value, key))
            stream.flush()
            expected = b"STORED\r\nVALUE %s 0 %d\r\n%s\r\nEND\r\n" % (key, len(value), value)
            self.assertEqual(stream.read(len(expected)), expected)

        self.load(request, len(streams))
        server.terminate()
        self.assertEqual(self.finish(server).stderr, "")
        # valgrind finds it too: a block of main's is lost when main returns.
        self.assert_no_false_leak(true_leaks=[("memcached", 40)])


class EmbedsRuntime(ServerTest):
    GUEST = HERE / "libcollecting_preload.so"
    MODES = (SCANNED, TRACKED.preloading(LIBRARY, GUEST), SNAPSHOT.preloading(LIBRARY, GUEST))

    def build(self, source, *command):
        shutil.copy(HERE / "runtimes" / source, self.directory)
        self.run_program([*command, source], {"PATH": os.environ["PATH"], "HOME": self.directory})
        return self.directory

    def echo(self, *command, true_leaks=(), leaks_at_exit=False):
        for mode in self.MODES:
            with self.case(mode):
                program = self.start(command, mode.environment())

                def request(_, number):
                    print(payload(number).decode(), file=program.stdin, flush=True)
                    self.assertEqual(program.stdout.readline().strip(), payload(number).decode())

                self.load(request)
                self.assert_no_false_leak(true_leaks=true_leaks)
                self.assertEqual(self.finish(program).stderr, "")
                if not leaks_at_exit:
                    self.assert_no_false_leak(true_leaks=true_leaks)

    def test_jvm(self):
        classes = self.build("Echo.java", "javac", "-J-XX:TieredStopAtLevel=1")
        # valgrind finds the launcher's too. Compiler::init_c1_runtime drops its Arena, and at
        # exit WatcherThread ends without deleting itself.
        self.echo("java", "-Xmx32m", "-XX:+UseG1GC", "-XX:-UsePerfData", "-cp", classes, "Echo",
                  true_leaks=[("libjli", None), ("libjvm", 48)], leaks_at_exit=True)

    def test_v8(self):
        self.echo("node", "--expose-gc", HERE / "runtimes/echo.js")

    def test_go(self):
        self.echo(self.build("echo.go", "go", "build") / "echo")


if __name__ == "__main__":
    unittest.main()
