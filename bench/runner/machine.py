"""The machine that the figures come from."""

import os
import platform
import re
from pathlib import Path


def cores() -> list[int]:
    return sorted(os.sched_getaffinity(0))


def stolen_ms() -> float:
    """How long a hypervisor has kept this machine's cores from running, since boot, in sum."""
    ticks = int(Path("/proc/stat").read_text().split()[8])
    return 1000 * ticks / os.sysconf("SC_CLK_TCK")


def _first_match(path: str, pattern: str) -> str:
    match = re.search(pattern, Path(path).read_text()) if Path(path).exists() else None
    return match[1] if match else "unknown"


def describe() -> str:
    processor = _first_match("/proc/cpuinfo", r"model name\s*: (.*)")
    huge_pages = _first_match("/sys/kernel/mm/transparent_hugepage/enabled", r"\[(\w+)\]")
    memory_gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (f"{processor}, {len(cores())} cores, {memory_gib:.0f} GiB, Linux {platform.release()}, "
            f"{' '.join(platform.libc_ver())}, transparent huge pages: {huge_pages}")
