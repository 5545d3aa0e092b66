#!/usr/bin/python3
"""From addresses to functions, files and lines."""

import http.server
import os
import shutil
import threading
import unittest
from unittest import mock

from support import HERE, CommandTest, Sample

os.environ.pop("DEBUGINFOD_URLS", None)

SAMPLE = Sample()
BUILD_ID = SAMPLE.modules[SAMPLE.module]["build_id"]


class NamesTest(CommandTest):
    def shell(self, command):
        self.run_program(["sh", "-ec", command])

    def build(self, flags, compiler="g++"):
        self.shell(f"{compiler} {flags} {HERE}/sample.cc -o sample")
        return Sample(self.directory / "sample")

    def own_frame(self, sample, mark, *flags):
        frame = self.json(sample.report(mark), *flags)["sites"][0]["own_frame"]
        return frame["function"], frame["line"]

    def notes(self, sample):
        return self.json(sample.report(7001))["notes"]

    def assert_named(self, sample, *flags):
        self.assertEqual(self.own_frame(sample, 7001, *flags),
                         ("shop::AddLabel", Sample.line(7001)))

    def assert_noted(self, reason):
        [note] = self.notes(Sample(self.directory / "sample"))
        self.assertIn("sample has debug information that cannot be read", note)
        self.assertIn(reason, note)

    def serve(self, **files):
        """Starts a debuginfod server with an empty cache, and with the sample's `debuginfo` or
        `executable`. Returns a list that collects which of those the command asks for."""
        asked, prefix = [], f"/buildid/{BUILD_ID}/"
        contents = {prefix + kind: (self.directory / name).read_bytes()
                    for kind, name in files.items()}

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                if self.path.startswith(prefix):
                    asked.append(self.path.removeprefix(prefix))
                self.send_response_only(200 if self.path in contents else 404)
                self.end_headers()
                self.wfile.write(contents.get(self.path, b""))

        server = self.enterContext(http.server.HTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        self.addCleanup(server.shutdown)
        self.enterContext(mock.patch.dict(
            os.environ, DEBUGINFOD_URLS=f"http://127.0.0.1:{server.server_port}",
            DEBUGINFOD_CACHE_PATH=f"{self.new_directory()}/cache", no_proxy="127.0.0.1"))
        return asked

    def split_debug_file(self):
        shutil.copy(Sample.PATH, self.directory)
        self.shell("chmod +w sample; mkdir symbols; objcopy --only-keep-debug sample symbols/kept;"
                   "strip sample")
        return Sample(self.directory / "sample")

    def test_whole_stack_with_inlined_frames(self):
        frames = self.json(SAMPLE.report(7001))["sites"][0]["frames"]
        self.assertEqual([(each["function"], each["line"], each["inlined"]) for each in frames[:3]],
                         [("shop::Obtain", Sample.line("In the wrapper."), False),
                          ("shop::AddLabel", Sample.line(7001), True),
                          ("shop::Cart<>::Fill", Sample.line("Inlined here."), False)])
        self.assertEqual(frames[2]["full_name"], "shop::Cart<long>::Fill(long) const")
        self.assertEqual(frames[3]["function"], "main")
        self.assertEqual(frames[3]["file"], "tests/cli/sample.cc")

    def test_own_frame_is_past_wrappers_and_the_standard_library(self):
        for mark, function in [(7001, "AddLabel"), (7002, "CopyName"), (7003, "GrowList"),
                               (7004, "LoseAfterStrdup")]:
            self.assertEqual(self.own_frame(SAMPLE, mark), (f"shop::{function}", Sample.line(mark)))

    def test_other_ways_of_building(self):
        for flags in ["-g -O0 -no-pie", "-gdwarf-4 -O1 -gz", "-g -O1 -gsplit-dwarf"]:
            with self.subTest(flags):
                sample = self.build(flags)
                self.assert_named(sample)
                self.assertEqual(self.notes(sample), [])

    def test_built_by_clang(self):
        self.assert_named(self.build("-g -O2", "clang++"))

    def test_without_an_address_index(self):
        self.shell(f"objcopy --remove-section=.debug_aranges {Sample.PATH} sample")
        self.assert_named(Sample(self.directory / "sample"))

    def test_symbols_alone_give_functions(self):
        self.shell(f"strip --strip-debug {Sample.PATH} -o sample")
        self.assertEqual(self.own_frame(Sample(self.directory / "sample"), 7002),
                         ("shop::CopyName", 0))

    def test_a_stripped_binary_gives_addresses(self):
        sample = self.split_debug_file()
        self.assertEqual(self.own_frame(sample, 7004), ("", 0))
        self.assertIn("sample+" + sample.stacks[7004][1][1], self.text(sample.report(7004)))

    def test_debug_link(self):
        self.split_debug_file()
        self.shell("mv symbols .debug; objcopy --add-gnu-debuglink=.debug/kept sample")
        self.assert_named(Sample(self.directory / "sample"))

    def test_debug_file_on_another_machine(self):
        sample = self.split_debug_file()
        sample.program.unlink()
        self.assertIn("sample cannot be read", self.text(sample.report(7001)))
        self.assert_named(sample, "--debug-dir=symbols")
        build_id = sample.modules[sample.module]["build_id"]
        os.renames(self.directory / "symbols/kept",
                   self.directory / f"tree/.build-id/{build_id[:2]}/{build_id[2:]}.debug")
        self.assert_named(sample, "--debug-dir=tree")
        self.assert_refused(["report", "--debug-dir=absent", "report.json"], "absent: No such")

    def test_stacks_of_two_builds_match(self):
        first = self.build("-g -Wl,--build-id=0x11")
        base = first.report(7001)
        base["modules"][first.module]["path"] = str(first.program.rename(self.directory / "old"))
        self.write(base, "base")
        second = self.build("-g -Wl,--build-id=0x22")
        self.assertEqual(self.json(second.report(7001), "--base=base")["sites"], [])

    def test_a_changed_binary_is_not_read(self):
        sample = self.build("-g")
        shutil.copy(Sample.PATH, sample.program)
        self.assertEqual(self.own_frame(sample, 7004), ("", 0))
        self.assertIn(f"{sample.program} has changed", self.text(sample.report(7004)))

    def test_without_a_build_id_the_time_decides(self):
        sample = self.build("-g -Wl,--build-id=none")
        self.assert_named(sample)
        os.utime(sample.program, (0, 0))
        self.assertIn(f"{sample.program} has changed", self.text(sample.report(7001)))

    def test_a_pipe_is_not_opened(self):
        contents = SAMPLE.report(7001)
        os.mkfifo(self.directory / "pipe")
        contents["modules"][SAMPLE.module]["path"] = "pipe"
        self.assertIn("pipe cannot be read", self.text(contents))

    def test_debuginfod_names_a_stripped_binary(self):
        sample = self.split_debug_file()
        asked = self.serve(debuginfo="symbols/kept")
        self.assert_named(sample)
        self.assert_named(sample)  # From the cache.
        self.assertEqual(asked, ["debuginfo"])

    def test_debuginfod_names_a_changed_or_missing_binary(self):
        sample = self.split_debug_file()
        shutil.copy("/bin/true", sample.program)
        self.serve(debuginfo="symbols/kept")
        self.assert_named(sample)
        sample.program.unlink()
        self.serve(executable=Sample.PATH)
        self.assert_named(sample)
        self.assertEqual(self.notes(sample), [])

    def test_another_build_from_debuginfod_is_not_read(self):
        sample = self.split_debug_file()
        self.shell("objcopy --remove-section=.note.gnu.build-id symbols/kept other")
        self.serve(debuginfo="other")
        self.assertEqual(self.own_frame(sample, 7004), ("", 0))
        sample.program.unlink()
        self.assertIn("debuginfod did not supply it", self.notes(sample)[0])

    def test_debuginfod_is_not_asked_for_what_is_on_disk(self):
        sample = self.split_debug_file()
        asked = self.serve()
        self.assert_named(SAMPLE)
        self.assert_named(sample, "--debug-dir=symbols")
        self.shell("mv symbols .debug; objcopy --add-gnu-debuglink=.debug/kept sample")
        self.assert_named(Sample(sample.program))
        self.assertEqual(asked, [])

    def test_debuginfod_is_not_used_unless_it_is_set(self):
        sample = self.split_debug_file()
        self.serve(debuginfo="symbols/kept")
        del os.environ["DEBUGINFOD_URLS"]
        self.assertEqual(self.own_frame(sample, 7004), ("", 0))
        self.assertEqual(self.notes(sample), [])
        self.assertFalse(os.path.exists(os.environ["DEBUGINFOD_CACHE_PATH"]))

    def test_zstd_is_noted(self):
        self.shell(f"objcopy --compress-debug-sections=zstd {Sample.PATH} sample")
        self.assert_noted("compressed with zstd")
        self.assert_named(Sample(self.directory / "sample"), f"--debug-dir={Sample.PATH}")
        self.shell("objcopy --only-keep-debug --compress-debug-sections=zstd sample kept;"
                   "objcopy --strip-all --add-gnu-debuglink=kept sample")
        self.assert_noted("compressed with zstd")

    def test_damaged_sections_are_noted(self):
        self.write(b"\x7f" * 64, "junk")
        for section in ".debug_info", ".debug_abbrev", ".debug_line":
            with self.subTest(section):
                self.shell(f"objcopy --update-section {section}=junk {Sample.PATH} sample")
                self.assert_noted("is damaged")

    def test_missing_parts_of_debug_information_are_noted(self):
        self.write(b"shared.debug\0" + b"\x01" * 20, "link")
        self.shell(f"objcopy --add-section .gnu_debugaltlink=link {Sample.PATH} sample")
        self.assert_noted("dwz file shared.debug is missing")
        self.build("-g -gsplit-dwarf")
        self.shell("rm *.dwo")
        self.assert_noted("sample.dwo is missing")


if __name__ == "__main__":
    unittest.main()
