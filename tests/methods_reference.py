"""Each method in a few lines of NumPy, from its definition.

Usage: methods_reference.py METHOD ROWS.csv START.csv ITERATIONS
A last column named w holds weights.
Prints the fit as JSON. Mixtures have no variance floor here.
"""
import json
import sys

import numpy as np


def moments(x, shares):
    """Weight, mean and variance of each cluster, from each row's share in it."""
    totals = shares.sum(0)
    means = shares.T @ x / totals[:, None]
    squares = np.einsum("ic,icj->cj", shares, (x[:, None] - means) ** 2)
    return totals / totals.sum(), means, squares / totals[:, None]


def unit(x):
    return x / np.linalg.norm(x, axis=1, keepdims=True)


def hard(distances, w):
    return np.eye(distances.shape[1])[distances.argmin(1)] * w[:, None]


def kmeans(metric, x, w, centers, iterations):
    if metric == "cosine":
        x, centers = unit(x), unit(centers)
    whole = moments(x, w[:, None])[2]
    scales = whole if metric in ("standardized", "mahalanobis") else 1
    history = []
    for iteration in range(iterations + 1):
        if metric == "cosine":
            distances = 1 - x @ centers.T
        else:
            distances = ((x[:, None] - centers) ** 2 / scales).sum(2)
        objective = w @ distances.min(1)
        priors, means, variances = moments(x, hard(distances, w))
        if iteration == iterations:
            break
        history.append([objective, priors @ variances.mean(1)])
        centers = unit(means) if metric == "cosine" else means
        if metric == "mahalanobis":
            scales = np.maximum(variances, priors @ variances / 10)
            scales *= np.exp(np.log(whole).mean() - np.log(scales).mean(1, keepdims=True))
    return dict(objective=objective, centers=centers, variances=variances, priors=priors,
                labels=distances.argmin(1), history=history)


def gmm(x, w, centers, iterations):
    shares = hard(((x[:, None] - centers) ** 2).sum(2), w)
    history = []
    for iteration in range(iterations + 1):
        priors, centers, variances = moments(x, shares)
        if iteration:
            history[-1].append(priors @ variances.mean(1))
        terms = (x[:, None] - centers) ** 2 / variances + np.log(2 * np.pi * variances)
        joint = np.log(priors) - terms.sum(2) / 2
        densities = np.logaddexp.reduce(joint, axis=1)
        memberships = np.exp(joint - densities[:, None])
        shares = memberships * w[:, None]
        history.append([w @ densities])
    return dict(objective=w @ densities, centers=centers, variances=variances, priors=priors,
                labels=joint.argmax(1), history=history[:-1], densities=densities,
                memberships=memberships)


def main(method, rows_path, start_path, iterations):
    x, start = (np.loadtxt(path, delimiter=",", skiprows=1) for path in (rows_path, start_path))
    w = np.ones(len(x))
    with open(rows_path) as rows:
        if rows.readline().endswith(",w\n"):
            x, w = x[:, :-1], x[:, -1]
    arguments = x, w, start, int(iterations)
    fit = gmm(*arguments) if method == "gmm" else kmeans(method, *arguments)
    fit["sizes"] = np.bincount(fit["labels"])
    print(json.dumps(fit, default=np.ndarray.tolist))


main(*sys.argv[1:])
