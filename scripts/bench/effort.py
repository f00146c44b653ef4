"""Bounds on sizes, --best and the exact fit of one feature: time, and the objective."""
import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from .fits import FASHION
from .harness import Bench, Case
from .results import Failure, Result
from .tables import Array, Table, cached, npy_file

# The network simplex of Lin, He and Xiao found 1.2813e11, given to five digits.
FASHION_BALANCED = 1.28135e11
MILLION = 1_000_000
SIZED = (Table(MILLION, 2, 1000, kind="uniform"), Table(MILLION, 2, 1000, kind="skewed"),
         Table(MILLION, 16, 1000, kind="distant"), Table(MILLION, 128, 1000))
DISTANT_GROUPS = 100
# The sum of squares and the seconds of one run of HG-means on one core of a Zen 5, by file and k.
HG_MEANS = {
    ("tsplib1060", 25): (606_604_988, 0.5), ("tsplib1060", 50): (255_695_704, 2.0),
    ("tsplib1060", 100): (97_473_089, 4.0), ("liver", 20): (80_317.1, 0.25),
}
SEEDS = 12


def rows_of(table: Table, folder: Path) -> Path:
    if table.kind not in ("skewed", "distant"):
        return npy_file(table, folder)
    random = np.random.default_rng(table.seed)
    rows = random.standard_normal((table.rows, table.dim), dtype=np.float32)
    if table.kind == "skewed":
        rows = np.exp(rows)
    else:
        groups = random.choice(DISTANT_GROUPS, table.rows, p=random.dirichlet([1] * DISTANT_GROUPS))
        rows += random.normal(0, 10, (DISTANT_GROUPS, table.dim))[groups]
    return cached(folder / f"{table.stem}.npy", lambda output: np.save(output, rows))


def against_default(bench: Bench, table: Table, option: str, times: int) -> Result:
    """Leaves the two fits in ours.km and default.km."""
    rows = rows_of(table, bench.data)
    ours, default = bench.medians(
        bench.timing(bench.km("fit", "-k", table.k, option, "-o", "ours.km", rows)),
        bench.timing(bench.km("fit", "-k", table.k, "-o", "default.km", rows)))
    return Result(ours, times * default, f"{times} default fits", 1)


def balanced(bench: Bench, table: Table, objective: float | None = None) -> Iterator[Result]:
    yield against_default(bench, table, "--balanced", 5)
    bench.run(bench.km("assign", "-c", "ours.km", "-o", "labels.npy", rows_of(table, bench.data)))
    sizes = np.bincount(np.load(bench.scratch / "labels.npy"), minlength=table.k)
    if sizes.max() - sizes.min() > 1:
        raise Failure(f"sizes from {sizes.min()} to {sizes.max()}")
    if objective:
        yield Result(bench.fits("ours.km")[0]["objective"], objective, "network simplex", 1,
                     unit="", name="objective")


def best_on_sample(bench: Bench, table: Table) -> Iterator[Result]:
    yield against_default(bench, table, "--best", 20)
    ours, default = (bench.fits(model)[0]["objective"] for model in ("ours.km", "default.km"))
    yield Result(ours, default, "default", 1, unit="", name="objective")


def best(bench: Bench, name: str, k: int) -> Iterator[Result]:
    rows = Path(os.environ["KM_DATA"]).resolve() / "records" / f"{name}.txt"
    objective, seconds = HG_MEANS[name, k]
    times, objectives = [], []
    for seed in range(SEEDS):
        times.append(bench.run(bench.km("fit", "-j1", "--best", "-k", k, "--seed", seed,
                                        "--skip", 1, "-o", "fit.km", rows)))
        objectives.append(bench.fits("fit.km")[0]["objective"])
    yield Result(float(np.median(times)), seconds, "HG-means, recorded", 2)
    yield Result(max(objectives), objective, "HG-means, recorded", 1, unit="", name="objective",
                 note=f"worst of {SEEDS} seeds")


def one_feature(bench: Bench, k: int) -> Iterator[Result]:
    """As many distinct values as the sample holds, against a search from k-means++."""
    def values() -> Array:
        random = np.random.default_rng(0)
        return random.choice(random.lognormal(size=30_000), (MILLION, 1))

    rows = cached(bench.data / "one-feature.npy", lambda output: np.save(output, values()))
    ours, lloyd = bench.medians(
        bench.timing(bench.km("fit", "-k", k, "-o", "ours.km", rows)),
        bench.timing(bench.km("fit", "-k", k, "--init", "kmeans++", "-o", "lloyd.km", rows)))
    yield Result(ours, lloyd, "--init kmeans++")
    ours, lloyd = (bench.fits(model)[0]["objective"] for model in ("ours.km", "lloyd.km"))
    yield Result(ours, lloyd, "--init kmeans++", 1, unit="", name="objective")


def cases() -> Iterator[Case]:
    fashion = replace(FASHION, k=10)
    yield Case(f"sizes {fashion}", partial(balanced, table=fashion, objective=FASHION_BALANCED))
    for table in SIZED:
        yield Case(f"sizes {table}", partial(balanced, table=table))
    for table in fashion, Table(MILLION, 19, 50):
        yield Case(f"best {table}", partial(best_on_sample, table=table))
    for name, k in HG_MEANS if "KM_DATA" in os.environ else ():
        yield Case(f"best {name} k={k}", partial(best, name=name, k=k))
    for k in 8, 256:
        yield Case(f"breaks 1Mx1 k={k}", partial(one_feature, k=k))
