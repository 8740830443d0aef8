"""Estimators and the reader on odd shapes, each beside the fastest library that does a like job."""

import tempfile
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import uproot
from sklearn.neighbors import KNeighborsClassifier
from timing import report, timed
from xgboost import XGBClassifier

import hepnb

rng = np.random.default_rng(0)


def problem(rows, columns, classes=2, gaps=0.0):
    y = rng.integers(classes, size=2 * rows)
    x = rng.normal(size=(2 * rows, columns)) + rng.normal(0, columns**-0.5, (classes, columns))[y]
    x[rng.random(x.shape) < gaps] = np.nan
    return x.astype(np.float32)[:rows], y[:rows], x.astype(np.float32)[rows:], y[rows:]


def race(name, peer, own, x, y, x_test, y_test, **options):
    own.fit(x[:200], y[:200]).predict(x[:10])
    (a, theirs), (b, ours) = (
        timed(lambda m=m: m.fit(x, y, **options).score(x_test, y_test)) for m in (peer, own)
    )
    report(name, theirs, ours, f"accuracy {a:.3f} and {b:.3f}")


SHAPES = {
    "small, 5,000 × 10": (5_000, 10),
    "tall, 500,000 × 10": (500_000, 10),
    "wide, 5,000 × 1,300": (5_000, 1_300),
    "12 classes, 50,000 × 20": (50_000, 20, 12),
    "half gaps, 50,000 × 20": (50_000, 20, 2, 0.5),
}
for name, shape in SHAPES.items():
    stumps = XGBClassifier(max_depth=1), hepnb.StumpBoostClassifier()
    weights = rng.exponential(size=shape[0])
    race(f"stumps, weighted, {name}", *stumps, *problem(*shape), sample_weight=weights)
for shape in [(5_000, 10), (50_000, 10), (50_000, 3), (10_000, 100)]:
    neighbours = KNeighborsClassifier(27, n_jobs=-1), hepnb.KNNBayesClassifier(metric="euclidean")
    race(f"kNN, {shape[0]:,} × {shape[1]}", *neighbours, *problem(*shape))


def write_root(table, path):
    with uproot.recreate(path) as file:
        file.mktree("t", dict(table.dtypes)).extend(dict(table.items()))


def write_hdf5(table, path):
    with h5py.File(path, "w") as file:
        file.create_group("t").update(dict(table.items()))


def read_hdf5(path):
    with h5py.File(path) as file:
        return pd.DataFrame({name: column[:] for name, column in file["t"].items()})


FORMATS = {
    "ROOT": (write_root, lambda path: uproot.open(path)["t"].arrays(library="pd")),
    "Parquet": (pd.DataFrame.to_parquet, pd.read_parquet),
    "HDF5": (write_hdf5, read_hdf5),
    "CSV": (lambda t, p: t.to_csv(p, index=False), lambda p: pd.read_csv(p, engine="pyarrow")),
}
with tempfile.TemporaryDirectory() as folder:
    for rows in (100_000, 1_000_000):
        table = pd.DataFrame(rng.standard_normal((rows, 20), np.float32)).add_prefix("x")
        for name, (write, read) in FORMATS.items():
            write(table, path := Path(folder, name))
            theirs, ours = (
                min(timed(lambda f=f, path=path: f(path))[1] for _ in range(3))
                for f in (read, hepnb.read_table)
            )
            report(f"read {name}, {rows:,} × 20", theirs, ours)
