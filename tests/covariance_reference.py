"""EM for each kind of covariance, in NumPy and from the definitions, with no floors.

Usage: covariance_reference.py KIND ROWS.csv ITERATIONS <START.json
The start is a fit as km-show --json gives it. A last column named w holds weights.
Prints the fit that the iterations lead to, as JSON.
"""
import json
import sys

import numpy as np

kind, path, iterations = sys.argv[1:]
x = np.loadtxt(path, delimiter=",", skiprows=1)
w = np.ones(len(x))
with open(path) as rows:
    if rows.readline().endswith(",w\n"):
        x, w = x[:, :-1], x[:, -1]
start = json.load(sys.stdin)
priors, centers = np.array(start["priors"]), np.array(start["centers"])
covariances = np.array(start.get("covariances") or [np.diag(v) for v in start["variances"]])
k, d = centers.shape

for iteration in range(int(iterations) + 1):
    if iteration:
        shares = memberships * w[:, None]  # noqa: F821
        priors = shares.sum(0) / w.sum()
        centers = shares.T @ x / shares.sum(0)[:, None]
        covariances = np.array([np.cov(x.T, aweights=s, ddof=0) for s in shares.T])
        if kind == "tied":
            covariances[:] = np.tensordot(priors, covariances, 1)
        if kind == "spherical":
            covariances = np.array([np.eye(d) * np.trace(c) / d for c in covariances])
    offsets = x[:, None] - centers
    distances = np.einsum("nki,kij,nkj->nk", offsets, np.linalg.inv(covariances), offsets)
    joint = np.log(priors) - (distances + np.linalg.slogdet(2 * np.pi * covariances)[1]) / 2
    densities = np.logaddexp.reduce(joint, axis=1)
    memberships = np.exp(joint - densities[:, None])

free = {"full": k * d * (d + 1) / 2, "tied": d * (d + 1) / 2, "spherical": k}[kind] + k * d + k - 1
ranked = np.argsort(-joint, axis=1)[:, :2]
print(json.dumps(dict(
    objective=w @ densities, bic=free * np.log(w.sum()) - 2 * w @ densities, priors=priors,
    centers=centers, covariances=covariances, variances=np.einsum("kii->ki", covariances),
    memberships=np.c_[memberships, densities],
    top=np.stack([ranked, np.take_along_axis(distances, ranked, 1)], 2),
), default=np.ndarray.tolist))
