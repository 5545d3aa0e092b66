"""A chart as data, so that suites need no plotting library."""

from dataclasses import dataclass

from runner.figure import Figure


@dataclass(frozen=True)
class Chart:
    """Grouped bars. A series may lack some of the groups."""

    name: str
    title: str
    unit: str
    groups: dict[str, dict[str, Figure]]
    logarithmic: bool = False
