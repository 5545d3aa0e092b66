"""What must hold for any installation. The build files come from docs/install.md."""

import json
import os
import re
import shlex
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from harness import ROOT, run

HERE = ROOT / "tests/install"
PAGE = Path("docs/install.md").read_text()


def documented(word):
    """The one code block of the page that has this word."""
    [block] = [code for code in re.findall(r"^```\w+\n(.*?)^```", PAGE, re.M | re.S)
               if word in code]
    return block


class Installation:
    """A test case's base. Its install() sets `prefix` and `libdir`, under `home`."""

    @classmethod
    def setUpClass(cls):
        cls.home = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        # No server to outlive the test, and little time in the JVM's optimiser.
        (cls.home / ".bazelrc").write_text(
            f"startup --batch --output_user_root={cls.home}/bazel\n"
            "startup --host_jvm_args=-XX:TieredStopAtLevel=1 --host_jvm_args=-XX:+UseSerialGC\n"
            "build --experimental_repository_disable_download\n")
        cls.install()

    @classmethod
    def call(cls, *command, cwd=None, status=0, **env):
        """Returns the standard output, or the errors of a command that is meant to fail."""
        result = run(command, status, cwd=cwd or cls.home, text=True,
                     env={"PATH": "/usr/bin:/bin", "HOME": cls.home, **env})
        return result.stdout if status == 0 else result.stderr

    def project(self, files=None):
        directory = Path(tempfile.mkdtemp(dir=self.home))
        shutil.copy(HERE / "main.c", directory)
        for name, text in (files or {}).items():
            (directory / name).write_text(text)
        return directory

    def tidemark(self, *arguments):
        return self.call(self.prefix / "bin/tidemark", *arguments)

    def pkg_config(self, *arguments, package="tidemark"):
        return shlex.split(self.call("pkg-config", *arguments, package,
                                     PKG_CONFIG_LIBDIR=self.libdir / "pkgconfig"))

    def check_program(self, program, library_under):
        self.assertEqual(self.call(program), "reclaimed\n")
        loaded = re.search(r"libtidemark\.so\.0 => (.*) \(", self.call("ldd", program))[1]
        self.assertTrue(Path(loaded).resolve().is_relative_to(library_under.resolve()), loaded)

    def check_bazel(self, workspace, library_under):
        project = self.project({"WORKSPACE": workspace, "BUILD": documented("cc_binary")})
        self.call("bazel", "build", "//:app", cwd=project)
        self.check_program(project / "bazel-bin/app", library_under)

    def build_leak(self):
        self.call("cc", "-g", HERE / "leak.c", "-o", "leak")
        return "./leak"

    def test_finds_a_planted_leak(self):
        self.tidemark("run", "--leaks=report", "--output=leak.json", "--", self.build_leak())
        [site] = json.loads(self.tidemark("report", "--format=json", "leak.json"))["sites"]
        frame = site["own_frame"]
        self.assertIn("// Lost", Path(frame["file"]).read_text().splitlines()[frame["line"] - 1])
        self.assertGreater(site["blocks"], 90)

    def test_the_library_finds_the_command(self):
        # With suppressions, it reclaims only after the command has said that none matches.
        (self.home / "known").write_text("leak:elsewhere\n")
        path = self.home / "live.json"
        command = [self.prefix / "bin/tidemark", "run", "--leaks=reclaim", "--interval=0.05",
                   "--suppressions=known", f"--output={path}", "--", self.build_leak()]
        with subprocess.Popen(command, cwd=self.home, stdin=subprocess.PIPE) as program:
            while not path.exists() or json.loads(path.read_text())["reclaimed"]["blocks"] < 90:
                self.assertIsNone(program.poll())
                self.assertNotIn("could not check", path.read_text() if path.exists() else "")
                time.sleep(0.05)

    def test_pkg_config(self):
        project = self.project()
        self.call("cc", "main.c", *self.pkg_config("--cflags", "--libs"),
                  f"-Wl,-rpath,{self.libdir}", cwd=project)
        self.check_program(project / "a.out", self.libdir)

    def test_cmake(self):
        project = self.project({"CMakeLists.txt": documented("find_package")})
        self.call("cmake", "-Bbuild", f"-DCMAKE_PREFIX_PATH={self.prefix}", cwd=project)
        self.call("cmake", "--build", "build", cwd=project)
        self.check_program(project / "build/app", self.libdir)

        (project / "CMakeLists.txt").write_text(documented("find_package").replace("0.1", "0.99"))
        self.assertIn("compatible", self.call("cmake", "build", cwd=project, status=1))

    def test_a_client_of_libgc(self):
        source = '#include <gc.h>\nint main() { GC_INIT(); GC_gcollect(); }'
        project = self.project({"main.c": source, "CMakeLists.txt": documented(
            "find_package").replace("Tidemark::tidemark", "Tidemark::gc")})
        self.call("cc", "main.c", "-o", "plain", "-lgc", cwd=project)
        self.call("cc", "main.c", *self.pkg_config("--libs", package="tidemark-gc"), cwd=project)
        self.call("cmake", "-Bbuild", f"-DCMAKE_PREFIX_PATH={self.prefix}", cwd=project)
        self.call("cmake", "--build", "build", cwd=project)

        def log(*command, **env):
            return self.call("sh", "-c", '"$@" 2>&1', "-", *command, cwd=project,
                             TIDEMARK_OPTIONS="log=1", **env)

        for command in (["./a.out"], ["build/app"],
                        [self.prefix / "bin/tidemark", "run", "--libgc", "--", "./plain"]):
            self.assertIn("cycle 1", log(*command))
        self.assertEqual(log("./plain", LD_LIBRARY_PATH=self.libdir), "")

    def test_the_seccomp_profile_allows_tracking_and_no_more(self):
        confined = ["python3", HERE / "confine.py", self.prefix / "share/tidemark/seccomp.json"]
        doctor = self.tidemark("doctor")
        self.assertEqual(self.call(*confined, self.prefix / "bin/tidemark", "doctor"), doctor)
        project = self.project()
        self.call("cc", "main.c", *self.pkg_config("--cflags", "--libs"),
                  f"-Wl,-rpath,{self.libdir}", cwd=project)
        way = re.search(r"Managed cycles use (\w+)", doctor)[1]
        self.assertRegex(self.call(*confined, "sh", "-c", "./a.out 2>&1", cwd=project,
                                   TIDEMARK_OPTIONS="log=1"), f"(?s)full, {way},.*\nreclaimed\n")
        refused = ("import ctypes, seccomp\n"
                   "libc = ctypes.CDLL(None, use_errno=True)\n"
                   "for name in 'userfaultfd', 'unshare':\n"
                   "    number = seccomp.resolve_syscall(seccomp.Arch.NATIVE, name)\n"
                   "    print(libc.syscall(number, 0), ctypes.get_errno())")
        self.assertEqual(self.call(*confined, "python3", "-c", refused), "-1 38\n" * 2)

    def test_versions_agree(self):
        [version] = self.pkg_config("--modversion")
        self.assertEqual(self.tidemark("--version"), f"tidemark {version}\n")
        self.assertEqual((self.libdir / "libtidemark.so").resolve().name,
                         f"libtidemark.so.{version}")
        self.assertIn(f"tidemark_{version}.deb", PAGE)

    def test_manual_pages_render(self):
        for name in "man1/tidemark.1", "man3/tidemark.3", "man3/tidemark_alloc.3":
            [page] = (self.prefix / "share/man").glob(name + "*")
            text = self.call("sh", "-c", 'zcat -f <"$0" | groff -man -ww -Tutf8 2>&1', page)
            self.assertNotIn("warning:", text)
            self.assertRegex(text, r"Tidemark \d+\.\d+\.\d+")

    def test_other_files(self):
        for name, word in {"include/tidemark.hpp": "namespace tidemark",
                           "share/bash-completion/completions/tidemark": "complete ",
                           "share/doc/tidemark/copyright": "Apache License"}.items():
            self.assertIn(word, (self.prefix / name).read_text())
            self.assertEqual(os.stat(self.prefix / name).st_mode & 0o777, 0o644)
