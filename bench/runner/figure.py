"""A quantity that was measured once in each round."""

import math
import statistics
from dataclasses import dataclass
from typing import Iterable


def three_digits(number: float) -> str:
    if not math.isfinite(number) or number >= 100 or number == 0:
        return f"{number:,.0f}"
    return f"{number:.{min(4, 2 - math.floor(math.log10(abs(number))))}f}"


@dataclass(frozen=True)
class Figure:
    values: list[float]

    @property
    def median(self) -> float:
        return statistics.median(self.values)

    def __truediv__(self, other: "Figure") -> "Figure":
        return Figure([a / b if b else math.inf for a, b in zip(self.values, other.values)])

    def __sub__(self, other: "Figure") -> "Figure":
        return Figure([a - b for a, b in zip(self.values, other.values)])

    def __str__(self) -> str:
        whole = all(value.is_integer() for value in self.values)
        low, median, high = (f"{value:,.0f}" if whole else three_digits(value)
                             for value in (min(self.values), self.median, max(self.values)))
        return median if low == high else f"{median} ({low}–{high})"


def geometric_mean(figures: Iterable[Figure]) -> Figure:
    """Round by round, so that the mean has a spread too."""
    return Figure([statistics.geometric_mean(values)
                   for values in zip(*(figure.values for figure in figures))])
