"""The one workload that is a server: redis-server on a Unix socket in its temporary folder."""

import functools
import socket
import subprocess
import time
from pathlib import Path

from runner import process
from runner.preloads import Preload
from runner.process import BASE_ENVIRONMENT, Command, Process, RunFailed, Sample

SOCKET = "redis.sock"
SERVER = Command(["redis-server", "--port", "0", "--unixsocket", SOCKET, "--save", "",
                  "--enable-debug-command", "local"])


@functools.cache
def _commands(generator: Path, scale: str) -> bytes:
    return subprocess.check_output(["lua5.4", generator, scale], env=BASE_ENVIRONMENT)


def _wait_until_listening(server: Process) -> None:
    while server.running():
        with socket.socket(socket.AF_UNIX) as probe:
            if probe.connect_ex(str(server.folder / SOCKET)) == 0:
                return
        time.sleep(0.001)


def _ask(server: Process, *arguments: str, commands: bytes = b"") -> str:
    client = subprocess.run(["redis-cli", "-e", "-s", SOCKET, *arguments], input=commands,
                            cwd=server.folder, env=BASE_ENVIRONMENT, capture_output=True)
    if client.returncode != 0:
        if not server.running():
            server.finish()  # Its own failure says more.
        said = (client.stdout + client.stderr).decode(errors="replace")
        raise RunFailed(f"redis-cli {' '.join(arguments)}: {said[-300:].strip()}")
    return client.stdout.decode().strip()


def run(preload: Preload, generator: Path, scale: str) -> Sample:
    """Times the server from start to exit, less the digest of its data."""
    commands = _commands(generator, scale)
    with process.start(preload.apply(SERVER)) as server:
        _wait_until_listening(server)
        _ask(server, "--pipe", commands=commands)
        digest_started = time.perf_counter()
        digest = _ask(server, "debug", "digest")
        digest_s = time.perf_counter() - digest_started
        _ask(server, "shutdown", "nosave")
        metrics = server.finish().metrics
    return Sample(metrics | {"time_s": metrics["time_s"] - digest_s}, f"checksum {digest}")
