#!/usr/bin/python3
"""tidemark run, with a stand-in for the library: the programs write the reports themselves."""

import os
import pty
import shutil
import signal
import subprocess
import sys
import unittest

from harness import ROOT, TIDEMARK
from support import (HERE, MIB, CommandTest, Sample, format_2, growth, report, site, split, stack,
                     usage)

# For each PATH=PID:BYTES, writes a report as that process. "%p" is this one's pid.
REPORTER = f"""
import contextlib, json, os, sys, time
sys.path[:0] = [{str(HERE)!r}, {str(ROOT / 'tests/support')!r}]
with contextlib.chdir({str(ROOT)!r}):
    from support import report, site
for word in sys.argv[1:]:
    path, _, rest = word.replace("%p", str(os.getpid())).partition("=")
    pid, size = map(int, rest.split(":"))
    contents = report([site(1, [[-1, hex(size)]], size)] if size else [])
    contents["process"].update(pid=pid, started_unix_ms=int(time.time() * 1000))
    contents["process"]["first_pid"] = int(os.environ.get("FIRST_PID", os.getpid()))
    with open(path, "w") as file:
        json.dump(contents, file)
"""
IN_SERVER = REPORTER.replace("[-1, hex", "[0, hex")  # Its frames are in the first module.

# Makes each file the report of a process of this run: of this one, and then of pids 2, 3 and so on.
ADOPTER = """
import json, os, sys, time
for number, name in enumerate(sys.argv[1:], 1):
    pid = os.getpid() if number == 1 else number
    contents = json.load(open(name))
    contents["process"].update(pid=pid, first_pid=os.getpid(),
                               started_unix_ms=time.time_ns() // 10**6)
    with open(f"tidemark.{pid}.json", "w") as file:
        json.dump(contents, file)
"""

SIGNAL_COUNTER = """
import signal
wanted = {signal.SIGINT, signal.SIGUSR1, signal.SIGRTMIN, signal.SIGRTMAX}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print("ready", flush=True)
while (number := signal.sigwaitinfo(wanted).si_signo) != signal.SIGRTMAX:
    print(int(number), flush=True)
"""


class RunTest(CommandTest):
    def setUp(self):
        super().setUp()
        self.install("bin", "bin/libtidemark.so")

    def install(self, directory, library):
        self.command = self.directory / directory / "tidemark"
        self.library = self.directory / library
        for source, target in [(TIDEMARK, self.command), (HERE / "libtidemark.so", self.library)]:
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, target)

    def start_run(self, *command, **options):
        return self.start([self.command, "run", "--leaks=report", "--", *command], **options)

    def variable(self, name, *flags, **env):
        return self.tidemark("run", *flags, "--", "printenv", name, env=env).stdout.rstrip("\n")

    def summary(self, flags, *reports, status=0):
        return self.tidemark("run", *flags.split(), "--", sys.executable, "-c", REPORTER, *reports,
                             status=status).stderr

    def summary_of(self, *reports):
        lines = self.tidemark("run", "--leaks=report", "--", sys.executable, "-c", ADOPTER,
                              *self.write_all(reports)).stderr.splitlines()
        return [line.removeprefix("tidemark: ") for line in lines if "Details:" not in line]

    @staticmethod
    def profile_of_absent_program(mebibytes):
        """Naming its site would add a note that the program is missing."""
        return format_2([site(1, stack(1), 0, 0)], memory=split(live=mebibytes * MIB),
                        live=[usage(1, mebibytes)])

    def test_the_summary_is_silent_about_small_programs(self):
        self.assertEqual(self.summary_of(self.profile_of_absent_program(31)),
                         ["Verdict: clean. No leaks."])

    def test_the_summary_explains_only_the_largest_process(self):
        lines = self.summary_of(self.profile_of_absent_program(100), Sample().service(growing=[]))
        self.assertEqual(len(lines), 4, lines)
        self.assertRegex(lines[1], "^Resident memory: 200.0 MiB .*pid 2, the largest process")
        self.assertRegex(lines[2], "800.0 MiB from shop::LoseTwice at .* at the peak")
        self.assertRegex(lines[3], "100.0 MiB from shop::AddLabel .* held by global shop::state")

    def test_the_summary_names_growth_of_any_size(self):
        sample = Sample()
        for keys, words in [({}, "but growing"), ({"stopped_ms": 5}, "no longer growing")]:
            contents = sample.profile(memory=split(live=MIB),
                                      growing=[growth(7001, 1, root=sample.root("sink"), **keys)])
            self.assertRegex(self.summary_of(contents)[1],
                             f"{words}.* shop::AddLabel .*held by global shop::sink")

    def test_plain_preload(self):
        result = self.tidemark("run", "sh", "-c", "echo $LD_PRELOAD ${TIDEMARK_OPTIONS-unset} "
                               "${TIDEMARK_OWNER-unset}",
                               env={"LD_PRELOAD": "libm.so.6", "TIDEMARK_OWNER": "1"})
        self.assertEqual(result.stdout, f"{self.library}:libm.so.6 unset unset\n")
        self.assertEqual(result.stderr, "")

    def test_installed_layouts(self):
        for library in ["a/lib", f"b/lib/{os.uname().machine}-linux-gnu", "c d/lib"]:
            self.install(library.split("/")[0] + "/bin", library + "/libtidemark.so.0")
            self.assertIn(str(self.library), self.tidemark("run", "cat", "/proc/self/maps").stdout)
        self.library.unlink()
        self.assert_refused(["run", "true"], "cannot find libtidemark.so in")

    def test_flags_become_options(self):
        self.write("", "known.supp")
        options = self.variable("TIDEMARK_OPTIONS", "--output= a,b\\", "--interval", "0.5", "--log",
                                TIDEMARK_OPTIONS="interval=9,suppressions=known.supp")
        self.assertEqual(options,
                         r"interval=9,suppressions=known.supp,interval=0.5,output=\ a\,b\\,"
                         f"log=1,suppressions={self.directory}/known.supp")

    def test_bad_options_stop_it(self):
        for flag in ["--leak=report", "--leaks=yes", "--interval=0", "--leaks=off,log=1"]:
            self.assert_refused(["run", flag, "--", "echo"], f"'{flag}'",
                                "--leaks=off|report|reclaim", status=2)
        self.assert_refused(["run", "echo"], "TIDEMARK_OPTIONS", "'fast=1'", "valid options",
                            env={"TIDEMARK_OPTIONS": "fast=1,slow=1"}, status=2)
        self.assert_refused(["run", "--error-exitcode=3", "echo"], "--leaks=report", status=2)
        self.assert_refused(["run", "--leaks=report"], "no command", status=2)
        self.assert_refused(["run", "--output=absent/r.json", "echo"], "absent: No such")
        self.assert_refused(["run", "--output=/dev/stdin", "echo"], "not a regular file")
        self.assert_refused(["run", "--output=bin", "echo"], "not a regular file")
        self.assert_refused(["run", "--suppressions=absent", "echo"], "absent: No such")

    def test_programs_that_cannot_start(self):
        for flag in ["--leaks=off", "--leaks=report"]:
            self.assert_refused(["run", flag, "./absent"], "cannot run ./absent", status=127)
            self.assert_refused(["run", flag, "./" + self.write("")], "denied", status=126)

    def test_programs_that_cannot_be_preloaded(self):
        subprocess.run("gcc -static -xc - -o static".split(), input=b"int main() { return 4; }",
                       cwd=self.directory, check=True)
        (self.directory / self.write("#! ./static -x\n", "script")).chmod(0o755)
        for program in ["./static", "./script"]:
            self.assert_refused(["run", program], "./static is statically linked", status=4)

    @unittest.skipUnless(os.geteuid() == 0, "only root can give a file away")
    def test_setuid(self):
        program = shutil.copy("/bin/true", self.directory)
        os.chown(program, 65534, 65534)
        os.chmod(program, 0o4755)
        self.assertIn("is setuid", self.tidemark("run", program).stderr)

    def test_status_and_streams_pass_through(self):
        result = self.tidemark("run", "--leaks=report", "sh", "-c", "cat; echo e >&2; exit 7",
                               input="i", status=7)
        self.assertEqual(result.stdout, "i")
        self.assertRegex(result.stderr, "^e\ntidemark: Verdict: unchecked.*\n.*Not checked: sh ")
        result = self.tidemark("run", "--leaks=report", "sh", "-c", "kill -USR2 $$",
                               status=-signal.SIGUSR2)
        self.assertIn("killed by signal 12", result.stderr)

    def test_signal_state_and_descriptors_are_inherited(self):
        def prepare():
            signal.signal(signal.SIGCHLD, signal.SIG_IGN)
            signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR1})

        for command in [["grep", "Sig[BI]", "/proc/self/status"], ["ls", "/proc/self/fd"]]:
            self.assertEqual(
                self.tidemark("run", "--leaks=report", *command, preexec_fn=prepare).stdout,
                subprocess.check_output(command, preexec_fn=prepare, text=True))

    def test_signals_arrive_once(self):
        ours, theirs = pty.openpty()
        process = self.start_run(sys.executable, "-c", SIGNAL_COUNTER, start_new_session=True,
                                 preexec_fn=lambda: os.open(os.ttyname(theirs), os.O_RDWR))
        self.assertEqual(process.stdout.readline(), "ready\n")
        os.write(ours, b"\x03")
        self.assertEqual(int(process.stdout.readline()), signal.SIGINT)
        for number in [signal.SIGUSR1, signal.SIGRTMIN]:
            process.send_signal(number)
            self.assertEqual(int(process.stdout.readline()), number)
        process.send_signal(signal.SIGRTMAX)
        self.assertEqual((process.stdout.read(), process.wait()), ("", 0))

    def test_job_control(self):
        process = self.start_run("sh", "-c", "echo ready; read line; echo $line", process_group=0)
        process.stdout.readline()
        process.send_signal(signal.SIGTSTP)
        self.assertTrue(os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1]))
        os.kill(process.pid, signal.SIGCONT)
        self.assertEqual(process.communicate("again\n")[0], "again\n")

    def test_the_program_does_not_outlive_a_killed_run(self):
        process = self.start_run("sh", "-c", "echo ready; read line")
        process.stdout.readline()
        process.kill()
        self.assertEqual(process.stdout.read(), "")

    def test_summary_covers_descendants(self):
        for flag, first, descendant in [("--leaks=report", "tidemark.%p.json", "tidemark.5.json"),
                                        ("--output=r[1].json", "r[1].json", "r[1].5.json"),
                                        ("--output=./100%%", "100%", "100%.5")]:
            shown = self.summary(flag, f"{first}=%p:100", f"{descendant}=5:20")
            self.assertIn("Leaked: 120 B in 2 blocks", shown)
            self.assertIn("100 B in 1 block from 0x64", shown)
            self.assertRegex(shown, r"tidemark report \S+ \S+\n$")

    def test_error_exitcode_ignores_other_runs(self):
        self.summary("--output=r.json --error-exitcode=9", "r.json=%p:0", "r.5.json=5:20", status=9)
        self.assertIn("No leaks", self.summary("--output=r.json --error-exitcode=9", "r.json=%p:0"))
        older = report(leaked={"blocks": 1, "bytes": 1})
        for command in [["cp", self.write(older), "r.4242.json"],
                        [sys.executable, "-c", REPORTER, "r.6.json=6:20"]]:
            result = self.tidemark("run", "--output=r.json", *command, env={"FIRST_PID": "6"})
            self.assertIn("Verdict: unchecked", result.stderr)

    def test_suppressions_apply(self):
        contents = self.directory / self.write("leak:server", "known.supp")
        result = self.tidemark("run", "--error-exitcode=9", sys.executable, "-c", IN_SERVER,
                               "r=%p:100",
                               env={"TIDEMARK_OPTIONS": f"output=r,suppressions={contents}"})
        self.assertIn("Suppressed: 100 B in 1 block", result.stderr)
        self.assertIn(f"Details: tidemark report --suppressions={contents} r\n", result.stderr)

    def test_suppressions_from_a_pipe(self):
        flags = ["--output=r", "--suppressions=/dev/stdin", "--error-exitcode=9"]
        result = self.tidemark("run", *flags, sys.executable, "-c", IN_SERVER, "r=%p:100",
                               input="leak:server")
        self.assertIn("Suppressed: 100 B in 1 block", result.stderr)
        self.assert_refused(["run", "--leaks=reclaim", *flags, "echo"], "is a pipe", status=2,
                            input="leak:server")


if __name__ == "__main__":
    unittest.main()
