"""Runs under the peers' Python: answers each JSON request on stdin with one line of JSON.

Only the library's own call is timed, on rows that are already in memory.
"""
import json
import sys
import time
import warnings
from collections.abc import Callable
from functools import lru_cache
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Message = dict[str, Any]


@lru_cache(maxsize=1)
def load(path: str) -> Array:
    rows: Array = np.load(path)
    return rows.astype(np.float32) if rows.dtype == np.uint8 else rows


def timed(call: Callable[[], object]) -> float:
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def sse(rows: Array, centers: Array, labels: Array) -> float:
    """In float64: the peers' own totals of millions of float32 terms drift by percents."""
    step = max(1, 100_000 // rows.shape[1])
    centers = centers.astype(np.float64)
    return sum(float(np.square(rows[i:i + step] - centers[labels[i:i + step]]).sum())
               for i in range(0, len(rows), step))


def fit_estimator(model: Any, rows: Array) -> Message:
    seconds = timed(lambda: model.fit(rows))
    return {"seconds": seconds, "moves": int(model.n_iter_),
            "objective": sse(rows, model.cluster_centers_, model.labels_)}


def fit_faiss(rows: Array, start: Array, moves: int) -> Message:
    narrow = rows.astype(np.float32, copy=False)
    # Past max_points_per_centroid, Faiss trains on a sample.
    model = import_module("faiss").Kmeans(
        rows.shape[1], len(start), niter=moves, min_points_per_centroid=1,
        max_points_per_centroid=len(rows))
    seconds = timed(lambda: model.train(narrow, init_centroids=start.astype(np.float32)))
    return {"seconds": seconds, "moves": len(model.obj),
            "objective": sse(rows, model.centroids, model.assign(narrow)[1])}


def lloyd(peer: str, path: str, start: str, moves: int, count: int) -> Message:
    rows = load(path)[:count]
    centers = np.load(start).astype(rows.dtype)
    if peer == "faiss":
        return fit_faiss(rows, centers, moves)
    library = import_module("sklearnex.cluster" if peer == "intelex" else "sklearn.cluster")
    model = library.KMeans(len(centers), init=centers, n_init=1, max_iter=moves, tol=0,
                           algorithm="elkan" if peer == "elkan" else "lloyd")
    return fit_estimator(model, rows)


def default_fits(path: str, ks: list[int]) -> Message:
    library = import_module("sklearn.cluster")
    fits = [fit_estimator(library.KMeans(k, random_state=0), load(path)) for k in ks]
    return {"seconds": sum(fit["seconds"] for fit in fits),
            "objectives": [fit["objective"] for fit in fits]}


def sparse_fit(path: str, k: int, start: str | None = None, moves: int = 300) -> Message:
    """From the given centers, or else with all defaults."""
    read = import_module("scipy.sparse").load_npz
    rows = read(path)
    given = {"init": read(start).toarray(), "n_init": 1, "tol": 0} if start else {}
    model = import_module("sklearn.cluster").KMeans(k, max_iter=moves, random_state=0, **given)
    seconds = timed(lambda: model.fit(rows))
    centers = model.cluster_centers_.astype(np.float64)
    rows, labels = rows.astype(np.float64).tocoo(), model.labels_
    products = rows.data @ (rows.data - 2 * centers[labels[rows.row], rows.col])
    return {"seconds": seconds, "moves": int(model.n_iter_),
            "objective": float(products + np.square(centers).sum(1)[labels].sum())}


def run_em(model: Any, rows: NDArray[Any]) -> Message:
    seconds = timed(lambda: model.fit(rows))
    return {"seconds": seconds, "moves": int(model.n_iter_),
            "objective": float(model.score_samples(rows).sum(dtype=np.float64))}


def mixture(path: str, start: str, moves: int) -> Message:
    """EM from the groups that one hard assignment to the starting centers gives."""
    rows = load(path)
    centers = np.load(start)
    labels = import_module("sklearn.metrics").pairwise_distances_argmin(rows, centers)
    groups = [rows[labels == label].astype(np.float64) for label in range(len(centers))]
    model = import_module("sklearn.mixture").GaussianMixture(
        len(centers), covariance_type="diag", tol=0, max_iter=moves,
        weights_init=np.array([len(group) / len(rows) for group in groups], rows.dtype),
        means_init=np.array([group.mean(0) for group in groups], rows.dtype),
        precisions_init=np.array([1 / (group.var(0) + 1e-6) for group in groups], rows.dtype))
    return run_em(model, rows)


def full_mixture(path: str, start: Message, moves: int) -> Message:
    """EM from the parameters of one of km's fits."""
    rows = load(path)
    priors = np.array(start["priors"], rows.dtype)
    model = import_module("sklearn.mixture").GaussianMixture(
        len(priors), tol=0, max_iter=moves, weights_init=priors / priors.sum(),
        means_init=np.array(start["centers"], rows.dtype),
        precisions_init=np.linalg.inv(start["covariances"]).astype(rows.dtype))
    return run_em(model, rows)


def predict(path: str, start: str) -> Message:
    rows = load(path)
    centers = np.load(start).astype(rows.dtype)
    model = import_module("sklearn.cluster").KMeans(len(centers), init=centers, n_init=1)
    model.fit(centers)
    return {"seconds": timed(lambda: model.predict(rows))}


def train(path: str, k: int, two_levels: bool, output: str) -> Message:
    """Faiss's own ways to many centers, with their defaults."""
    rows = load(path)
    began = time.perf_counter()
    if two_levels:
        cluster = import_module("faiss.contrib.clustering").two_level_clustering
        centers = cluster(rows, round(k ** 0.5), k, verbose=False)[0]
    else:
        model = import_module("faiss").Kmeans(rows.shape[1], k)
        model.train(rows)
        centers = model.centroids
    seconds = time.perf_counter() - began
    np.save(output, centers)
    return {"seconds": seconds}


def search(path: str, centers: str, top: int) -> Message:
    rows, points = load(path), np.load(centers).astype(np.float32)
    return {"seconds": timed(lambda: import_module("faiss").knn(rows, points, top))}


def inverted_file(path: str, queries: str, centers: str, lists: str, share: float) -> Message:
    """The queries' mean squared distance from the centers; how many of their ten nearest rows are
    missed by probing enough lists to scan that share of the rows; and k × Σ size² / rows²."""
    knn = import_module("faiss").knn
    points, labels, held = np.load(centers).astype(np.float32), np.load(lists), np.load(queries)
    sizes = np.bincount(labels, minlength=len(points)) / len(labels)
    distances, probed = knn(held, points, round(4 * share * len(points)))
    wanted = labels[knn(held, load(path), 10)[1]]
    found = (probed[:, :, None] == wanted[:, None, :]).mean(2).cumsum(1).mean(0)
    return {"error": float(distances[:, 0].mean()),
            "1 - recall": 1 - float(np.interp(share, sizes[probed].cumsum(1).mean(0), found)),
            "imbalance": float(len(sizes) * np.square(sizes).sum())}


def read_csv(path: str) -> Message:
    polars = import_module("polars")
    return {"seconds": timed(lambda: polars.read_csv(path))}


def write_parquet(path: str, target: str, group_rows: int | None) -> Message:
    arrow, rows = import_module("pyarrow"), np.load(path)
    vectors = arrow.FixedSizeListArray.from_arrays(rows.ravel(), rows.shape[1])
    table = arrow.table({"id": np.arange(len(rows)), "embedding": vectors})
    import_module("pyarrow.parquet").write_table(table, target, row_group_size=group_rows)
    return {}


def read_parquet(path: str) -> Message:
    parquet = import_module("pyarrow.parquet")
    return {"seconds": timed(lambda: parquet.read_table(path))}


def segment(path: str, k: int) -> Message:
    pandas, compose = import_module("pandas"), import_module("sklearn.compose")
    steps, cluster = import_module("sklearn.preprocessing"), import_module("sklearn.cluster")

    def work() -> None:
        table = pandas.read_csv(path, index_col=0)
        numbers = table.select_dtypes("number").columns
        features = compose.make_column_transformer(
            (steps.StandardScaler(), numbers), remainder=steps.OneHotEncoder(sparse_output=False))
        cluster.KMeans(k, random_state=0).fit(features.fit_transform(table))

    return {"seconds": timed(work)}


def versions() -> Message:
    names = ("sklearn", "sklearnex", "faiss", "polars")
    packages = {"sklearn": "scikit-learn", "sklearnex": "scikit-learn-intelex"}
    metadata = import_module("importlib.metadata")
    return {packages.get(name, name):
            getattr(import_module(name), "__version__", None) or metadata.version(packages[name])
            for name in names}


def serve() -> None:
    warnings.simplefilter("ignore")  # every fit here is stopped before it converges
    jobs: list[Callable[..., Message]] = [lloyd, default_fits, mixture, full_mixture,
                                          predict, read_csv, segment, versions, sparse_fit,
                                          write_parquet, read_parquet,
                                          train, search, inverted_file]
    by_name = {job.__name__: job for job in jobs}
    for line in sys.stdin:
        name, arguments = json.loads(line)
        print(json.dumps(by_name[name](**arguments)), flush=True)


if __name__ == "__main__":
    serve()
