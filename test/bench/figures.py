"""Samples, their ratios, and the table that shows them."""

import math
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from cluster import Json

Summary = Callable[[Sequence[float]], float]


def p99(values: Sequence[float]) -> float:
    """The 99th percentile, by the nearest-rank method."""
    return sorted(values)[math.ceil(0.99 * len(values)) - 1]


def rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


@dataclass(frozen=True)
class Series:
    name: str
    samples: Sequence[float]
    summary: Summary = statistics.median

    @property
    def value(self) -> float:
        return self.summary(self.samples)

    def __str__(self) -> str:
        least, most = rounded(min(self.samples)), rounded(max(self.samples))
        return f"{self.name} {rounded(self.value)}" + (f" ({least}–{most})" * (least != most))

    def json(self) -> Json:
        return {"name": self.name, "value": self.value, "least": min(self.samples),
                "most": max(self.samples), "samples": list(self.samples)}


@dataclass(frozen=True)
class Figure:
    """The target is for the ratio of `ours` to `peer`. It is a maximum, unless `more_is_better`."""

    measure: str
    unit: str
    ours: Series
    peer: Series
    target: float | None = None
    more_is_better: bool = False

    @property
    def ratio(self) -> float:
        return self.ours.value / self.peer.value

    @property
    def met(self) -> bool | None:
        if self.target is None:
            return None
        return self.ratio >= self.target if self.more_is_better else self.ratio <= self.target

    def row(self) -> list[str]:
        sign = "≥" if self.more_is_better else "≤"
        verdict = f"{sign} {self.target}, {'met' if self.met else 'MISSED'}" if self.target else ""
        return [f"{self.measure}, {self.unit}", str(self.ours), str(self.peer),
                rounded(self.ratio), verdict]

    def json(self) -> Json:
        return {"measure": self.measure, "unit": self.unit, "ours": self.ours.json(),
                "peer": self.peer.json(), "ratio": self.ratio, "target": self.target,
                "moreIsBetter": self.more_is_better, "met": self.met}


def table(figures: Sequence[Figure]) -> str:
    rows = [["Measure", "Ours (range)", "Against (range)", "Ratio", "Target"],
            *(figure.row() for figure in figures)]
    widths = [max(map(len, column)) for column in zip(*rows)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
