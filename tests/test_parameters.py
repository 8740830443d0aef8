import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from hepnb import InputError
from hepnb.data.chapters import NeckAlphaParameters
from hepnb.data.expressions import Expression
from hepnb.data.parameter_text import check_command_line

TRACKS = pd.DataFrame({"pt": [0.5, 2, 3, np.nan], "eta": [0, -1, 0.2, 0], "dE/dx": [1, 2, 3, 4]})


def checked(**values):
    return NeckAlphaParameters.checked({"output": "out"} | values)


def test_values_that_papermill_passes_as_text():
    p = checked(features="[a, b]", missing="-999", test="1e-1", rejection="9.99e-1", seed="3")
    assert (p.features, p.missing, p.test, p.rejection, p.seed) == (
        ["a", "b"],
        [-999],
        0.1,
        0.999,
        3,
    )
    assert checked(data="{signal: s.root, background: [a, b]}").data["background"] == ["a", "b"]


@pytest.mark.parametrize(
    "values",
    [
        {"test": 30},
        {"size": "large"},
        {"seed": -1},
        {"data": ""},
        {"selection": "pt >"},
        {"cuts": 3},
    ],
)
def test_bad_values_are_refused_by_name(values):
    with pytest.raises(InputError, match=f"`{next(iter(values))}`"):
        checked(**values)


@pytest.mark.parametrize(
    ("cell", "values", "message"),
    [
        ("wieght = 'w'", {"wieght": "w"}, "'wieght'. Nearest: 'weight'"),
        ("data = None", {}, "`data` is empty"),
        ("label = 'y'", {"label": "y"}, "`data` names none"),
    ],
)
def test_a_run_never_falls_back_to_the_simulation(cell, values, message):
    with pytest.raises(InputError, match=message):
        NeckAlphaParameters.from_notebook({"In": [f"# Parameters\n{cell}"], "output": "o"} | values)


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("pt > 1 && abs(eta) < 0.8", [2]),
        ("pt > 1 and not eta < 0", [2]),
        ("(pt < 1) | (eta != 0)", [0, 1, 2]),
        ("!(pt > 1) || TMath::Abs(eta) >= 1", [0, 1, 3]),
        ("1 < pt^2 < 5", [1]),
        ("`dE/dx` in [1, 4]", [0, 3]),
        ("index % 3 == 2", [2]),
    ],
)
def test_expressions(text, rows):
    assert np.flatnonzero(Expression(text).mask(TRACKS)).tolist() == rows


@pytest.mark.parametrize("text", ["pt.sum() > 1", "open('x')", "pt = 1", "pt", "pt > 1 & eta < 1"])
def test_code_and_slips_are_not_expressions(text):
    with pytest.raises(InputError):
        Expression(text).mask(TRACKS)


def test_checked_splits_text_only_at_top_level_commas():
    parameters = checked(cuts="[max(a,b) > 1, n in [1, 2], kind == 'a,b']", group="run, event")
    assert list(parameters.cuts) == ["max(a,b) > 1", "n in [1, 2]", "kind == 'a,b'"]
    assert parameters.group == ["run", "event"]


def test_checked_refuses_yaml_that_drops_a_negation():
    with pytest.raises(InputError, match="starts with '!'"):
        checked(selection="{signal: ! bad && pt > 1}")
    assert checked(selection="{signal: '! bad'}").selection == {"signal": "! bad"}


@pytest.mark.parametrize(
    "options",
    [["-f", "my.yaml"], ["--parameters_file=my.yaml"], ["-y", "cuts: [! bad]"]],
)
def test_check_command_line_refuses_yaml_that_drops_a_negation(tmp_path, options):
    (tmp_path / "my.yaml").write_text("seed: 1\nselection: ! bad && pt > 1\n")
    with pytest.raises(InputError, match="starts with '!'"):
        check_command_line(["python", "bin/papermill", "in.ipynb", *options], tmp_path)
    check_command_line(["python", "bin/jupyter-lab", *options], tmp_path)
    check_command_line(["papermill", "-f", "absent.yaml", "-y", "cuts: ['! bad']"], tmp_path)


def test_from_notebook_inspects_a_papermill_parent(tmp_path):
    kernel = "from hepnb.data.parameters import Parameters; Parameters.from_notebook({})"
    launcher = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {kernel!r}])"
    (tmp_path / "papermill").write_text(launcher)
    (tmp_path / "my.yaml").write_text("selection: ! bad && pt > 1\n")
    command = [sys.executable, "papermill", "-f", "my.yaml"]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "Line 1 of my.yaml has an unquoted value" in process.stderr
