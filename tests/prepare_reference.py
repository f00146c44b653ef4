"""Preparations by NumPy, as scikit-learn's SimpleImputer, StandardScaler and OneHotEncoder do them.

usage: prepare_reference.py table SEED ROWS      prints a random raw table
       prepare_reference.py check TABLE MODEL.json LABELS.csv
       prepare_reference.py profile TABLE PROFILE.json LABELS.csv
"""
import csv
import json
import sys
from collections import Counter

import numpy as np

RADIUS = 6371.0088


def table(seed, rows):
    random = np.random.default_rng(seed)
    out = csv.writer(sys.stdout, lineterminator="\n")
    out.writerow("id lon age plan spend store lat w".split())
    plans = ["basic", "it's \"pro\", + tax", "Team", "team", "3+", "2"]
    for row in range(rows):
        group = random.integers(4)
        cells = [
            round((175 + 3 * group + random.normal() + 180) % 360 - 180, 4),
            round(random.normal(30 + 8 * group, 5) * (9 if random.random() < 0.01 else 1), 1),
            plans[group if random.random() < 0.7 else random.integers(6)],
            round(random.lognormal(group + 2, 1) * (-1 if random.random() < 0.05 else 1), 2),
            10 * random.integers(3),
            round(-17 + group % 2 * 4 + random.normal(), 4),
        ]
        gaps = random.random(6) < [0, 0.03, 0.03, 0.03, 0.03, 0]
        out.writerow([row, *["" if gap else cell for cell, gap in zip(cells, gaps)], 1 + row % 3])


def read(path):
    with open(path, newline="") as file:
        header, *rows = csv.reader(file)
    return dict(zip(header, map(np.array, zip(*rows))))


def numbers(cells):
    return np.array([float(cell or "nan") for cell in cells])


def check(columns, model, labels):
    chosen = model["preparation"]
    listed = {key: chosen.get(key, "").split(",") for key in ("categories", "log", "geo")}
    weights = numbers(columns["w"]) if model["weight_column"] else np.ones(len(labels["id"]))
    used = labels["cluster"] != ""
    weights, cluster = weights[used], labels["cluster"][used].astype(int)
    columns = {name: cells[used] for name, cells in columns.items()}
    standardized = model["metric"] == "standardized"

    def mean(values, rows=slice(None)):
        return np.average(values[rows], weights=weights[rows], axis=0)

    def centers(values):
        return np.array([mean(values, cluster == c) for c in range(cluster.max() + 1)])

    shown, distances = {}, 0
    for name in dict.fromkeys(each.split("=")[0] for each in model["columns"]):
        if name in listed["categories"]:
            for level in set(columns[name]):
                x = (columns[name] == level) * 1.0
                shown[f"{name}={level or 'NA'}"] = centers(x)
                distances += (x[:, None] - centers(x)) ** 2
        elif name not in listed["geo"]:
            x = numbers(columns[name])
            known = ~np.isnan(x)
            median = np.median(np.repeat(x[known], weights[known].astype(int)))
            x[~known] = median if chosen["missing"] == "median" else mean(x, known)
            if name in listed["log"]:
                x = np.sign(x) * np.log1p(abs(x))
            variance = mean((x - mean(x)) ** 2)
            reach = float(chosen.get("clip", "inf")) * variance**0.5
            x = np.clip(x, mean(x) - reach, mean(x) + reach)
            own = centers(x)
            shown[name] = np.sign(own) * np.expm1(abs(own)) if name in listed["log"] else own
            distances += (x[:, None] - own) ** 2 / (variance if standardized else 1)
    if "geo" in chosen:
        lat, lon = (np.radians(numbers(columns[name])) for name in listed["geo"])
        x = RADIUS * np.c_[np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)]
        own = centers(x)
        own *= RADIUS / np.linalg.norm(own, axis=1)[:, None]
        shown["lat"] = np.degrees(np.arcsin(own[:, 2] / RADIUS))
        shown["lon"] = np.degrees(np.arctan2(own[:, 1], own[:, 0]))
        scale = mean((x - mean(x)) ** 2).sum() / 2 if standardized else 1
        distances += ((x[:, None] - own) ** 2).sum(axis=2) / scale
        assert model["columns"].index("lat") < model["columns"].index("lon")

    # The fit is a fixed point of Lloyd's algorithm on these features.
    fit = model["fits"][0]
    assert sorted(shown) == sorted(model["columns"]), model["columns"]
    expected = np.array([shown[name] for name in model["columns"]]).T
    np.testing.assert_allclose(fit["centers"], expected, rtol=1e-9, atol=1e-9)
    np.testing.assert_array_equal(distances.argmin(axis=1), cluster)
    np.testing.assert_allclose(fit["objective"], distances.min(axis=1) @ weights, rtol=1e-9)


def profile(columns, report, labels):
    for number, cluster in enumerate(report["clusters"]):
        rows = labels["cluster"] == str(number)
        assert cluster["rows"] == rows.sum()
        assert list(cluster["columns"]) == list(columns)[1:]
        for name, found in cluster["columns"].items():
            cells = columns[name][rows]
            if name == "plan":
                assert found["levels"] == Counter(cell or "NA" for cell in cells)
            else:
                expected = [np.nanmean(numbers(cells)), np.nanmedian(numbers(cells))]
                np.testing.assert_allclose([found["mean"], found["median"]], expected, rtol=1e-9)


if sys.argv[1] == "table":
    table(int(sys.argv[2]), int(sys.argv[3]))
else:
    with open(sys.argv[3]) as file:
        action = {"check": check, "profile": profile}[sys.argv[1]]
        action(read(sys.argv[2]), json.load(file), read(sys.argv[4]))
