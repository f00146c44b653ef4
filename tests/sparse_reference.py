"""Sparse tables in every format that km reads, and k-means on them by dense NumPy."""
import json
import subprocess
import sys

import numpy as np


def topics(rng, rows, width, groups, length=12):
    """Row i is in group i mod `groups`, and draws most of its terms from that group's own."""
    table = np.zeros((rows, width))
    for i in range(rows):
        own = rng.integers(0, min(30, width // groups), length) * groups + i % groups
        terms = np.concatenate([own, rng.integers(0, width, length // 3)])
        table[i, terms] = rng.integers(1, 9, len(terms)) / 4
    table[0, 0] = table[-1, -1] = 1
    return table


def write_libsvm(path, table, labels, base=1):
    with open(path, "w") as file:
        for label, row in zip(labels, table):
            print(label, *(f"{j + base}:{float(row[j])!r}" for j in row.nonzero()[0]), file=file)


def write_npz(path, table, layout="csr", index="i4", value="f8", save=np.savez, shuffle=None):
    """As scipy.sparse.save_npz does. `shuffle` splits each value in two, out of order."""
    grid = table.T if layout == "csc" else table
    major, minor = grid.nonzero()
    data = grid[major, minor]
    if shuffle:
        major, minor = np.tile(major, 3), np.tile(minor, 3)
        data = np.r_[data / 2, 0 * data, data / 2]
        order = np.lexsort([shuffle.random(len(major)), major * (layout != "coo")])
        major, minor, data = major[order], minor[order], data[order]
    offsets = np.searchsorted(major, np.arange(len(grid) + 1))
    places = dict(row=major, col=minor) if layout == "coo" else dict(indices=minor, indptr=offsets)
    save(path, **{name: array.astype(index) for name, array in places.items()},
         format=layout.encode(), shape=table.shape, data=data.astype(value), _is_array=True)


def write_mtx(path, table, by_column):
    entries = np.argwhere(table.T)[:, ::-1] if by_column else np.argwhere(table)
    with open(path, "w") as file:
        print("%%MatrixMarket matrix coordinate real general\n%", file=file)
        print(*table.shape, len(entries), file=file)
        for i, j in entries:
            print(i + 1, j + 1, table[i, j], file=file)


def make():
    rng = np.random.default_rng(0)
    table = topics(rng, 600, 900, 4)
    np.save("dense.npy", table)
    write_libsvm("one.svm", table, np.arange(600) % 4)
    write_libsvm("zero.svm", table, np.arange(600) % 4, base=0)
    write_npz("csr.npz", table, value="f4")
    write_npz("long.npz", table, index="i8", value=">f2", save=np.savez_compressed)
    for layout in "csr", "csc", "coo":
        write_npz(f"shuffled-{layout}.npz", table, layout, shuffle=rng)
    write_mtx("rows.mtx", table, False)
    write_mtx("columns.mtx", table, True)
    with open("names.txt", "w") as file:
        print(*(f"t{j % 4}w{j // 4}" for j in range(900)), sep="\n", file=file)


def km(command):
    return subprocess.check_output(f"km-{command}".split(), text=True)


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def squares(rows, centers):
    return np.stack([np.square(rows - center).sum(1) for center in centers], 1)


def means(rows, weights, labels, k):
    return np.stack([np.average(rows[labels == c], 0, weights[labels == c]) for c in range(k)])


def lloyd(seed):
    """Three iterations from given centers, on a table of a random shape, sign and scale."""
    rng = np.random.default_rng(seed)
    k, width = [(3, 12), (7, 300), (40, 900), (70, 2500)][seed % 4]
    cosine, weighted = seed % 3 == 1, seed % 5 < 2
    table = topics(rng, 6 * k, width, k) * rng.uniform(-(seed % 2), 2, (6 * k, width))
    table *= 10.0 ** rng.integers(-40, 40)
    if seed % 6 == 0:
        table[:, 1] += 1e9 * np.abs(table).max()
    weights = rng.uniform(0.1, 3, len(table)) if weighted else np.ones(len(table))
    write_libsvm("t.svm", table, weights)
    rows, factor = (unit(table), 0.5) if cosine else (table, 1)
    centers = means(rows, weights, np.arange(len(rows)) % k, k)
    np.save("start.npy", centers)
    km("fit -q --from start.npy --max-iter 3 --tol 0 -o m.km t.svm"
       + " --metric cosine" * cosine + " --weight label" * weighted)
    fit = json.loads(km("show --json m.km"))["fits"][0]
    centers = unit(centers) if cosine else centers
    for step in fit["history"]:
        distances = squares(rows, centers)
        np.testing.assert_allclose(step["objective"], factor * weights @ distances.min(1), 1e-6)
        centers = means(rows, weights, distances.argmin(1), k)
        centers = unit(centers) if cosine else centers
    np.testing.assert_allclose(fit["centers"], centers, 1e-9, 1e-15 * np.abs(centers).max())
    distances = factor * squares(rows, np.array(fit["centers"]))
    np.testing.assert_allclose(fit["objective"], weights @ distances.min(1), 1e-9)
    assert fit["sizes"] == np.bincount(distances.argmin(1), minlength=k).tolist()
    top = np.loadtxt(km("assign -c m.km --top 3 --distance t.svm").splitlines()[1:], delimiter=",")
    assert (top[:, 1::2] == distances.argsort(1)[:, :3]).all()
    np.testing.assert_allclose(top[:, 2::2], np.sort(distances)[:, :3], 1e-9)


def scores(model):
    """km-eval's scores of a Euclidean model of one.svm, by their definitions."""
    rows = np.load("dense.npy")
    centers = np.array(json.loads(km(f"show --json {model}"))["fits"][0]["centers"])
    labels, k = squares(rows, centers).argmin(1), len(centers)
    sizes, mean = np.bincount(labels), means(rows, np.ones(len(rows)), labels, k)
    own = np.square(rows - mean[labels]).sum(1)
    between = sizes @ np.square(mean - rows.mean(0)).sum(1)
    radii = np.bincount(labels, np.sqrt(own)) / sizes
    gaps = np.sqrt(squares(mean, mean)) + np.diag([np.inf] * k)

    def silhouette(pairs):
        sums = np.stack([pairs[:, labels == c].sum(1) for c in range(k)], 1)
        inner = sums[np.arange(len(rows)), labels] / (sizes[labels] - 1)
        outer = np.where(labels[:, None] == np.arange(k), np.inf, sums / sizes).min(1)
        return np.mean((outer - inner) / np.maximum(inner, outer))

    lengths = np.square(rows).sum(1)
    pairs = lengths + lengths[:, None] - 2 * rows @ rows.T  # exact, as the values are quarters
    print(json.dumps([squares(rows, centers).min(1).sum(), own.sum(), between,
                      silhouette(np.sqrt(pairs)), silhouette(pairs),
                      between / own.sum() * (len(rows) - k) / (k - 1),
                      ((radii + radii[:, None]) / gaps).max(1).mean()]))


if __name__ == "__main__":
    job, *arguments = sys.argv[1:]
    if job == "lloyd":
        for number in range(int(arguments[0])):
            lloyd(number)
    else:
        {"make": make, "scores": scores}[job](*arguments)
