"""Install outside the checkout, and follow the manual from ROOT files to a scored TTree."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime as ort
import pandas as pd
import pytest
import uproot

from hepnb.book.sources import copy_book
from hepnb.errors import InputError


def install(source, home):
    """Returns a function that runs a command as a user who has only that copy of hepnb."""
    pip = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--quiet",
        "--no-deps",
        "--target",
        home / "site",
    ]
    subprocess.run([*pip, source], check=True, capture_output=True)
    folders = [home / "site/bin", Path(sys.executable).parent, os.environ["PATH"]]
    changes = {"PYTHONPATH": str(home / "site"), "PATH": os.pathsep.join(map(str, folders))}

    def run(command, folder=home):
        done = subprocess.run(
            shlex.split(command),
            cwd=folder,
            env=os.environ | changes,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert str(home) in run("python -c 'import hepnb; print(hepnb.__file__)'")
    run("hepnb init analysis")
    return run


def write_events(path, n, share, seed):
    rng = np.random.default_rng(seed)
    y = rng.random(n) < share
    columns = {
        "pt": rng.exponential(2 + y) + 0.5,
        "eta": rng.uniform(-1, 1, n),
        "dedx": rng.normal(50 + 12 * y, 5),
        "chi2": rng.chisquare(3 - y),
        "mass": np.where(y, rng.normal(1.87, 0.02, n), rng.uniform(1.7, 2, n)),
        "event": np.arange(n) + 10**6 * seed,
    } | ({"w": rng.normal(1, 0.5, n)} if share in (0, 1) else {})
    path.parent.mkdir(exist_ok=True)
    with uproot.recreate(path) as file:
        file.mktree("events", {k: v.dtype for k, v in columns.items()}).extend(columns)
    return pd.DataFrame(columns), y


def test_the_manual_from_a_wheel(repository, tmp_path):
    build = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "-w", tmp_path]
    subprocess.run([*build, repository], check=True, capture_output=True)
    run, folder = install(next(tmp_path.glob("*.whl")), tmp_path), tmp_path / "analysis"
    write_events(folder / "mc/signal_1.root", 3000, 1, seed=1)
    write_events(folder / "mc/background_1.root", 3000, 0, seed=2)
    events, is_signal = write_events(folder / "measured/run_1.root", 5000, 0.2, seed=3)

    manual = (folder / "book/your_data.md").read_text()
    (folder / "my.yaml").write_text(re.search(r"(?s)```yaml\n(.*?)```", manual)[1])
    run(re.search(r"(?m)^papermill .*", manual)[0] + " -p size quick", folder)
    run(re.search(r"(?m)^hepnb score .*", manual)[0], folder)

    scored = uproot.open(folder / "scored.root")["scores"].arrays(library="np")
    np.testing.assert_array_equal(scored["event"], events.event)
    assert is_signal[scored["passes_signal"]].mean() > 0.8
    assert "overtraining" in (folder / "results/first_try/report.html").read_text()
    session = ort.InferenceSession(folder / "results/first_try/model/model.onnx")
    feed = {column.name: events[column.name].to_numpy("f") for column in session.get_inputs()}
    probabilities, passes = session.run(None, feed)
    np.testing.assert_allclose(probabilities[:, 1], scored["signal"], atol=1e-4)
    assert np.sum(passes[:, 1] != scored["passes_signal"]) <= 1


def test_a_git_install_builds_a_book(repository, tmp_path):
    if not (repository / ".git").exists():
        pytest.skip("this is no git checkout")
    run, folder = install(f"git+{repository.as_uri()}", tmp_path), tmp_path / "analysis"
    assert len(list(folder.glob("notebooks/*.ipynb"))) == 6
    # One page stands for the rest, which `make test` has built already.
    page = (folder / "notebooks/detectors/showers.ipynb").read_text()
    for name in ("notebooks", "data"):
        shutil.rmtree(folder / name)
    (folder / "notebooks").mkdir()
    (folder / "notebooks/a.ipynb").write_text(re.sub(r"\]\([^)]*\.(ipynb|md)\)", "]", page))
    (folder / "_toc.yml").write_text("format: jb-book\nroot: notebooks/a\n")
    run("hepnb build analysis --size quick")
    assert "<img" in (folder / "_build/quick/html/notebooks/a.html").read_text()


def test_init_overwrites_nothing(tmp_path):
    (tmp_path / "_toc.yml").write_text("mine")
    with pytest.raises(InputError, match="would be lost"):
        copy_book(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
