"""Default features exclude identifiers, weights and truth, and the loader stops in doubt."""

import numpy as np
import pandas as pd
import pytest

from hepnb import InputError
from hepnb.data import o2
from hepnb.data.chapters import BayesParameters, PidParameters
from hepnb.data.loader import Loader

ROW_COUNT = 2000
RNG = np.random.default_rng(1)
Y = np.arange(ROW_COUNT) % 2
FLOATS = RNG.exponential(size=ROW_COUNT)
INTEGERS = RNG.integers(100, size=ROW_COUNT)


@pytest.mark.parametrize(
    ("names", "values", "reason"),
    [
        (
            "eventNumber EVENT_NUMBER evt ievt eventnumber fIndexCollisions run runNumber "
            "luminosityBlock track_id Kplus_ID entry index EventInfo.eventNumber nCandidate",
            INTEGERS,
            "identifier",
        ),
        (
            "weight genWeight mcweight evt_wgt weight_pileup w w_up sig_sw xsec lepSF "
            "puW totalW w_total XSection kfactor norm",
            FLOATS,
            "weight",
        ),
        ("mc_pdg fPdgCode B_TRUEID true_energy gen_pt truthType B_BKGCAT isMC", INTEGERS, "truth"),
        ("isSignal is_background label target isMatched isPrompt mother", Y, "class label"),
    ],
)
def test_train_and_test_excludes_columns_by_name(load, gaussians, names, values, reason):
    loader, _, _ = load(gaussians().assign(**dict.fromkeys(names.split(), values)))
    assert loader.features == ["a", "b"]
    assert [name for name in names.split() if reason not in loader.left_out[name]] == []


def test_train_and_test_stops_for_float_clock_with_class_dependent_range(load, gaussians):
    table = gaussians()
    seconds = 1.7e9 + np.random.default_rng(1).uniform(0, 1e6, len(table)) * (1 + 3 * table.y)
    with pytest.raises(InputError, match="evtTime"):
        load(table.assign(evtTime=seconds))


def test_train_and_test_keeps_measurements_with_similar_names(load, gaussians):
    names = "W w_mass refractive_index event_energy timespread_weighted fTPCSignal signal mCorr"
    extra = dict.fromkeys(names.split(), FLOATS)
    extra |= {"tight_id": INTEGERS % 2, "n_hits": INTEGERS, "w": RNG.normal(size=ROW_COUNT)}
    extra |= {"energy_ev": np.float32(1e15 * FLOATS), "separating": Y + FLOATS / 100}
    loader, train, _ = load(gaussians().assign(**extra))
    assert loader.features == ["a", "b", *extra]
    assert set(train.table[loader.features].dtypes) == {np.dtype(np.float32)}


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        (np.arange(ROW_COUNT) // 4, "counter"),
        (np.arange(ROW_COUNT) + 5000.0 * Y, "counter"),
        (RNG.permutation(ROW_COUNT) + 2**40, "different integer"),
    ],
)
def test_train_and_test_excludes_columns_by_content(load, gaussians, values, reason):
    loader, _, _ = load(gaussians().assign(c=values))
    assert loader.features == ["a", "b"]
    assert reason in loader.left_out["c"]


def test_train_and_test_excludes_file_constants_and_one_sided_truth(load, gaussians, tmp_path):
    signal, background = (gaussians(seed=seed).drop(columns="y") for seed in (0, 1))
    signal.assign(c=0.5, mc_pdg=13, weight=2.0, evt=INTEGERS).to_parquet(tmp_path / "s.parquet")
    background.assign(c=0.7).to_parquet(tmp_path / "b.parquet")
    loader, _, _ = load({"signal": tmp_path / "s.parquet", "background": tmp_path / "b.parquet"})
    assert loader.features == ["a", "b"]
    assert loader.left_out.keys() == {"c", "mc_pdg", "weight", "evt"}
    with pytest.raises(InputError, match="'d' is absent from some of the files"):
        load({"signal": signal.assign(d=FLOATS), "background": background})


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (FLOATS * Y, "constant throughout class 'background'"),
        (np.where(Y, FLOATS, np.nan), "missing throughout class 'background'"),
        (np.where(Y, FLOATS, -999), "missing throughout class 'background'"),
        (np.where(Y, 11 + 2 * (INTEGERS % 2), 211 + INTEGERS % 3), "determines the class"),
        (RNG.integers(np.where(Y, 2000, 8000)), "range depends on the class"),
        (300_000 + INTEGERS + 50 * Y, "range depends on the class"),
    ],
)
def test_train_and_test_asks_for_features_in_doubt(load, gaussians, values, message):
    table = gaussians().assign(c=values)
    with pytest.raises(InputError, match=f"'c' .*{message}.*`features`"):
        load(table)
    assert load(table, features=["a", "c"])[0].features == ["a", "c"]


def test_train_and_test_keeps_charge_sign_among_several_species():
    data = {
        name: pd.DataFrame({"x": RNG.normal(size=200), "q": sign})
        for name, sign in {"pi+": 1, "pi-": -1, "p": 1}.items()
    }
    loader = Loader(BayesParameters.checked({"data": data, "output": "unused"}))
    loader.train_and_test()
    assert loader.features == ["x", "q"]


def test_train_and_test_keeps_usual_o2_columns():
    table = pd.DataFrame(RNG.random((ROW_COUNT, len(o2.COLUMNS))), columns=o2.COLUMNS)
    table = table.assign(fSign=2 * Y - 1, fPdgCode=211 * (2 * Y - 1), fTPCNSigmaPi=FLOATS)
    values = {"data": table, "label": "fPdgCode", "species": [211, -211], "output": "unused"}
    loader = Loader(PidParameters.checked(values))
    loader.train_and_test()
    assert loader.features == o2.COLUMNS
