#!/usr/bin/env python3
"""Trains the centers of an inverted file with km, loads them into Faiss, and prints its recall.

    faiss-index.py VECTORS.npy QUERIES.npy LISTS INDEX [KM_FIT_OPTION...]

The index ranks by cosine, and is written to INDEX. Give --fast for a quicker, rougher fit.
"""

import importlib
import io
import subprocess
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

faiss = importlib.import_module("faiss")
NEIGHBORS = 10


def unit_rows(path: str) -> NDArray[Any]:
    rows: NDArray[Any] = np.load(path).astype(np.float32)
    faiss.normalize_L2(rows)
    return rows


def train(path: str, lists: str, options: list[str]) -> NDArray[Any]:
    """Centers of length 1, in float32."""
    fit = ["km-fit", "-k", lists, "--metric", "cosine", *options, "--", path]
    show = ["km-show", "-q", "--to", "npy", "--type", "f32"]
    model = subprocess.check_output(fit)
    centers: NDArray[Any] = np.load(io.BytesIO(subprocess.check_output(show, input=model)))
    return centers


def main(vectors_path: str, queries_path: str, lists: str, index_path: str, *options: str) -> None:
    centers = train(vectors_path, lists, list(options))
    vectors, queries = unit_rows(vectors_path), unit_rows(queries_path)
    count, dim = centers.shape

    # An index whose quantizer has all its centers needs no training.
    quantizer = faiss.IndexFlatIP(dim)
    quantizer.add(centers)
    index = faiss.IndexIVFFlat(quantizer, dim, count, faiss.METRIC_INNER_PRODUCT)
    index.add(vectors)
    faiss.write_index(index, index_path)

    truth = faiss.knn(queries, vectors, NEIGHBORS, faiss.METRIC_INNER_PRODUCT)[1]
    print(f"lists probed  recall@{NEIGHBORS}")
    for probes in (1, 4, 16, 64):
        index.nprobe = probes
        found = index.search(queries, NEIGHBORS)[1]
        hits = (found[:, :, None] == truth[:, None, :]).sum()
        print(f"{probes:12}  {hits / truth.size:9.3f}")


if __name__ == "__main__":
    if len(sys.argv) < 5:
        sys.exit(__doc__)
    main(*sys.argv[1:])
