"""Scores by their textbook definitions: scores_reference.py ROWS LABELS [OPTION...].

ROWS is CSV with a header, where a column named truth holds classes, and LABELS is the output of
km-assign. The options are the metrics standardized and cosine.
"""

import json
import sys

import numpy as np


def silhouette(distances, labels):
    members = [labels == c for c in np.unique(labels)]
    sizes = np.array([m.sum() for m in members])
    totals = np.stack([distances[:, m].sum(1) for m in members], 1)
    own = np.stack(members, 1)
    company = own @ sizes - 1
    a = totals[own] / np.maximum(company, 1)
    b = np.where(own, np.inf, totals / sizes).min(1)
    return np.where(company > 0, (b - a) / np.maximum(a, b), 0).mean()


def agreement(truth, labels):
    table = np.array([[np.sum((truth == t) & (labels == c)) for c in np.unique(labels)]
                      for t in np.unique(truth)])
    same_class, same_cluster = truth[:, None] == truth, labels[:, None] == labels
    pairs = np.triu_indices(len(truth), 1)
    x, y = same_class[pairs], same_cluster[pairs]
    chance = x.mean() * y.mean()
    joint = table / table.sum()
    p, q = joint.sum(1), joint.sum(0)
    seen = joint > 0
    information = np.sum(joint[seen] * np.log(joint[seen] / np.outer(p, q)[seen]))
    return {"adjusted_rand": ((x & y).mean() - chance) / ((x.mean() + y.mean()) / 2 - chance),
            "nmi": 2 * information / -(p @ np.log(p) + q @ np.log(q))}


def scores(rows, labels, cosine):
    groups = [rows[labels == c] for c in np.unique(labels)]
    means = np.array([g.mean(0) for g in groups])
    within = sum(((g - g.mean(0)) ** 2).sum() for g in groups)
    between = ((rows - rows.mean(0)) ** 2).sum() - within
    radii = np.array([np.linalg.norm(g - g.mean(0), axis=1).mean() for g in groups])
    gaps = np.linalg.norm(means[:, None] - means, axis=2) + np.diag([np.inf] * len(groups))
    squares = sum((column[:, None] - column) ** 2 for column in rows.T)
    return {"within_ss": within, "between_ss": between,
            "silhouette": silhouette(1 - rows @ rows.T if cosine else np.sqrt(squares), labels),
            "silhouette_squared": silhouette(squares, labels),
            "calinski_harabasz": between / (len(groups) - 1) / within * (len(rows) - len(groups)),
            "davies_bouldin": ((radii[:, None] + radii) / gaps).max(1).mean()}


def main(rows_path, labels_path, *options):
    table = np.genfromtxt(rows_path, delimiter=",", names=True, dtype=None, encoding="utf-8")
    rows = np.stack([table[name] for name in table.dtype.names if name != "truth"], 1) * 1.0
    labels = np.loadtxt(labels_path, delimiter=",", skiprows=1, usecols=1)
    if "standardized" in options:
        rows /= rows.std(0)
    if "cosine" in options:
        rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    result = scores(rows, labels, "cosine" in options)
    if "truth" in table.dtype.names:
        result.update(agreement(table["truth"], labels))
    print(json.dumps(result))


main(*sys.argv[1:])
