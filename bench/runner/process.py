"""Runs one command in a folder of its own, and measures its time and peak memory."""

import contextlib
import os
import shlex
import signal
import subprocess
import tempfile
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Iterator, Sequence

from runner import machine

TIMEOUT_S = 300

# Nothing of the caller's environment may tune an allocator, and hash order must not vary.
BASE_ENVIRONMENT = {"PATH": "/usr/bin:/bin", "LC_ALL": "C",
                    "PYTHONHASHSEED": "1", "PERL_HASH_SEED": "1"}


class RunFailed(Exception):
    """A run whose figures cannot be used."""


@dataclass(frozen=True)
class Command:
    argv: list[str]
    environment: dict[str, str] = field(default_factory=dict)

    def with_environment(self, **variables: str) -> "Command":
        return Command(self.argv, self.environment | variables)

    def behind(self, *prefix: str) -> "Command":
        return Command([*prefix, *self.argv], self.environment)

    def words(self) -> list[str]:
        """As one command line, so that a preload reaches this program and no wrapper."""
        return ["env", *(f"{name}={value}" for name, value in self.environment.items()), *self.argv]


@dataclass(frozen=True)
class Sample:
    """`metrics` has ours and the program's "metric" lines; `output` has its other lines."""

    metrics: dict[str, float]
    output: str


class Process:
    def __init__(self, command: Command, folder: Path, wrapper: Sequence[str]) -> None:
        self.folder = folder
        self._command = command
        # A child's peak starts at the size of whatever forked it, so the small GNU time does that.
        launcher = ["time", "--format=%M %U %S", f"--output={folder / 'usage'}", *wrapper]
        with open(folder / "stdout", "wb") as stdout, open(folder / "stderr", "wb") as stderr:
            self._stolen_ms = machine.stolen_ms()
            self._started = time.perf_counter()
            self._child = subprocess.Popen(
                launcher + command.words(), cwd=folder, env=BASE_ENVIRONMENT,
                stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr, process_group=0)

    def running(self) -> bool:
        return self._child.poll() is None

    def kill(self) -> None:
        if self.running():
            os.killpg(self._child.pid, signal.SIGKILL)

    def finish(self) -> Sample:
        status = self._child.wait()
        elapsed = time.perf_counter() - self._started
        if status != 0:
            cause = "timed out" if elapsed >= TIMEOUT_S else f"ended with status {status}"
            said = self._read("stderr") or self._read("stdout")
            raise RunFailed(f"`{shlex.join(self._command.words())}` {cause}: {said[-500:]}")
        peak_kib, user_s, system_s = map(float, self._read("usage").split())
        # GNU time rounds down to 10 ms, and a ratio needs more than zero.
        cpu_s = max(user_s + system_s, 0.01)
        metrics = {"time_s": elapsed, "cpu_s": cpu_s, "peak_mib": peak_kib / 1024,
                   "stolen_ms": machine.stolen_ms() - self._stolen_ms}
        output = []
        for line in self._read("stdout").splitlines():
            match line.split():
                case ["metric", name, value]:
                    metrics[name] = float(value)
                case _:
                    output.append(line)
        return Sample(metrics, "\n".join(output).strip())

    def _read(self, name: str) -> str:
        return (self.folder / name).read_text(errors="replace").strip()


@contextlib.contextmanager
def start(command: Command, wrapper: Sequence[str] = ()) -> Iterator[Process]:
    """The process, and every report that it writes, are gone after the block.

    `wrapper` is a command that runs it, without the preload.
    """
    with tempfile.TemporaryDirectory(prefix="tidemark-bench-") as folder:
        process = Process(command, Path(folder), wrapper)
        # Waiting with a timeout would poll, and so blur the time.
        watchdog = threading.Timer(TIMEOUT_S, process.kill)
        watchdog.start()
        try:
            yield process
        finally:
            watchdog.cancel()
            process.kill()


def run(command: Command) -> Sample:
    with start(command) as process:
        return process.finish()
