import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from hypothesis import settings

from hepnb.data.loader import Loader
from hepnb.data.parameters import Parameters
from hepnb.io.files import data_home

ROOT = Path(__file__).parents[1]

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def repository():
    return ROOT


@pytest.fixture
def public_file():
    def find(name):
        if not (path := data_home() / name).is_file():
            pytest.skip(f"{name} is not in HEPNB_DATA")
        return path

    return find


@pytest.fixture(scope="session")
def gaussians():
    """Two unit Gaussians, `shift` apart in `a`; `b` is noise."""

    def make(n=2000, shift=1.5, seed=0):
        rng = np.random.default_rng(seed)
        y = np.arange(n) % 2
        return pd.DataFrame({"a": rng.normal(shift * y), "b": rng.normal(size=n), "y": y})

    return make


@pytest.fixture(scope="session")
def load():
    def loaded(data, **values):
        label = {} if isinstance(data, dict) else {"label": "y"}
        loader = Loader(Parameters.checked({"data": data, "output": "unused"} | label | values))
        return loader, *loader.train_and_test()

    return loaded


@pytest.fixture(scope="session")
def papermill():
    """Run a chapter from `folder` as a user would; return the process and the results, if any."""

    def run(chapter, folder, *arguments, **parameters):
        parameters = {"size": "quick", "output": "out"} | parameters
        (folder / "my.yaml").write_text(yaml.safe_dump(parameters))
        notebook = ROOT / "notebooks" / f"{chapter}.ipynb"
        command = [sys.executable, "-m", "papermill", notebook, "out.ipynb", "-f", "my.yaml"]
        process = subprocess.run([*command, *arguments], cwd=folder, capture_output=True, text=True)
        summary = folder / "out" / "results.json"
        return process, json.loads(summary.read_text()) if summary.exists() else None

    return run
