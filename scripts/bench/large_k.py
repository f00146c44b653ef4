"""Thousands of clusters against Faiss: time, and an inverted file's quality on word vectors."""
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from .harness import Bench, Case
from .results import Failure, Result
from .tables import Array, Table, cached, npy_file

# spaCy's en_core_web_lg, which `make bench-peers` installs among the tables.
WORD_VECTORS = "words/en_core_web_lg/*/vocab/vectors"
HELD_OUT = 5000
SCANNED_SHARE = 0.01
MANY = Table(5_000_000, 128, 2000)


def words(bench: Bench, held_out: bool = False) -> Path:
    def rows() -> Array:
        source = next(bench.data.glob(WORD_VECTORS), None)
        if not source:
            raise Failure(f"no {bench.data / WORD_VECTORS}: run `make bench-peers`")
        vectors: Array = np.load(source)
        order = np.random.default_rng(0).permutation(len(vectors))
        chosen: Array = vectors[order[:HELD_OUT] if held_out else np.sort(order[HELD_OUT:])]
        return chosen

    name = "words-held-out.npy" if held_out else "words.npy"
    return cached(bench.data / name, lambda output: np.save(output, rows()))


def quality(bench: Bench, centers: str) -> dict[str, Any]:
    assert bench.peers
    bench.run(bench.km("assign", "-c", centers, "-o", "lists.npy", words(bench)))
    return bench.peers.ask("inverted_file", path=words(bench), queries=words(bench, True),
                           centers=bench.scratch / centers, lists=bench.scratch / "lists.npy",
                           share=SCANNED_SHARE)


def fit(bench: Bench, k: int, fast: bool, table: Table | None = None) -> Iterator[Result]:
    rows = npy_file(table, bench.data) if table else words(bench)
    peer = "Faiss, two levels" if fast else "Faiss"

    def theirs() -> float:
        assert bench.peers
        return float(bench.peers.ask("train", path=rows, k=k, two_levels=fast,
                                     output=bench.scratch / "theirs.npy")["seconds"])

    command = bench.km("fit", "-k", k, *["--fast"] * fast, "-o", "fit.km", rows)
    yield bench.versus(bench.timing(command), theirs if bench.peers else None, peer,
                       30 if fast else 10)
    if bench.peers and not table:
        bench.run(bench.km("show", "--centers", "-o", "ours.npy", "fit.km"))
        ours, others = quality(bench, "ours.npy"), quality(bench, "theirs.npy")
        for name in ours:
            target = 1 / 1.01 if fast and name == "error" else 1
            yield Result(ours[name], others[name], peer, target, unit="", name=name)


def label(bench: Bench, k: int) -> Iterator[Result]:
    rows = words(bench)
    bench.run(bench.km("fit", "--fast", "-k", k, "-o", "fit.km", rows))
    bench.run(bench.km("show", "--centers", "-o", "centers.npy", "fit.km"))
    fast, exact, top, score, step = bench.medians(*(
        bench.timing(bench.km(*command.split(), "-c", "fit.km", rows))
        for command in ("assign --fast -o fast.npy", "assign -o exact.npy", "assign --top 8",
                        "eval", "step")))
    missed = np.load(bench.scratch / "fast.npy") != np.load(bench.scratch / "exact.npy")
    yield Result(fast, exact, "exact labels", 10, name="km-assign --fast")
    yield Result(float(missed.mean()), 0.1, "limit", 1, unit="", name="labels that differ")
    yield Result(score, 3 * step, "3 passes", 1, name="km-eval")
    result = Result(top, name="km-assign --top 8")
    if bench.peers:
        answer = bench.peers.ask("search", path=rows, centers=bench.scratch / "centers.npy", top=8)
        result.theirs, result.against, result.target = answer["seconds"], "Faiss", 2
    yield result


def cases() -> Iterator[Case]:
    for k in 4096, 16384:
        yield Case(f"large words k={k} --fast", partial(fit, k=k, fast=True))
    yield Case("large words k=4096 default", partial(fit, k=4096, fast=False))
    yield Case("large words k=16384 labels", partial(label, k=16384))
    yield Case("large 5Mx128 k=100000 --fast", partial(fit, k=100_000, fast=True, table=MANY))
