#!/usr/bin/python3
"""The own frame of leaks in Rust and in a Python extension."""

import os
import sysconfig
import unittest

from harness import ROOT, ProgramTest, environment, named_report

os.environ.pop("DEBUGINFOD_URLS", None)

CRATE = ROOT / "tests/programs/leaky_crate.rs"
EXTENSION = ROOT / "tests/programs/leaky_extension.c"
RUST_FUNCTIONS = {
    "index": "leaky_crate::index",
    "pack": "leaky_crate::pack",
    "clone": "<leaky_crate::Label as core::clone::Clone>::clone",
    "restock": "<alloc::string::String as leaky_crate::Stock>::restock",
}


def line_of(source, comment):
    lines = source.read_text().splitlines()
    return next(n for n, text in enumerate(lines, 1) if text.endswith(f"// {comment}"))


def own_frames(sites):
    return {(site["own_frame"]["function"], site["own_frame"]["line"]) for site in sites}


class LanguagesTest(ProgramTest):
    def build(self, *command):
        self.run_program(command, environment(preload=""))

    def leaks_of(self, *command):
        self.run_program(command, environment(options="leaks=report,output=report.json"))
        return [site for site in named_report(self.directory / "report.json")["sites"]
                if site["bytes"]]

    def check_rust(self, *flags):
        self.build("rustc", "--edition=2021", *flags, CRATE, "-o", "program")
        sites = self.leaks_of("./program")
        self.assertEqual(own_frames(sites),
                         {(function, line_of(CRATE, comment) if "-g" in flags else 0)
                          for comment, function in RUST_FUNCTIONS.items()})
        for frame in (frame for site in sites for frame in site["frames"]):
            self.assertNotRegex(frame["full_name"], r"^_R|^_Z|\$|\.\.|[0-9a-f]{16}")

    def test_rust_with_debug_information(self):
        self.check_rust("-g", "-O")
        self.check_rust("-g", "-O", "-Csymbol-mangling-version=v0")

    def test_rust_with_symbols_alone(self):
        self.check_rust("-Cstrip=debuginfo")
        self.check_rust("-Cstrip=debuginfo", "-Csymbol-mangling-version=v0")

    def test_python_extension(self):
        self.build("gcc", "-g", "-O1", "-shared", "-fPIC", "-I", sysconfig.get_path("include"),
                   EXTENSION, "-o", "leaky.so")
        sites = self.leaks_of("python3", "-c",
                              "import leaky\nfor _ in range(10): leaky.lose_bytes()")
        self.assertEqual(own_frames(site for site in sites if site["bytes"] >= 7000),
                         {("LoseBytes", line_of(EXTENSION, "LoseBytes"))})


if __name__ == "__main__":
    unittest.main()
