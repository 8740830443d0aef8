"""`hepnb score` against the plain script, from a ROOT file to Parquet, each as a command."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import uproot
from timing import report, timed
from xgboost import XGBClassifier

from hepnb.models.export import to_onnx
from hepnb.models.runtime import ArrowModel
from hepnb.models.scorers import Trees
from hepnb.models.store import Model

NAMES = [f"x{i}" for i in range(20)]
PLAIN = """
import sys, uproot, xgboost
model = xgboost.XGBClassifier()
model.load_model("part_0.ubj")
table = uproot.open(sys.argv[1])["events"].arrays(library="pd")
table["signal"] = model.predict_proba(table.filter(like="x").to_numpy())[:, 1]
table[["event", "signal"]].to_parquet("plain.parquet")
"""
OURS = """
import sys, hepnb.cli
hepnb.cli.main(["score", ".", sys.argv[1], "--output", "ours.parquet", "--keep", "event"])
"""
PEAK = "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
rng = np.random.default_rng(0)


def events(n):
    return pd.DataFrame(rng.standard_normal((n, len(NAMES)), np.float32), columns=NAMES)


def write(name, rows):
    types = dict.fromkeys(NAMES, np.float32) | {"event": np.int64}
    with uproot.recreate(name, compression=uproot.ZSTD(1)) as file:
        tree = file.mktree("events", types)
        for first in range(0, rows, 100_000):
            tree.extend(dict(events(100_000).items()) | {"event": first + np.arange(100_000)})


def command(script, name):
    arguments = [sys.executable, "-c", script + PEAK, name]
    done, seconds = timed(lambda: subprocess.run(arguments, check=True, capture_output=True))
    return seconds, int(done.stdout.split()[-1]) * 1024 / 1e9


train = events(100_000).to_numpy()
y = np.sin(2 * train[:, :8]).sum(1) + train[:, 8] * train[:, 9] > rng.normal(size=len(train))
trained = XGBClassifier(n_estimators=400, max_depth=6, learning_rate=0.1).fit(train, y)
model = Model("BDT", Trees(trained.get_booster(), NAMES), [], {"signal": 0.5})

table, compiled, exported = events(500_000), model.compiled(), ArrowModel(to_onnx(model))
compiled.predict_proba(table[:10])
ours = timed(lambda: compiled.predict_proba(table))[1]
report("trees: XGBoost", timed(lambda: trained.predict_proba(table.to_numpy()))[1], ours)
report("trees: ONNX Runtime", timed(lambda: exported.predict_matrix(table.to_numpy()))[1], ours)

with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    for name, content in model.files().items():
        Path(name).write_bytes(content)
    for rows in (100_000, 2_000_000, 20_000_000):
        write("events.root", rows)
        (theirs, their_gb), (ours, gb) = (command(s, "events.root") for s in (PLAIN, OURS))
        a, b = (pd.read_parquet(f"{name}.parquet").signal for name in ("plain", "ours"))
        quality = f"{their_gb:.2f} and {gb:.2f} GB; scores within {(a - b).abs().max():.0e}"
        report(f"score {rows:,} rows", theirs, ours, quality)
