"""CSV files of the kinds that people have."""
import gzip
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from .tables import Table, blocks, cached

# Formatting is slow, so a file repeats this many values: too many for a branch predictor to learn.
DISTINCT_VALUES = 1_000_000


def joined(form: str, row: list[float]) -> str:
    return ",".join(form % value for value in row)


@dataclass(frozen=True)
class Text:
    name: str
    rows: int
    dim: int
    line: Callable[[list[float]], str]
    columns: int

    def body(self) -> tuple[bytes, int]:
        """Some lines, and how often the file repeats them."""
        repeats = -(-self.rows * self.dim // DISTINCT_VALUES)
        table = Table(self.rows // repeats, self.dim, 16)
        lines = (self.line(row) + "\n" for block in blocks(table) for row in block.tolist())
        return "".join(lines).encode(), repeats

    def file(self, folder: Path) -> Path:
        def write(output: BinaryIO) -> None:
            output.write(",".join(f"x{j}" for j in range(self.columns)).encode() + b"\n")
            body, repeats = self.body()
            for _ in range(repeats):
                output.write(body)

        return cached(folder / f"{self.name}-{self.rows}x{self.dim}.csv", write)

    def gzip_file(self, folder: Path) -> Path:
        plain = self.file(folder)
        return cached(plain.with_suffix(".csv.gz"),
                      lambda output: output.write(gzip.compress(plain.read_bytes(), 6)))


def with_place(row: list[float]) -> str:
    return f'"Place {int(abs(row[0]) * 100)}, north",' + joined("%.6f", row)


def with_species(row: list[float]) -> str:
    return joined("%.1f", row) + (",setosa" if row[0] > 0 else ",virginica")


DECIMALS = Text("decimals", 2_000_000, 19, lambda row: joined("%.8g", row), 19)
TO_COMPRESS = Text("decimals", 400_000, 19, DECIMALS.line, 19)
IRIS_SIZED = Text("flowers", 150, 4, with_species, 5)
OTHER_KINDS = [
    Text("integers", 2_000_000, 19, lambda row: joined("%d", [abs(x) * 30 for x in row]), 19),
    Text("17-digits", 1_000_000, 19, lambda row: joined("%.17g", row), 19),
    Text("exponents", 1_000_000, 19, lambda row: joined("%.6e", row), 19),
    Text("quoted", 1_000_000, 19, with_place, 20),
    Text("embeddings", 50_000, 384, lambda row: '"[' + joined("%.8g", row) + ']"', 1),
]
