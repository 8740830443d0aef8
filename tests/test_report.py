import errno
import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from hepnb import InputError, plots
from hepnb.evaluate.intervals import Estimate
from hepnb.io.journal import complete_pending_write
from hepnb.report import folder, show, tables


def result(*names, content=b"1"):
    summary = json.dumps({"files": [*names, "results.json"]}).encode()
    return dict.fromkeys(names, content) | {"results.json": summary}


def contents(output):
    files = (path for path in output.rglob("*") if path.is_file())
    return {path.relative_to(output).as_posix(): path.read_bytes() for path in files}


def test_a_new_result_replaces_the_old_and_nothing_else(tmp_path):
    folder.write(tmp_path, result("figures/old.png", "model/a"))
    (tmp_path / "figures/mine.png").write_bytes(b"mine")
    folder.check_writable(tmp_path)
    folder.write(tmp_path, new := result("model/a", content=b"2"))
    assert contents(tmp_path) == new | {"figures/mine.png": b"mine"}


INTERRUPTED_WRITE = """
import itertools, json, os, sys
from pathlib import Path
from hepnb.report import folder

def create_result(names, content):
    summary = json.dumps({"files": [*names, "results.json"]}).encode()
    return dict.fromkeys(names, content) | {"results.json": summary}

def interrupt_at(step):
    counter = itertools.count()
    def handle_event(event, arguments):
        if event.startswith(("open", "os.", "shutil.")) and next(counter) == step:
            if sys.argv[2] == "kill":
                os._exit(9)
            raise KeyboardInterrupt
    sys.addaudithook(handle_event)

for step in itertools.count():
    output = Path(sys.argv[1], str(step))
    if sys.argv[3] == "True":
        folder.write(output, create_result(["figures/a", "model/a", "model/flat/a"], b"1"))
    output.mkdir(exist_ok=True)
    (output / "notes.txt").write_bytes(b"mine")
    if os.fork() == 0:
        interrupt_at(step)
        try:
            folder.write(output, create_result(["figures/b", "model/a"], b"2"))
        except KeyboardInterrupt:
            os._exit(9)
        os._exit(0)
    if (exit_code := os.waitstatus_to_exitcode(os.wait()[1])) != 9:
        sys.exit(exit_code)
"""


@pytest.mark.parametrize("has_old_result", [True, False])
@pytest.mark.parametrize("interruption", ["kill", "keyboard"])
def test_write_interrupted_at_any_operation_leaves_old_or_new_result(
    tmp_path, interruption, has_old_result
):
    arguments = [tmp_path, interruption, str(has_old_result)]
    subprocess.run([sys.executable, "-c", INTERRUPTED_WRITE, *arguments], check=True)
    own_files = {"notes.txt": b"mine"}
    old = (result("figures/a", "model/a", "model/flat/a") if has_old_result else {}) | own_files
    new = result("figures/b", "model/a", content=b"2") | own_files
    outcomes = []
    for output in tmp_path.iterdir():
        if interruption == "kill":
            complete_pending_write(output)
        visible = {name: data for name, data in contents(output).items() if name[0] != "."}
        outcomes.append([old, new].index(visible))
        folder.check_writable(output)
        folder.write(output, latest := result("model/c", content=b"3"))
        assert contents(output) == latest | own_files
        assert {path.name for path in output.iterdir()} == {"model", "notes.txt", "results.json"}
    assert min(outcomes.count(0), outcomes.count(1)) > 5


def test_complete_pending_write_ignores_absent_and_read_only_directories(tmp_path, monkeypatch):
    def raise_read_only_error(*arguments):
        raise OSError(errno.EROFS, "Read-only file system")

    complete_pending_write(tmp_path / "absent")
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", raise_read_only_error)
        with pytest.raises(OSError, match="Read-only"):
            folder.write(tmp_path, new := result("model/a"))
        complete_pending_write(tmp_path)
    folder.check_writable(tmp_path)
    assert contents(tmp_path) == new


@pytest.mark.parametrize("own_file", ["figures/b", "figures/b/c", "figures"])
def test_write_refuses_to_replace_user_file(tmp_path, own_file):
    folder.write(tmp_path, old := result("model/a"))
    (tmp_path / own_file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / own_file).write_bytes(b"mine")
    with pytest.raises(InputError, match="figures"):
        folder.write(tmp_path, result("figures/b"))
    assert contents(tmp_path) == old | {own_file: b"mine"}


def test_someone_elses_folder_is_refused(tmp_path):
    (tmp_path / "results.json").write_text("{}")
    with pytest.raises(InputError, match="results.json exists"):
        folder.check_writable(tmp_path)
    with pytest.raises(InputError, match="Cannot write"):
        folder.check_writable(tmp_path / "results.json" / "out")


def test_users_names_stay_text():
    names = ["<b>x</b>", "=1+1", r"$\oops_%$"]
    table = pd.DataFrame({"auc": [Estimate(-0.5, -0.6, 0.1)] * 3}, names)
    assert "<b>" not in tables.as_html(table)
    assert r"\$\textbackslash{}oops\_\%\$ &" in tables.as_latex(table)
    saved = pd.read_csv(io.StringIO(tables.as_csv(table)), index_col=0)
    assert saved.loc["'=1+1"].to_dict() == {"auc": -0.5, "auc low": -0.6, "auc high": 0.1}
    assert show.picture(plots.tables.bars(pd.Series(1, names), "x"), "png").startswith(b"\x89PNG")


def test_histograms_show_the_weighted_shares():
    table = pd.DataFrame({"hits": [0, 0, 1, 1, 2, 2]})
    y, weight = np.array([0, 1] * 3), np.array([1, 1, 1, 3, 2, 0.0])
    (ax,) = plots.tables.distributions(table, y, weight, ["b", "s"]).axes
    drawn = [patch.get_data().values.tolist() for patch in ax.patches]
    assert drawn == [[0.25, 0.25, 0.5], [0.25, 0.75, 0]]
