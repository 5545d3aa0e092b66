#!/usr/bin/python3
"""Real programs that have grown big, and what a scan says of them."""

import collections
import os
import shutil
import subprocess
import unittest
from pathlib import Path

from harness import LIBRARY, TIDEMARK, ProgramTest, environment, named_report, wait_until

MIB = 1 << 20
SCANNED = environment(options="leaks=report")
POSTGRES = Path("/usr/lib/postgresql/15/bin")
# PostgreSQL refuses to run as root.
AS_USER = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"] * (os.geteuid() == 0)


def resident_bytes(pid):
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith("Rss:"))


def bytes_under(entries, function, key="bytes"):
    return sum(entry[key] for entry in entries
               if any(frame["function"] == function for frame in entry["frames"]))


class ExplainingTest(ProgramTest):
    def scan(self, pid):
        self.run_program([TIDEMARK, "scan", pid, "--output=scan.json"], {})

    def explain(self, pid):
        """Also checks that the parts add up to what the kernel says of the idle process."""
        self.scan(pid)
        before = resident_bytes(pid)
        self.scan(pid)
        sizes = before, resident_bytes(pid)
        report = named_report(self.directory / "scan.json")
        parts = sum(report["memory"]["parts"].values())
        self.assertEqual(parts, report["memory"]["resident_bytes"])
        self.assertTrue(0.97 * min(sizes) <= parts <= 1.03 * max(sizes), (report["memory"], sizes))
        return report

    def first_screen(self):
        text = self.run_program([TIDEMARK, "report", "scan.json"], {}, text=True).stdout
        return "\n".join(text.splitlines()[:40])

    def ask(self, process, line=""):
        print(line, file=process.stdin, flush=True)
        return process.stdout.readline().strip()

    def test_redis_is_its_keys_which_the_server_holds(self):
        server = self.start(["redis-server", "--port", 0, "--unixsocket", "socket", "--save", "",
                             "--logfile", "log"], SCANNED)
        wait_until((self.directory / "socket").exists, "the socket")
        fill = "for i = 1, 100000 do redis.call('set', 'key' .. i, string.rep('v', 1000)) end"
        self.run_program(["redis-cli", "-s", "socket", "eval", fill, 0])
        report = self.explain(server.pid)
        self.assertGreater(report["live"]["sites"][0]["bytes"], 100_000 * 1000)
        self.assertGreater(report["memory"]["parts"]["live"], 0.7 * resident_bytes(server.pid))
        self.assertGreater(report["holders"][0]["bytes"], 100_000 * 1000)
        # The client that runs scripts points to the database too.
        self.assertRegex(report["holders"][0]["root"]["name"], r"^server\b")
        self.assertRegex(self.first_screen(), r"(?s)createRawStringObject|createStringObject")

    def test_postgres_is_its_prepared_statements(self):
        if AS_USER:
            shutil.chown(self.directory, "nobody")
        library = shutil.copy(LIBRARY, self.directory)
        self.run_program([*AS_USER, POSTGRES / "initdb", "--no-sync", "--auth=trust", "data"])
        server = self.start([*AS_USER, "env", f"LD_PRELOAD={library}", POSTGRES / "postgres",
                             "-D", "data", "-k", self.directory, "-c", "listen_addresses="],
                            {**SCANNED, "LD_PRELOAD": ""}, stderr=subprocess.DEVNULL)
        self.addCleanup(server.wait)
        self.addCleanup(self.run_program, [*AS_USER, POSTGRES / "pg_ctl", "-D", "data", "stop",
                                           "--mode=immediate"])
        status = self.directory / "data/postmaster.pid"
        wait_until(lambda: status.exists() and "ready" in status.read_text(), "the server")
        client = self.start([*AS_USER, POSTGRES / "psql", "-qAt", "-h", self.directory, "postgres"])
        for batch in range(3):
            statements = "".join(f"prepare s{batch}_{i} as select * from pg_class where oid = {i};"
                                 for i in range(500))
            backend = self.ask(client, statements + "select pg_backend_pid();")
            self.scan(backend)
        report = self.explain(backend)
        prepared = bytes_under(report["live"]["sites"], "PrepareQuery")
        self.assertGreater(prepared, 0.8 * report["live"]["bytes"])
        self.assertGreater(bytes_under(report["growing"], "PrepareQuery"), 0.8 * prepared)
        self.assertRegex(self.first_screen(), r"CompleteCachedPlan|CreateCachedPlan|PrepareQuery")

    def test_pythons_growing_cache_is_seen_in_malloc_and_in_its_arenas(self):
        script = """if True:
            import sys
            cache = {}
            for line in sys.stdin:
                for _ in range(20000):
                    cache[len(cache)] = (bytes(1000), "x" * 200 + str(len(cache)))
                print(flush=True)"""
        python = self.start(["python3", "-c", script], {**SCANNED, "PYTHONHASHSEED": "0"})
        for _ in range(4):
            self.ask(python)
            self.scan(python.pid)
        report = self.explain(python.pid)
        self.assertEqual(report["live"]["sites"][0]["blocks"], 80_000)
        self.assertEqual(report["growing"][0]["blocks"], 80_000)
        in_arenas = sum(mapping["resident_bytes"] for mapping in report["mappings"])
        self.assertGreater(in_arenas, 80_000 * 250)
        # Any allocation may be the one that maps an arena, and a site with only one is not growing.
        growing = [site["bytes"] for site in report["growing"] if site["root"]["kind"] == "none"]
        self.assertGreater(sum(growing), in_arenas / 2)

    def test_nodes_own_heap_is_in_its_mappings(self):
        script = """const kept = Array.from({length: 1e6}, (_, i) => ({i, text: 'x' + i}));
                    const buffer = Buffer.alloc(50 << 20, 1);
                    process.stdin.on('data', () => console.log(kept.length + buffer.length));"""
        node = self.start(["node", "--single-threaded", "--no-memory-reducer", "-e", script],
                          SCANNED)
        self.ask(node)
        report = self.explain(node.pid)
        self.assertEqual(report["live"]["sites"][0]["bytes"], 50 * MIB)
        self.assertGreater(sum(each["resident_bytes"] for each in report["mappings"]), 50 * MIB)

    def test_live_bytes_agree_with_heaptrack(self):
        # It ends without closing its state, so all that it has allocated stays live.
        command = ["lua5.4", "-e", """
            kept = {}
            for i = 1, 20000 do kept[i] = {("x"):rep(i % 300) .. i, function() return i end} end
            collectgarbage() os.exit(0)"""]
        self.run_program(["heaptrack", "-o", "trace", *command])
        [trace] = self.directory.glob("trace.*")
        self.run_program(["heaptrack_print", trace, "--flamegraph-cost-type=leaked",
                          "-F", "folded"])
        self.run_program(command, environment(options="leaks=report,frames=64,output=report.json"))
        report = named_report(self.directory / "report.json")

        theirs = collections.Counter(int(line.split()[-1]) for line in
                                     (self.directory / "folded").read_text().splitlines())
        ours = collections.Counter(site["bytes"] for site in report["live"]["sites"])
        # Each tool allocates a little for itself, in sites of under 100 KB.
        large = [{size: count for size, count in sizes.items() if size > 100_000}
                 for sizes in (ours, theirs)]
        self.assertGreater(len(large[0]), 4)
        self.assertEqual(*large)


if __name__ == "__main__":
    unittest.main()
