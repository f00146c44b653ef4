"""A raw table of text and amounts, from the file to the clusters."""
import math
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from .harness import Bench, Case
from .passes import peer_timing
from .results import Result
from .tables import cached

ROWS, GROUPS, LEVELS = 2_000_000, 8, (2, 2, 3, 3, 4, 6)


def write_mixed(output: BinaryIO) -> None:
    """Six amounts, two of them skewed, and six categories, all of which bear on a row's group."""
    random = np.random.default_rng(1)
    centers = random.normal(0, 1.5, (GROUPS, 6))
    output.write(b"id,a,b,c,d,spend,balance,sex,paper,plan,term,payment,region\n")
    for first in range(0, ROWS, 100_000):
        group = random.integers(GROUPS, size=100_000)
        amounts = centers[group] + random.normal(size=(len(group), 6))
        amounts = np.c_[50 + 8 * amounts[:, :4], 100 * np.exp(amounts[:, 4:] / 2)].round(2)
        columns = [range(first, first + len(group)), *amounts.T.tolist()]
        for count in LEVELS:
            any_level = random.integers(count, size=len(group))
            levels = np.where(random.random(len(group)) < 0.5, group % count, any_level)
            columns.append([f"level {'abcdef'[level]}" for level in levels])
        output.write("".join(",".join(map(str, row)) + "\n" for row in zip(*columns)).encode())


def mixed(bench: Bench) -> Path:
    return cached(bench.data / "mixed.csv", write_mixed)


def automatic(bench: Bench) -> Iterator[Result]:
    ours = bench.timing(bench.km("fit", "--auto", "-k", GROUPS, "-o", "auto.km", mixed(bench)))
    theirs = peer_timing(bench, "segment", path=mixed(bench), k=GROUPS)
    yield bench.versus(ours, theirs, "pandas, scikit-learn", 10)


def write_features(bench: Bench, output: BinaryIO) -> None:
    """The mixed table as numbers: its logs taken, and a column of 0 and 1 for each level."""
    with mixed(bench).open() as table:
        next(table)
        for line in table:
            cells = line.rstrip().split(",")
            logs = [f"{math.log1p(float(cell)):.6f}" for cell in cells[5:7]]
            levels = ["01"[cell[-1] == level] for cell, count in zip(cells[7:], LEVELS)
                      for level in "abcdef"[:count]]
            output.write((",".join(cells[1:5] + logs + levels) + "\n").encode())


def step(bench: Bench) -> Iterator[Result]:
    features = cached(bench.data / "mixed-features.csv", lambda out: write_features(bench, out))
    bench.run(bench.km("fit", "--auto", "-k", GROUPS, "-o", "auto.km", mixed(bench)))
    bench.run(bench.km("fit", "--metric", "standardized", "-k", GROUPS, "-o", "plain.km", features))
    ours = bench.timing(bench.km("step", "-c", "auto.km", "-o", "state", mixed(bench)))
    theirs = bench.timing(bench.km("step", "-c", "plain.km", "-o", "state", features))
    yield bench.versus(ours, theirs, "its features as CSV", 1 / 1.3)


def cases() -> Iterator[Case]:
    yield Case("prepare --auto, 2M mixed rows", automatic)
    yield Case("prepare a pass, 2M mixed rows", step)
