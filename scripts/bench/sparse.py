"""Sparse rows against scikit-learn: Lloyd's algorithm on TF-IDF, and a default fit."""
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np

from .harness import Bench, Case
from .results import Failure, Result
from .tables import Array, cached

ROWS, TERMS, WORDS, TOPICS, MOVES = 300_000, 200_000, 73, 100, 10


def save_csr(output: BinaryIO, offsets: Array, indexes: Array, values: Array) -> None:
    np.savez(output, indices=indexes.astype(np.int32), indptr=offsets.astype(np.int32),
             format=b"csr", shape=(len(offsets) - 1, TERMS), data=values.astype(np.float32))


def write_documents(output: BinaryIO) -> None:
    """About 20M values. Words follow Zipf's law; a third of them in an order of the topic's own."""
    random = np.random.default_rng(0)
    rows = np.repeat(np.arange(ROWS), random.poisson(WORDS * random.gamma(4, 1 / 4, ROWS)) + 1)
    ranks = (TERMS ** random.random(len(rows))).astype(np.int64) - 1
    shifts = random.integers(0, TERMS, TOPICS)[random.integers(0, TOPICS, ROWS)]
    ranks += shifts[rows] * (random.random(len(rows)) < 1 / 3)
    cells, counts = np.unique(rows * TERMS + random.permutation(TERMS)[ranks % TERMS],
                              return_counts=True)
    rows, terms = np.divmod(cells, TERMS)
    values = counts * (1 + np.log((1 + ROWS) / (1 + np.bincount(terms))))[terms]
    values /= np.sqrt(np.bincount(rows, values ** 2))[rows]
    save_csr(output, np.searchsorted(rows, np.arange(ROWS + 1)), terms, values)


def documents(bench: Bench) -> Path:
    return cached(bench.data / "tfidf.npz", write_documents)


def lloyd(bench: Bench, k: int, target: float) -> Iterator[Result]:
    """From the first k rows. km's time includes reading the file, and its last, measuring pass."""
    rows, start = documents(bench), bench.scratch / "start.npz"
    with np.load(rows) as table, start.open("wb") as output:
        offsets = table["indptr"][:k + 1]
        save_csr(output, offsets, table["indices"][:offsets[-1]], table["data"][:offsets[-1]])
    answers = []

    def theirs() -> float:
        assert bench.peers
        answers.append(bench.peers.ask("sparse_fit", path=rows, k=k, start=start, moves=MOVES))
        return float(answers[-1]["seconds"])

    ours = bench.km("fit", "--from", start, "--max-iter", MOVES, "--tol", 0, "-o", "fit.km", rows)
    yield bench.versus(bench.timing(ours), theirs if bench.peers else None, "scikit-learn", target)
    fit = bench.fits("fit.km")[0]
    if answers and (fit["iterations"] != answers[0]["moves"]
                    or abs(fit["objective"] / answers[0]["objective"] - 1) > 1e-3):
        raise Failure(f"km reached {fit['objective']}, and scikit-learn {answers[0]}")


def default_fit(bench: Bench, k: int) -> Iterator[Result]:
    seconds = bench.run(bench.km("fit", "-k", k, "-o", "fit.km", documents(bench)))
    if not bench.peers:
        yield Result(seconds)
        return
    answer = bench.peers.ask("sparse_fit", path=documents(bench), k=k)
    yield Result(seconds, answer["seconds"], "scikit-learn", 1)
    yield Result(bench.fits("fit.km")[0]["objective"], answer["objective"], "scikit-learn", 1,
                 unit="", name="objective")


def cases() -> Iterator[Case]:
    for k, target in (20, 4), (256, 20):
        yield Case(f"sparse 300kx200k k={k} lloyd", partial(lloyd, k=k, target=target))
    yield Case("sparse 300kx200k k=20 default", partial(default_fit, k=20))
