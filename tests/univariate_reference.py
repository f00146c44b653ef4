"""Compares km-fit on one feature with the textbook O(k n^2) program, on seeded random tables."""

import json
import subprocess
import sys

import numpy as np


def optimum(values, weights, k):
    """The least sum of squares. Each run is summed about its own last value, so nothing cancels."""
    order = np.argsort(values)
    values, weights = values[order], weights[order]
    least = np.full((k + 1, len(values) + 1), np.inf)
    least[:, 0] = 0
    for end in range(1, len(values) + 1):
        offsets, w = values[:end][::-1] - values[end - 1], weights[:end][::-1]
        costs = np.cumsum(w * offsets**2) - np.cumsum(w * offsets) ** 2 / np.cumsum(w)
        least[1:, end] = (least[:-1, :end][:, ::-1] + costs).min(axis=1)
    return least[k, -1]


SHAPES = [
    lambda rng, n: rng.normal(size=n),
    lambda rng, n: rng.lognormal(0, 3, n),
    lambda rng, n: np.arange(n, dtype=float),  # many partitions tie
    lambda rng, n: rng.integers(0, 40, n).astype(float),
    lambda rng, n: rng.normal(size=n) + 1e9 * rng.integers(0, 3, n),
    lambda rng, n: np.append(rng.normal(size=n - 2), [-3.4e38, 9.97e36]),
    lambda rng, n: np.arange(n) % 3 + 100.0 * (np.arange(n) // 3),  # many k tie
]

for seed in range(int(sys.argv[1])):
    rng = np.random.default_rng(seed)
    n = int(rng.integers(5, 400))
    k = int(rng.integers(1, n // 2 + 2))
    values = SHAPES[seed % len(SHAPES)](rng, n)
    weights = rng.lognormal(0, 2, n) if seed % 2 else np.ones(n)
    rows = "".join(f"{x!r},{w!r}\n" for x, w in zip(values.tolist(), weights.tolist()))
    command = f"km-fit -q -k {k} --weight w | km-show --json"
    shown = subprocess.check_output(command, shell=True, input=f"x,w\n{rows}".encode())
    got, expected = json.loads(shown)["fits"][0]["objective"], optimum(values, weights, k)
    if abs(got - expected) > 1e-8 * expected:
        sys.exit(f"seed {seed}, n {n}, k {k}: got {got}, expected {expected}")
