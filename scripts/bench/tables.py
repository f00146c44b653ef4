"""Seeded tables for the benchmarks, written once and then reused."""
import gzip
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
FASHION = Path("/usr/share/datasets/fashion-mnist/train-images-idx3-ubyte.gz")
DTYPES = {"f32": "<f4", "f64": "<f8", "u8": "|u1", "text": "<f8"}
BLOCK_VALUES = 1 << 22


@dataclass(frozen=True)
class Table:
    rows: int
    dim: int
    k: int
    type: str = "f32"
    kind: str = "groups"
    seed: int = 0

    def __str__(self) -> str:
        kind = "" if self.kind == "groups" else f"{self.kind} "
        return f"{kind}{short(self.rows)}x{self.dim} k={self.k} {self.type}"

    @property
    def stem(self) -> str:
        groups = "" if self.kind == "fashion" else f"-k{self.k}-s{self.seed}"
        return f"{self.kind}-{self.rows}x{self.dim}{groups}-{self.type}"

    @property
    def bytes(self) -> int:
        return self.rows * self.dim * np.dtype(DTYPES[self.type]).itemsize


def short(count: int) -> str:
    for unit, suffix in ((10**6, "M"), (1000, "k")):
        if count % unit == 0:
            return f"{count // unit}{suffix}"
    return str(count)


def cached(path: Path, write: Callable[[BinaryIO], object]) -> Path:
    """Writes the file if it is missing, and reads it into the page cache."""
    if not path.exists():
        partial = path.with_name(path.name + ".partial")
        with partial.open("wb") as output:
            write(output)
        partial.rename(path)
    with path.open("rb", buffering=0) as source:
        buffer = bytearray(1 << 20)
        while source.readinto(buffer):
            pass
    return path


def group_blocks(table: Table) -> Iterator[Array]:
    """Overlapping groups of unequal size and spread, which flatter no pruning."""
    random = np.random.default_rng(table.seed)
    # Narrowing the columns as they multiply keeps neighbouring groups in touch.
    centers = random.normal(0, (19 / table.dim) ** 0.35, (table.k, table.dim))
    spreads = random.uniform(0.6, 1.6, (table.k, 1))
    shares = random.dirichlet(np.full(table.k, 2.0))
    step = BLOCK_VALUES // table.dim
    for first in range(0, table.rows, step):
        groups = random.choice(table.k, min(step, table.rows - first), p=shares)
        noise = random.standard_normal((len(groups), table.dim), dtype=np.float32)
        yield centers[groups] + spreads[groups] * noise


def distort(block: Array, kind: str, random: np.random.Generator) -> Array:
    if kind == "dominant":
        block[:, 0] *= 1000
    elif kind == "outliers":
        block[random.random(len(block)) < 1e-4] *= 100
    elif kind == "ties":
        block = np.clip(np.rint(block / 2), -1, 1)
    elif kind == "uniform":
        block = random.random(block.shape)
    elif kind == "weighted":
        block = np.column_stack([block, random.uniform(0.5, 2, len(block))])
    return block


def blocks(table: Table) -> Iterator[Array]:
    if table.kind == "fashion":
        pixels = np.frombuffer(gzip.decompress(FASHION.read_bytes()), np.uint8, offset=16)
        yield pixels.reshape(table.rows, table.dim)
        return
    random = np.random.default_rng([table.seed, 1])
    for block in group_blocks(table):
        block = distort(block, table.kind, random)
        if table.type == "u8":
            block = np.clip(np.rint(block * 16 + 128), 0, 255)
        yield np.round(block, 5) if table.type == "text" else block


def npy_file(table: Table, folder: Path) -> Path:
    """The rows as .npy. A weighted table has one more column, its weights."""
    def write(output: BinaryIO) -> None:
        shape = (table.rows, table.dim + (table.kind == "weighted"))
        header = {"descr": DTYPES[table.type], "fortran_order": False, "shape": shape}
        write_header: Callable[..., None] = getattr(np.lib.format, "write_array_header_1_0")
        write_header(output, header)
        for block in blocks(table):
            output.write(block.astype(DTYPES[table.type]).tobytes())

    return cached(folder / f"{table.stem}.npy", write)


def input_file(table: Table, folder: Path) -> Path:
    """The file that km reads."""
    def write(output: BinaryIO) -> None:
        for block in blocks(table):
            np.savetxt(output, block, "%.5f", ",")

    if table.type == "text":
        return cached(folder / f"{table.stem}.csv", write)
    return npy_file(table, folder)


def start_file(table: Table, folder: Path) -> Path:
    """Distinct random rows to start from: k of them, if the table has that many."""
    def write(output: BinaryIO) -> None:
        rows = np.load(npy_file(table, folder), mmap_mode="r")
        random = np.random.default_rng(table.seed)
        drawn = rows[random.choice(table.rows, min(table.rows, 4 * table.k), replace=False)]
        firsts = np.sort(np.unique(drawn, axis=0, return_index=True)[1])
        np.save(output, drawn[firsts[:table.k], :table.dim].astype(np.float64))

    return cached(folder / f"{table.stem}-start{table.k}.npy", write)
