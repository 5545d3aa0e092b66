"""What the command line asks of one suite."""

from dataclasses import dataclass
from pathlib import Path

from runner.process import Command


@dataclass(frozen=True)
class Settings:
    bin_dir: Path
    rounds: int
    only: frozenset[str]
    peers: frozenset[str]
    quick: bool

    @property
    def library(self) -> Path:
        return self.bin_dir / "libtidemark.so"

    def wants(self, workload: str) -> bool:
        return not self.only or workload in self.only

    def mib(self, full_size: int) -> int:
        return max(1, full_size // 256) if self.quick else full_size

    def program(self, name: str, *arguments: object) -> Command:
        """One of the programs in bench/BUILD."""
        return Command([str(self.bin_dir / "bench" / name), *map(str, arguments)])
