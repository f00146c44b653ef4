"""km from Python, with .npy both ways.

    from from_python import kmeans
    centers, labels = kmeans(rows, 100, "--metric", "cosine")
"""
import io
import subprocess
import tempfile
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def array_from(*command: str) -> Array:
    written = subprocess.check_output([*command, "--to", "npy"])
    array: Array = np.load(io.BytesIO(written))
    return array


def kmeans(rows: Array, k: int, *options: str) -> tuple[Array, Array]:
    """The centers, and each row's cluster: -1 if it has a NaN. Options are those of km-fit."""
    with tempfile.TemporaryDirectory() as folder:
        table, model = f"{folder}/rows.npy", f"{folder}/model.km"
        np.save(table, rows)
        subprocess.check_call(["km-fit", "-q", "-k", str(k), *options, "-o", model, table])
        return array_from("km-show", model), array_from("km-assign", "-c", model, table)
