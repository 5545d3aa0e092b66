#!/usr/bin/python3
"""From addresses to functions, files and lines."""

import os
import shutil
import unittest

from support import HERE, CommandTest, Sample

SAMPLE = Sample()


class NamesTest(CommandTest):
    def shell(self, command):
        self.run_program(["sh", "-ec", command])

    def build(self, flags, compiler="g++"):
        self.shell(f"{compiler} {flags} {HERE}/sample.cc -o sample")
        return Sample(self.directory / "sample")

    def own_frame(self, sample, mark, *flags):
        frame = self.json(sample.report(mark), *flags)["sites"][0]["own_frame"]
        return frame["function"], frame["line"]

    def assert_named(self, sample, *flags):
        self.assertEqual(self.own_frame(sample, 7001, *flags),
                         ("shop::AddLabel", Sample.line(7001)))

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
                self.assert_named(self.build(flags))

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

    def test_debuginfod_is_not_asked(self):
        """Its client makes its cache before any request."""
        name = self.write(self.split_debug_file().report(7001))
        self.tidemark("report", name, env={"DEBUGINFOD_URLS": f"file://{self.directory}/server",
                                           "DEBUGINFOD_CACHE_PATH": f"{self.directory}/cache"})
        self.assertFalse((self.directory / "cache").exists())


if __name__ == "__main__":
    unittest.main()
