"""Decorrelation from a narrow resonance's mass, beside plain XGBoost and hep_ml's flatness loss.

Every model is measured on a million fresh background rows, at the signal efficiency of our cut.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from hep_ml.gradientboosting import UGradientBoostingClassifier
from hep_ml.losses import BinFlatnessLossFunction
from timing import timed
from xgboost import XGBClassifier

from hepnb.analysis.candidate import Candidate, CutRule
from hepnb.analysis.shape import MassSpectrum, preserve_shape
from hepnb.data.sample import Sample
from hepnb.methods.training import Training
from hepnb.models.scorers import Trees
from hepnb.models.store import Model

sys.path.append(str(Path(__file__).parents[1]))
import resonances  # noqa: E402

FEATURES = ["pt1", "pt2", "delta_eta", "delta_phi", "isolation", "vertex"]
ROWS_PER_CLASS = 50_000
TRAINING_SEED = 11
FRESH_SEED = 12
FLATNESS_COEFFICIENTS = (3, 30, 100)


def train_plain(table):
    return XGBClassifier().fit(table[FEATURES].to_numpy(), table.y)


def train_ours(table, plain):
    rows = Sample(table, table.y.to_numpy(np.int8), np.ones(len(table)), np.arange(len(table)))
    training = Training.of(rows, FEATURES, seed=0)
    validation_rows = rows[training.validated]
    model = Model("BDT", Trees(plain.get_booster(), FEATURES), [], {})
    rule = CutRule("rejection", 0.99, (1, 1))
    scores = model.scorer.log_odds(validation_rows.table)
    candidate = rule.apply(Candidate(model, validation_rows, scores))
    spectrum = MassSpectrum.from_rows(rows, "mass", model, "signal", [])
    return preserve_shape(candidate, training, spectrum, rule).model


def train_flatness_loss(table, coefficient):
    loss = BinFlatnessLossFunction(["mass"], 0, n_bins=20, fl_coefficient=coefficient)
    model = UGradientBoostingClassifier(
        loss, n_estimators=100, max_depth=5, train_features=FEATURES, random_state=0
    )
    return model.fit(table[[*FEATURES, "mass"]], table.y)


def train_ideal(kind):
    """The limit for any flat cut: a BDT on many rows, with background only at the peak's mass."""
    pool = resonances.generate_candidates(4_000_000, False, kind, TRAINING_SEED)
    pulls = (pool.mass - resonances.PEAK_MASS) / resonances.PEAK_WIDTH
    background = pool[np.random.default_rng(0).random(len(pool)) < np.exp(-(pulls**2) / 2)]
    signal = resonances.generate_candidates(len(background), True, kind, TRAINING_SEED)
    table = pd.concat([background, signal])
    model = XGBClassifier(n_estimators=300, max_depth=4, learning_rate=0.08, min_child_weight=20)
    return model.fit(table[FEATURES].to_numpy(), table.y)


def print_row(title, seconds, passed, mass):
    is_under_peak = np.abs(mass - resonances.PEAK_MASS) < 2 * resonances.PEAK_WIDTH
    print(
        f"| {title} | {seconds:.2f} | {resonances.compute_peak_ratio(mass, passed):.2f} "
        f"| {passed[is_under_peak].mean():.2%} | {passed.mean():.2%} |",
        flush=True,
    )


def compare_methods(kind, sidebands):
    table = resonances.generate_training_table(ROWS_PER_CLASS, kind, sidebands, TRAINING_SEED)
    signal = resonances.generate_candidates(100_000, True, kind, FRESH_SEED)
    background = resonances.generate_candidates(1_000_000, False, kind, FRESH_SEED)
    mass = background.mass.to_numpy()
    plain, plain_seconds = timed(lambda: train_plain(table))
    ours, seconds = timed(lambda: train_ours(table, plain))
    efficiency = np.mean(ours.predict_proba(signal).signal >= ours.threshold)
    title = f"{kind}, {'sidebands' if sidebands else 'full range'}"
    passed = ours.compiled().predict_proba(background).signal.to_numpy() >= ours.threshold
    print_row(f"{title}: ours, at efficiency {efficiency:.3f}", seconds, passed, mass)
    peers = {"XGBoost": (plain, plain_seconds)} | {
        f"hep_ml, coefficient {c}": timed(lambda c=c: train_flatness_loss(table, c))
        for c in FLATNESS_COEFFICIENTS
    }
    peers["ideal, under the peak"] = timed(lambda: train_ideal(kind))
    for name, (model, seconds) in peers.items():
        cut = np.quantile(model.predict_proba(signal[FEATURES])[:, 1], 1 - efficiency)
        passed = model.predict_proba(background[FEATURES])[:, 1] >= cut
        print_row(f"{title}: {name}", seconds, passed, mass)


if __name__ == "__main__":
    print("| Model | Seconds | Under the peak over beside it | Passed under it | Passed in all |")
    for kind in ("decays", "pairs"):
        for sidebands in (False, True):
            compare_methods(kind, sidebands)
