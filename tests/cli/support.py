"""Runs the command, and makes report files for it."""

import copy
import json
import os
import pty
import re
import subprocess
from pathlib import Path

from harness import ROOT, TIDEMARK, ProgramTest

HERE = ROOT / "tests/cli"
FIXTURE = HERE / "format_1.json"
FIXTURE_2 = HERE / "format_2.json"
MIB = 1 << 20
ALLOCATORS = {7003: 7, 7004: 8}  # In a profile, these sites stand for mmap and a new thread.


def tally(blocks=0, size=0):
    return {"blocks": blocks, "bytes": size}


def site(number, frames=(), size=100, blocks=1, **keys):
    return {"id": number, "frames": list(frames), "leaked": tally(blocks, size),
            "reclaimed": tally(), "first_seen_ms": 1000, "last_seen_ms": 1000,
            "first_seen_bytes": size, "hides_pointers": False, **keys}


def page(number, **keys):
    return {"address": hex(0x7000_0000_0000 + (number << 21)), "type": "small", "size": 1 << 21,
            "region": None, "live_bytes": 1 << 20, "leaked_bytes": 0, "reclaimed_bytes": 0,
            "released": False, "sites": [], **keys}


def module(path):
    if not os.path.exists(path):
        return {"path": str(path), "build_id": "", "size": 0, "mtime": 0}
    notes = subprocess.run(["readelf", "-n", path], capture_output=True, text=True).stdout
    build_id = re.search(r"Build ID: (\w+)", notes)
    return {"path": str(path), "build_id": build_id[1] if build_id else "",
            "size": os.stat(path).st_size, "mtime": int(os.stat(path).st_mtime)}


def report(sites=(), **keys):
    """The fixture, with these sites and keys in place of its findings."""
    totals = {kind: tally(sum(each[kind]["blocks"] for each in sites),
                          sum(each[kind]["bytes"] for each in sites))
              for kind in ("leaked", "reclaimed")}
    totals["reclaimed"]["pages"] = 0
    return {**json.loads(FIXTURE.read_text()), **totals, "sites": list(sites), "structures": [],
            "growing": [], "pages": [], "notes": [], **copy.deepcopy(keys)}


def format_2(sites=(), process=None, **keys):
    """Like report(). A site may also have allocator, cut, inherited and times_grown."""
    contents = report(sites, **{"tidemark_report": 2, **keys})
    contents["process"].update({"interval_ms": 4000, **(process or {})})
    frames, pieces = {}, {}

    def row(each):
        stack = [frames.setdefault(tuple(frame), len(frames)) for frame in each["frames"]]
        amounts = [each["leaked"], each["reclaimed"], each.get("inherited", tally())]
        return [each["id"],
                [pieces.setdefault(tuple(stack[at:at + 8]), len(pieces))
                 for at in range(0, len(stack), 8)],
                each.get("allocator", 1), each.get("cut", 0) + 2 * each["hides_pointers"],
                *(amount[unit] for amount in amounts for unit in ("blocks", "bytes")),
                each["first_seen_ms"], each["last_seen_ms"], each["first_seen_bytes"],
                each.get("times_grown", 1)]

    contents["sites"] = [row(each) for each in sites]
    for each in contents["pages"]:
        del each["sites"]
    return {**contents, "frames": list(frames), "pieces": list(pieces),
            "max_frames": keys.get("max_frames", 30)}


def stack(*addresses):
    """Frames in the fixture's executable, which is absent, so they are named as "server+0x1"."""
    return [[0, hex(address)] for address in addresses]


def structure(head, heads, *members, **keys):
    """Each member is a site's id and a tally."""
    return {"site": head, "heads": heads, "cycle": False,
            "members": [{"site": number, **amount} for number, amount in members], **keys}


def split(**parts):
    return {"at_ms": 12000, "high_water_bytes": sum(parts.values()), "parts": parts}


def usage(number, mebibytes, resident=None, blocks=1):
    return [number, blocks, mebibytes * MIB, (mebibytes if resident is None else resident) * MIB]


def held(number, mebibytes, via=-1, managed=False, **keys):
    return usage(number, mebibytes, **keys) + [via, int(managed)]


def holding(root, *sites, last=None):
    return {"root": root, "sites": list(sites), **({"last_root": last} if last else {})}


def peak(*sites):
    blocks, size, resident = (sum(each[column] for each in sites) for column in (1, 2, 3))
    return {"at_ms": 3500, **tally(blocks, size), "resident_bytes": resident, "sites": list(sites)}


def growth(number, mebibytes, **keys):
    return {"site": number, **tally(50, mebibytes * MIB), "bytes_per_second": 10 * MIB, **keys}


class Sample:
    """A build of sample.cc, and the stacks of its allocations by size."""

    PATH = HERE / "sample"

    def __init__(self, program=PATH):
        self.program = Path(program).absolute()
        printed = subprocess.run([self.program], env={"LD_PRELOAD": str(HERE / "libtidemark.so")},
                                 capture_output=True, text=True, check=True).stdout
        rows = [line.split("\t") for line in printed.splitlines()]
        paths = sorted({path for row in rows for path in row[1::2]})
        self.modules = [module(path) for path in paths]
        self.module = paths.index(str(self.program))
        self.stacks = {int(row[0]): [[paths.index(path), address]
                                     for path, address in zip(row[1::2], row[2::2])]
                       for row in rows}

    def site(self, mark, **keys):
        return site(mark, self.stacks[mark], **{"size": mark, **keys})

    def report(self, *sites, **keys):
        """A site may be given as just its size."""
        sites = [self.site(each) if isinstance(each, int) else each for each in sites]
        return report(sites, modules=self.modules, **keys)

    def root(self, variable, offset=0):
        symbols = subprocess.check_output(["nm", "-C", self.program], text=True)
        address = int(re.search(rf"(?m)^(\w+) . shop::{variable}$", symbols)[1], 16) + offset
        return {"kind": "global", "at": [self.module, hex(address)]}

    def profile(self, leaks=(), process=None, **keys):
        """A report of format 2 that lists every site. Only `leaks` have lost anything."""
        sites = [self.site(mark, allocator=ALLOCATORS.get(mark, 1),
                           **({} if mark in leaks else {"size": 0, "blocks": 0}))
                 for mark in range(7001, 7008)]
        return format_2(sites, process, modules=self.modules, **keys)

    def service(self, leaks=(), process=None, **keys):
        """A profile with some of everything."""
        sessions = self.root("state", 16)
        return self.profile(leaks, process, **{
            "memory": split(files=4 * MIB, live=130 * MIB, leaked=7007 * len(leaks), gaps=40 * MIB,
                            mappings=20 * MIB, stacks=6 * MIB),
            "live": [usage(7002, 1024, resident=0), usage(7001, 100, blocks=50), usage(7007, 30)],
            "holders": [holding(sessions, held(7007, 30), held(7001, 100, via=7007, blocks=50)),
                        holding({"kind": "thread", "tid": 77}, held(7002, 1024, resident=0))],
            "peak": peak(usage(7005, 800, blocks=8), usage(7001, 90)),
            "mappings": [usage(7003, 64, resident=20, blocks=2), usage(7004, 80, resident=6)],
            "pinning": [usage(7007, 30, resident=40)],
            "growing": [growth(7001, 100, root=sessions, path=[7007, 7001])],
            "history": {"at_ms": [4000, 8000, 12000],
                        "parts": {"live": [50 * MIB, 90 * MIB, 130 * MIB], "files": [4 * MIB] * 3},
                        "sites": [{"site": 7001, "bytes": [20 * MIB, 60 * MIB, 100 * MIB],
                                   "root": sessions}]},
            **keys})

    @staticmethod
    def line(comment):
        lines = (HERE / "sample.cc").read_text().splitlines()
        return next(n for n, text in enumerate(lines, 1) if text.endswith(f"// {comment}"))


class CommandTest(ProgramTest):
    command = TIDEMARK

    def write(self, contents, name="report.json"):
        if isinstance(contents, dict):
            contents = json.dumps(contents)
        path = self.directory / name
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return name

    def write_all(self, reports):
        return [self.write(each, f"report.{n}.json") for n, each in enumerate(reports)]

    def merged(self, reports, *flags):
        return json.loads(
            self.tidemark("report", "--format=json", *flags, *self.write_all(reports)).stdout)

    def tidemark(self, *arguments, env=None, text=True, **options):
        return self.run_program([self.command, *arguments], {**os.environ, **(env or {})},
                                text=text, **options)

    def text(self, contents, *flags):
        return self.tidemark("report", *flags, self.write(contents)).stdout

    def json(self, contents, *flags):
        return json.loads(self.text(contents, "--format=json", *flags))

    def assert_refused(self, arguments, *expected, status=1, **options):
        result = self.tidemark(*arguments, status=status, **options)
        self.assertEqual(result.stdout, "")
        self.assertEqual(len(result.stderr.splitlines()), 1, result.stderr)
        for part in expected:
            self.assertIn(part, result.stderr)

    def on_terminal(self, *arguments, **env):
        ours, theirs = pty.openpty()
        with subprocess.Popen([self.command, *arguments], cwd=self.directory, stdout=theirs,
                              stderr=theirs, env={"TERM": "xterm", **env}):
            os.close(theirs)
            shown = b""
            try:
                while True:
                    shown += os.read(ours, 4096)
            except OSError:  # The command has closed the terminal.
                os.close(ours)
        return shown.decode()
