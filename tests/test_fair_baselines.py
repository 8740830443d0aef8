"""Without an optional parameter, a baseline keeps its strength or is reported as not run."""

import numpy as np
import pandas as pd
import pytest
from notebook_shell import execute_chapter_until

import hepnb
from hepnb.detectors import alice, cbm
from hepnb.methods.competition import choose_pointing_cut


@pytest.fixture(scope="module")
def candidates():
    return hepnb.simulate("cbm", 100)


@pytest.fixture(scope="module")
def tracks():
    return alice.with_baselines(alice.generate(4000))


def run_cbm_rules(data, output_directory, **parameters):
    parameters |= {"label": "label", "group": "event", "momenta": cbm.MOMENTA}
    parameters |= {"data": data, "tracks": ["track_pos", "track_neg"], "output": output_directory}
    return execute_chapter_until("cbm_competition", "## The paper's network", **parameters)


def measure_existing_rule(namespace):
    """The K0s efficiency and S/B within three widths, on the test rows."""
    rows = namespace["test_rows"]
    is_inside = np.abs(namespace["pulls_of"](rows)[:, 0]) < 3
    passed = namespace["existing"](rows)[is_inside, 0]
    is_true = rows.y[is_inside] == 0
    return passed[is_true].mean(), passed[is_true].sum() / passed[~is_true].sum()


def run_alice_baselines(table, output_directory, **parameters):
    defaults = alice.default_inputs("quick", 0)
    given = {name: defaults[name] for name in ("label", "momentum", "nsigma", "sigma", "species")}
    given |= {"data": table, "output": output_directory} | parameters
    return execute_chapter_until("alice_pid", "## Four ways around a gap", **given)


@pytest.mark.parametrize("sign", [1, -1])
def test_choose_pointing_cut_finds_column_and_direction(sign):
    generator = np.random.default_rng(0)
    is_signal = np.arange(4000) < 1000
    weight = generator.choice([2.0, 1.0, -0.3], len(is_signal))
    features = pd.DataFrame(generator.normal(size=(len(is_signal), 2)), columns=["weak", "strong"])
    features += sign * np.outer(is_signal, [1, 4])
    cut = choose_pointing_cut(features, is_signal, ~is_signal, weight)
    assert (cut.column, cut.is_upper_limit) == ("strong", sign < 0)
    efficiency = np.average(cut.get_mask(features)[is_signal], weights=weight[is_signal])
    assert 0.98 <= efficiency < 0.985


def test_choose_pointing_cut_keeps_signal_with_missing_values():
    features = pd.DataFrame({"chi2": [1, 1, np.nan, np.nan, 9, 9]})
    is_signal = np.arange(6) < 3
    cut = choose_pointing_cut(features, is_signal, ~is_signal, np.ones(6))
    assert cut.get_mask(features).tolist() == [True] * 4 + [False] * 2


@pytest.mark.parametrize("columns", [{}, {"constant": 1.0}, {"empty": np.nan}])
def test_choose_pointing_cut_without_useful_column_returns_none(columns):
    is_signal = np.arange(6) < 3
    features = pd.DataFrame(columns, index=range(6))
    assert choose_pointing_cut(features, is_signal, ~is_signal, np.ones(6)) is None


def test_existing_rule_without_pointing_is_as_strong(candidates, tmp_path):
    _, expected_ratio = measure_existing_rule(
        run_cbm_rules(candidates, tmp_path, pointing=cbm.POINTING)
    )
    namespace = run_cbm_rules(candidates, tmp_path)
    efficiency, ratio = measure_existing_rule(namespace)
    assert efficiency > 0.9
    assert ratio > 0.8 * expected_ratio
    assert str(namespace["pointing_cut"]) in namespace["baseline_notes"][0]


def test_existing_rule_with_event_numbers_that_restart_in_each_file(candidates, tmp_path):
    for file_index, rows in candidates.groupby(candidates.event // 5):
        rows.assign(event=rows.event % 5).to_parquet(tmp_path / f"v0_{file_index:02}.parquet")
    passed = []
    for data in (candidates, str(tmp_path / "v0_*.parquet")):
        namespace = run_cbm_rules(data, tmp_path / "output", pointing=cbm.POINTING)
        samples = namespace["train_rows"], namespace["test_rows"]
        masks = [pd.DataFrame(namespace["existing"](rows), rows.table.index) for rows in samples]
        passed.append(pd.concat(masks).sort_index())
    pd.testing.assert_frame_equal(*passed)


def test_nsigma_without_charge_uses_fsign(tracks, tmp_path):
    expected = run_alice_baselines(tracks, tmp_path, charge="fSign")["identified"]
    actual = run_alice_baselines(tracks, tmp_path)["identified"]
    assert actual.metrics("n-sigma, tuned", ["211", "-211"])["F1"].value > 0.9
    for name, accepted in expected.accepted.items():
        np.testing.assert_array_equal(actual.accepted[name], accepted)


def test_nsigma_without_any_charge_column_is_not_run(tracks, tmp_path):
    namespace = run_alice_baselines(tracks.drop(columns="fSign"), tmp_path)
    assert namespace["run"].checks["n-sigma"].status == "not run"
    assert not namespace["identified"].accepted


def test_nsigma_accepts_both_charges_of_merged_species(tracks, tmp_path):
    merged = tracks.assign(fPdgCode=tracks.fPdgCode.abs())
    namespace = run_alice_baselines(merged, tmp_path, species=[211, 321, 2212], sigma=None)
    assert namespace["identified"].metrics("n-sigma, tuned", ["211"])["recall"].value > 0.9
    assert namespace["run"].checks["Bayesian PID"].status == "not run"
