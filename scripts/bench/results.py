"""What a benchmark finds, and the table of findings."""
import math
from dataclasses import dataclass


class Failure(Exception):
    """A command failed, or two sides did not do the same work: the timing means nothing."""


@dataclass
class Result:
    """km's figure beside another. Less is better for both, so a higher ratio is better."""
    ours: float
    theirs: float | None = None
    against: str = ""
    target: float | None = None
    unit: str = "s"
    floor: float | None = None
    name: str = ""
    note: str = ""

    @property
    def ratio(self) -> float | None:
        return None if self.theirs is None else self.theirs / self.ours

    @property
    def margin(self) -> float:
        """Below 1, the target is missed."""
        return self.ratio / self.target if self.ratio and self.target else math.inf


def figure(value: float | None, unit: str) -> str:
    if value is None:
        return ""
    if unit == "s" and value < 1:
        return f"{value * 1000:.3g} ms"
    return f"{value:.4g} {unit}" if unit else f"{value:.6g}"


def cells(result: Result) -> list[str]:
    digits = 2 if result.unit else 4
    return [result.name, figure(result.ours, result.unit), result.against,
            figure(result.theirs, result.unit), figure(result.floor, result.unit),
            f"{result.ratio:.{digits}f}x" if result.ratio else "",
            f"{result.target:.3g}x" if result.target else "",
            "MISSED" if result.margin < 1 else "", result.note]


def worst_first(results: list[Result]) -> str:
    lines = [["benchmark", "km", "against", "", "floor", "ratio", "target", "", ""]]
    lines += [cells(result) for result in sorted(results, key=lambda result: result.margin)]
    widths = [max(map(len, column)) for column in zip(*lines)]
    return "\n".join(
        "  ".join(f"{cell:{side}{width}}" for cell, side, width in zip(line, "<><>>>><<", widths))
        .rstrip() for line in lines)
