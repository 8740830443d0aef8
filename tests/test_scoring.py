import numpy as np
import pandas as pd
import pytest
import uproot
from distributed import Client, LocalCluster
from hypothesis import given, settings
from hypothesis import strategies as st
from xgboost import XGBClassifier

import hepnb
from hepnb.cli import main
from hepnb.models import scoring
from hepnb.models.compiled import CompiledTrees
from hepnb.models.scorers import Trees
from hepnb.models.store import Model

NAMES = ["a", "dE/dx"]


@pytest.fixture(scope="module")
def events():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(30_000, 2)), columns=NAMES, dtype=np.float32)
    table["a"] = table.a.mask(rng.random(len(table)) < 0.1)
    return table.assign(id=2**60 + np.arange(len(table)), signal=1)


@pytest.fixture(scope="module")
def trained(events):
    x = events[NAMES].to_numpy()
    return XGBClassifier(n_estimators=20).fit(x, ~(x[:, 0] < np.sin(3 * x[:, 1])))


@pytest.fixture(scope="module")
def run(trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    model = Model("BDT", Trees(trained.get_booster(), NAMES), [-999.0], {"signal": 0.7})
    for name, content in model.files().items():
        (folder / name).write_bytes(content)
    return folder


def write(table, path):
    if path.suffix == ".csv":
        table.to_csv(path, sep=";", index=False)
    else:
        table.to_parquet(path)
    return path


@pytest.mark.parametrize("compile_from", [0, 10**9])
@pytest.mark.parametrize("ending", [".parquet", ".root"])
def test_rows_keep_their_order_and_get_xgboosts_scores(
    run, trained, events, tmp_path, monkeypatch, ending, compile_from
):
    monkeypatch.setattr(scoring, "COMPILE_FROM", compile_from)
    marked = events.fillna(-999).rename(columns={"dE/dx": "DE/DX"}).iloc[:, ::-1]
    parts = {
        "c.parquet": marked[:9_000],
        "b.csv": marked[9_000:20_000],
        "a.parquet": marked[20_000:],
    }
    files = [str(write(part, tmp_path / name)) for name, part in parts.items()]
    output = tmp_path / f"scored{ending}"
    assert main(["score", str(run), *files, "--output", str(output), "--keep", "id", "signal"]) == 0
    scored = hepnb.read_table(output)
    assert list(scored) == ["id", "input_signal", "background", "signal", "passes_signal"]
    assert scored.id.tolist() == events.id.tolist()
    expected = trained.predict_proba(events[NAMES].to_numpy())[:, 1]
    np.testing.assert_allclose(scored.signal, expected, atol=1e-6)
    assert scored.passes_signal.equals(scored.signal >= 0.7)
    if ending == ".root":
        assert uproot.open(output).classnames() == {"scores;1": "TTree"}


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda t: t.drop(columns="a"), r"second\.parquet"),
        (lambda t: t.assign(a=t.a.mask(t.index == 29_000, np.inf)), r"second\.parquet.*'a'"),
    ],
)
def test_a_fault_is_named_and_leaves_the_old_output(run, events, tmp_path, fault, message):
    files = [
        write(events, tmp_path / "first.parquet"),
        write(fault(events), tmp_path / "second.parquet"),
    ]
    (output := tmp_path / "scored.root").write_text("earlier")
    with pytest.raises(hepnb.InputError, match=message):
        hepnb.score_files(run, files, output, overwrite=True)
    assert output.read_text() == "earlier"
    assert len(list(tmp_path.iterdir())) == 3


def test_an_input_is_never_overwritten(run, events, tmp_path):
    path = write(events, tmp_path / "events.parquet")
    with pytest.raises(hepnb.InputError, match="also an input"):
        hepnb.score_files(run, tmp_path / "*.parquet", path)


@settings(max_examples=12)
@given(st.integers(0, 999), st.sampled_from([1, 6, 14]), st.integers(2, 4), st.integers(1, 2100))
def test_compiled_trees_equal_xgboost(seed, depth, classes, rows):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(4000, 4)).round(1 + seed % 3).astype(np.float32)
    x[rng.random(x.shape) < 0.1] = np.nan
    model = XGBClassifier(n_estimators=4, max_depth=depth, min_child_weight=0, max_bin=200)
    trees = Trees(model.fit(x, rng.integers(classes, size=len(x))).get_booster(), list("abcd"))
    table, compiled = pd.DataFrame(x[:rows], columns=trees.inputs), CompiledTrees.of(trees)
    assert isinstance(compiled, CompiledTrees)
    np.testing.assert_allclose(compiled.log_odds(table), trees.log_odds(table), atol=1e-6)


def test_dask_gives_the_same_scores_when_a_worker_is_lost(run, events, tmp_path, monkeypatch):
    path = write(events, tmp_path / "events.parquet")
    monkeypatch.setattr(scoring, "MOST_ROWS", 2000)
    hepnb.score_files(run, path, tmp_path / "alone.parquet", ["id"])
    local = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster, Client(cluster) as c:
        pieces, killed = scoring._iterate_chunks, []

        def with_an_accident(*arguments):
            for i, piece in enumerate(pieces(*arguments)):
                if i == 7:
                    busy = max((held := c.has_what()), key=lambda worker: len(held[worker]))
                    nanny = next(n for n in cluster.workers.values() if n.worker_address == busy)
                    nanny.process.process._process.kill()
                    killed.append(busy)
                yield piece

        monkeypatch.setattr(scoring, "_iterate_chunks", with_an_accident)
        address = cluster.scheduler_address
        hepnb.score_files(run, path, tmp_path / "dask.parquet", ["id"], scheduler=address)
        assert killed[0] not in c.nthreads()
    alone, shared = (pd.read_parquet(tmp_path / f"{name}.parquet") for name in ("alone", "dask"))
    pd.testing.assert_frame_equal(alone, shared, check_exact=True)
