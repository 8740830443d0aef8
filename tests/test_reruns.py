"""Partial reruns of every chapter save the same results, or name the cell to run."""

import json
from contextlib import contextmanager
from pathlib import Path

import nbformat
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from notebook_shell import create_shell, execute_cell, execute_cells

import hepnb
from hepnb.detectors import alice, cbm
from hepnb.models.runtime import PROBABILITIES
from hepnb.notebook.cell_names import find_name_usage
from hepnb.report import show

NOTEBOOK_DIRECTORY = Path(__file__).parents[1] / "notebooks"
CHAPTERS = sorted(path.stem for path in NOTEBOOK_DIRECTORY.glob("*.ipynb"))
# These hold measured times or memory.
UNREPEATABLE_FILES = ("report.html", "tables/speed.", "tables/validation.", "tables/arrow.")


def create_parameters(chapter, directory):
    """Write a tiny table, and return parameters that also turn on most optional steps."""
    path = str(directory / "events.parquet")
    if chapter == "cbm_competition":
        table = hepnb.simulate("cbm", 30)
        table[(table.label != 0) | (table.index % 10 == 0)].to_parquet(path)
        columns = {"group": "event", "momenta": cbm.MOMENTA, "tracks": ["track_pos", "track_neg"]}
        return {"data": path, "label": "label", "features": ["chi2_topo", "l_over_dl"]} | columns
    if chapter == "alice_pid":
        alice.with_baselines(alice.generate(900)).to_parquet(path)
        defaults = alice.default_inputs("quick", 0)
        given = {name: defaults[name] for name in ("label", "momentum", "nsigma", "sigma")}
        given["features"] = ["fPt", "fSign", "fTPCSignal", "fBeta"]
        given["masks"] = {"TOF": ["fBeta"]}
        return given | {"data": path, "species": [211, -211], "experiment": path}
    generator = np.random.default_rng(0)
    y = np.arange(500) % 2
    table = pd.DataFrame(generator.normal(y[:, None], size=(len(y), 3)), columns=["a", "b", "c"])
    table.assign(y=y, energy=generator.uniform(1, 2, len(y))).to_parquet(path)
    if chapter == "ani_structure":
        return {"data": path}
    own_parameters = {
        "ani_bayes": {"energy": "energy", "observed": path, "bank": {"nominal": path}},
        "deap_neck_alpha": {"blind": ["energy"], "cuts": ["a > 0"], "rejection": 0.9},
        "rich_background": {"mass": "energy", "spectrum": path},
    }
    return {"data": path, "label": "y"} | own_parameters[chapter]


class ChapterSession:
    """One chapter in one shell, with the test's values appended to its parameter cell."""

    def __init__(self, shell, chapter, directory):
        self.shell = shell
        self.output_directory = directory / "output"
        self.cells = nbformat.read(NOTEBOOK_DIRECTORY / f"{chapter}.ipynb", 4).cells
        parameters = create_parameters(chapter, directory)
        parameters |= {"size": "quick", "output": str(self.output_directory)}
        assignments = "".join(f"\n{name} = {value!r}" for name, value in parameters.items())
        self.find_cell("# Parameters").source += assignments
        self.run_source = self.find_cell("run = Run(").source
        self.save_source = self.find_cell("run.save").source

    def find_cell(self, text):
        return next(cell for cell in self.cells if text in cell.source)

    def get_tail(self, text):
        """The code from the first cell that contains `text` to the end."""
        tail = self.cells[self.cells.index(self.find_cell(text)) :]
        return [cell.source for cell in tail if cell.cell_type == "code"]

    def read_results(self):
        paths = (path for path in self.output_directory.rglob("*") if path.is_file())
        files = {path.relative_to(self.output_directory).as_posix(): path for path in paths}
        results = {
            name: path.read_bytes()
            for name, path in files.items()
            if not name.startswith(UNREPEATABLE_FILES)
        }
        results["results.json"] = json.loads(results["results.json"])
        del results["results.json"]["provenance"]["seconds"]
        return results


@contextmanager
def run_chapter(chapter, directory):
    with create_shell() as shell, pytest.MonkeyPatch.context() as monkeypatch:
        # Rendering figures would take most of the time.
        monkeypatch.setattr(show, "picture", lambda figure, ending: b"figure")
        session = ChapterSession(shell, chapter, directory)
        execute_cells(shell, session.get_tail("# Parameters"))
        yield session


@pytest.mark.parametrize("chapter", CHAPTERS)
def test_rerun_of_each_cell_and_of_tail_saves_same_results(chapter, tmp_path):
    with run_chapter(chapter, tmp_path) as session:
        expected = session.read_results()
        sources = session.get_tail("# Parameters")
        usages = {source: find_name_usage(source) for source in sources}
        filled_names = {"run"}.union(*(usage.mutates for usage in usages.values()))
        for usage in usages.values():
            filled_names.update(*(function.mutates for function in usage.functions.values()))
        creating_sources = [source for source in sources if usages[source].binds & filled_names]

        # In reverse, no later cell can repair what an earlier one got wrong.
        execute_cells(session.shell, [s for s in sources[::-1] if s not in creating_sources])
        assert execute_cell(session.shell, session.save_source) is None
        assert session.read_results() == expected

        for source in creating_sources[::-1]:
            assert execute_cell(session.shell, source) is None
            required_source = execute_cell(session.shell, session.save_source)
            if required_source is None:
                assert session.read_results() == expected, source
            else:
                assert sources.index(required_source) > sources.index(source)

        execute_cells(session.shell, sources[sources.index(required_source) :])
        assert session.read_results() == expected


def test_rerun_of_deap_after_edits_saves_one_model(tmp_path):
    with run_chapter("deap_neck_alpha", tmp_path) as session:
        shell = session.shell
        first_results = session.read_results()

        stacking_cell = session.find_cell("effort = ")
        stacking_cell.source = stacking_cell.source.replace("effort = 0.25", "effort = 0.1")
        assert execute_cell(shell, stacking_cell.source) is None
        assert execute_cell(shell, session.save_source) is not None
        execute_cells(shell, session.get_tail("## A faster search"))
        assert session.read_results()["scores.parquet"] != first_results["scores.parquet"]

        table = pd.read_parquet(tmp_path / "events.parquet")
        runtime = onnxruntime.InferenceSession(session.output_directory / "model/model.onnx")
        inputs = {i.name: table[i.name].to_numpy(np.float32) for i in runtime.get_inputs()}
        expected = hepnb.load_model(session.output_directory).predict_proba(table)
        np.testing.assert_allclose(runtime.run([PROBABILITIES], inputs)[0], expected, atol=1e-4)

        assert execute_cell(shell, "rejection = 0.8") is None
        assert execute_cell(shell, session.find_cell("p.rejection").source) == session.run_source
        assert execute_cell(shell, session.run_source) is None
        assert shell.user_ns["p"].rejection == 0.8
