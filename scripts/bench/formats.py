"""Parquet, zstd and float16, each against the least that a reader could cost."""
import shlex
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from . import texts
from .harness import Bench, Case
from .large_k import words
from .passes import peer_timing, step_command
from .results import Result
from .tables import cached


def parquet(bench: Bench, group_rows: int | None) -> Iterator[Result]:
    """pyarrow writes the file, so this needs the peers."""
    if not bench.peers:
        return
    rows = bench.scratch / "words.parquet"
    bench.peers.ask("write_parquet", path=words(bench), target=rows, group_rows=group_rows)
    yield bench.versus(bench.timing(step_command(bench, "parquet.km", rows, "-k", 16)),
                       peer_timing(bench, "read_parquet", path=rows), "pyarrow", 1)


def halves(bench: Bench, dtype: str) -> Path:
    """The word vectors, rounded to float16 and stored in either type."""
    return cached(bench.data / f"words-f2-as-{dtype}.npy", lambda output: np.save(
        output, np.load(words(bench), mmap_mode="r").astype("f2").astype(dtype)))


def float16(bench: Bench) -> Iterator[Result]:
    narrow, wide = halves(bench, "f2"), halves(bench, "f4")
    steps = (step_command(bench, f"{rows.stem}.km", rows, "-k", 16) for rows in (narrow, wide))
    ours, theirs = map(bench.timing, steps)
    yield bench.versus(ours, theirs, "float32", 1)


def zstd(bench: Bench, text: bool) -> Iterator[Result]:
    plain = texts.TO_COMPRESS.file(bench.data) if text else halves(bench, "f2")
    rows = cached(plain.with_name(plain.name + ".zst"),
                  lambda output: subprocess.check_call(["zstd", "-c", plain], stdout=output))
    yield bench.versus(bench.timing(step_command(bench, "zstd.km", rows, "-k", 16)),
                       bench.timing(shlex.join(["zstd", "-dc", str(rows)])), "zstd -dc", 1)


def cases() -> Iterator[Case]:
    yield Case("format parquet words, one row group", partial(parquet, group_rows=None))
    yield Case("format parquet words, groups of 10k", partial(parquet, group_rows=10_000))
    yield Case("format float16 words", float16)
    yield Case("format zstd csv", partial(zstd, text=True))
    yield Case("format zstd float16 words", partial(zstd, text=False))
