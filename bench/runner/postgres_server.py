"""PostgreSQL on a Unix socket, with a new connection, and so a fork, for each transaction."""

import atexit
import functools
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from runner import process
from runner.preloads import Preload
from runner.process import BASE_ENVIRONMENT, Command, RunFailed, Sample

PROGRAMS = Path("/usr/lib/postgresql/15/bin")
# PostgreSQL refuses to run as root.
AS_USER = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"] * (os.geteuid() == 0)


@functools.cache
def _home() -> Path:
    """Has the database, which every run shares and none changes."""
    home = Path(tempfile.mkdtemp(prefix="tidemark-bench-", dir="/tmp"))
    atexit.register(shutil.rmtree, home)
    if AS_USER:
        shutil.chown(home, "nobody")
    _call(home, "initdb", "--no-sync", "--auth=trust", "data")
    with process.start(_server(home), AS_USER) as server:
        _wait_until_ready(home, server)
        _call(home, "pgbench", "--initialize")
        _call(home, "pg_ctl", "stop")
        server.finish()
    return home


def _call(home: Path, program: str, *arguments: str) -> str:
    variables = {"PGHOST": str(home), "PGDATA": "data", "PGDATABASE": "postgres"}
    result = subprocess.run([*AS_USER, PROGRAMS / program, *arguments], cwd=home, text=True,
                            env=BASE_ENVIRONMENT | variables, capture_output=True)
    if result.returncode != 0:
        raise RunFailed(f"{program}: {(result.stdout + result.stderr)[-300:].strip()}")
    return result.stdout


def _server(home: Path) -> Command:
    return Command([str(PROGRAMS / "postgres"), "-D", str(home / "data"), "-k", str(home),
                    "-c", "listen_addresses=", "-c", "fsync=off"])


def _wait_until_ready(home: Path, server: process.Process) -> None:
    status = home / "data/postmaster.pid"
    while not (status.exists() and "ready" in status.read_text()):
        if not server.running():
            server.finish()
            raise RunFailed("postgres ended before it was ready")
        time.sleep(0.01)


def run(preload: Preload, transactions: int) -> Sample:
    """`cpu_s` is that of the server and all its children, and leaves the client out."""
    home = _home()
    reports = Path(tempfile.mkdtemp(dir=home))
    reports.chmod(0o777)
    if "/" in preload.library:  # The server's user may not be able to reach the original.
        options = f"{preload.environment['TIDEMARK_OPTIONS']},output={reports}/%p.json"
        preload = Preload(shutil.copy(preload.library, home), {"TIDEMARK_OPTIONS": options})
    with process.start(preload.apply(_server(home)), AS_USER) as server:
        _wait_until_ready(home, server)
        _call(home, "pgbench", "--connect", "--select-only", "--no-vacuum",
              f"--transactions={transactions}")
        _call(home, "pg_ctl", "stop")
        metrics = server.finish().metrics
    return Sample(metrics | {"files": float(len(list(reports.iterdir())))}, "")
