"""The cell guard, on a toy chapter in an in-process shell."""

import sys
from types import SimpleNamespace

import pytest
from notebook_shell import create_shell, execute_cell, execute_cells

from hepnb.notebook import install_cell_guard

CELLS = {
    "parameters": "# Parameters\nrejection = 0.99\nfeatures = ['a']",
    "imports": "from toy_chapter import Run",
    "run": "run = Run(globals())\np = run.parameters",
    "create": "results = {}\n\ndef add_result(name, value):\n    results[name] = value",
    "train": "# The slow step.\neffort = 1\nmodel = effort * p['rejection']",
    "fill": "add_result('model', model)",
    "first table": "table = [model]\nrun.table('first', table)",
    "second table": "table = [p['rejection']]\nrun.table('second', table)",
    "save": "run.save(results)",
}
EDITED_TRAIN = CELLS["train"].replace("effort = 1", "effort = 2")


class ToyRun:
    def __init__(self, namespace):
        install_cell_guard(namespace)
        self.parameters = {"rejection": namespace["rejection"]}
        self.tables = {}

    def table(self, name, value):
        self.tables[name] = value

    def save(self, results):
        self.saved = results | self.tables


class ToyNotebook:
    """Executes `CELLS` by name, and sends the names as cell ids if `sends_ids`."""

    def __init__(self, shell, sends_ids):
        self.shell = shell
        self.sends_ids = sends_ids
        self.sources = dict(CELLS)

    def execute(self, name, source=None, **options):
        """Return the name of the cell that the guard asks for, if any."""
        self.sources[name] = source or self.sources[name]
        cell_id = name if self.sends_ids else None
        required = execute_cell(self.shell, self.sources[name], cell_id=cell_id, **options)
        return required and next(key for key, text in self.sources.items() if text == required)

    def execute_from(self, first):
        for name in list(CELLS)[list(CELLS).index(first) :]:
            assert self.execute(name) is None, name
        return self.shell.user_ns["run"].saved


@pytest.fixture
def shell(monkeypatch):
    monkeypatch.setitem(sys.modules, "toy_chapter", SimpleNamespace(Run=ToyRun))
    with create_shell() as shell:
        yield shell


@pytest.fixture(params=[True, False], ids=["cell ids", "no cell ids"])
def notebook(request, shell):
    notebook = ToyNotebook(shell, request.param)
    notebook.execute_from("parameters")
    return notebook


def test_install_cell_guard_ignores_other_namespaces(shell):
    install_cell_guard({})
    assert not shell.ast_transformers


def test_install_cell_guard_without_shell():
    install_cell_guard(globals())


@pytest.mark.parametrize("first", CELLS)
def test_guard_accepts_every_tail(notebook, first):
    assert notebook.execute_from(first) == {"model": 0.99, "first": [0.99], "second": [0.99]}
    assert len(notebook.shell.ast_transformers) == 1


@pytest.mark.parametrize("name", ["parameters", "imports", "train", "fill", "first table"])
def test_guard_unchanged_rerun_invalidates_nothing(notebook, name):
    assert notebook.execute(name) is None
    assert notebook.execute("save") is None


def test_guard_recreated_object_requires_refill(notebook):
    notebook.execute("create")
    assert notebook.execute("save") == "fill"
    notebook.execute("fill")
    assert notebook.execute("save") is None


def test_guard_edit_invalidates_only_dependents(notebook):
    notebook.execute("train", EDITED_TRAIN)
    assert notebook.execute("second table") is None
    for required in ("fill", "first table"):
        assert notebook.execute("save") == required
        notebook.execute(required)
    assert notebook.execute_from("save") == {"model": 1.98, "first": [1.98], "second": [0.99]}


def test_guard_message_is_one_line_with_first_code_line(notebook, capsys):
    notebook.execute("run")
    capsys.readouterr()
    assert notebook.execute("first table") == "train"
    (line,) = capsys.readouterr().out.splitlines()
    assert line.startswith("StaleCellError: ")
    assert "`effort = 1`" in line


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_guard_failed_cell_blocks_dependents_but_not_inspection(notebook, error):
    with pytest.raises(error):
        notebook.execute("train", f"{CELLS['train']}\nraise {error.__name__}")
    assert notebook.execute("fill") == "train"
    assert notebook.execute("scratch", "print(model)") is None
    notebook.execute("train", CELLS["train"])
    notebook.execute_from("fill")


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("parameters", CELLS["parameters"].replace("0.99", "0.9")),
        ("scratch", "rejection = 0.9"),
        ("scratch", "features.append('b')"),
    ],
)
def test_guard_changed_parameter_requires_run_cell(notebook, name, source):
    notebook.execute(name, source)
    assert notebook.execute("train") == "run"
    assert notebook.execute_from("run")["model"] == notebook.shell.user_ns["rejection"]


def test_guard_restored_parameter_invalidates_nothing(notebook):
    notebook.execute("scratch", "rejection = 0.9")
    notebook.execute("parameters")
    assert notebook.execute("save") is None


@pytest.mark.parametrize("source", ["model = 5", "model += 1", "%%time\nmodel = 5"])
def test_guard_scratch_assignment_invalidates_readers(notebook, source):
    notebook.execute("scratch", source)
    assert notebook.execute("save") == "fill"


def test_guard_scratch_store_invalidates_readers(notebook):
    notebook.execute("scratch", "p['rejection'] = 0.5")
    assert notebook.execute("save") == "train"
    assert notebook.execute_from("train")["model"] == 0.5


def test_guard_failed_scratch_cell_blocks_nothing(notebook):
    with pytest.raises(ZeroDivisionError):
        notebook.execute("scratch", "model = 1 / 0")
    assert notebook.execute("save") is None


@pytest.mark.parametrize(
    "source", ["run.table('mine', model)", "results['mine'] = model", "model = model + 1"]
)
def test_guard_deleted_cell_does_not_block_run_all(notebook, source):
    notebook.execute("scratch", source)
    notebook.execute_from("fill")
    assert notebook.execute_from("parameters") == {"model": 0.99, "first": [0.99], "second": [0.99]}
    notebook.execute_from("run")


def test_guard_forgets_cells_reported_as_deleted(shell):
    notebook = ToyNotebook(shell, sends_ids=True)
    notebook.execute_from("parameters")
    notebook.execute("train", EDITED_TRAIN)
    notebook.execute("fill")
    assert notebook.execute("save", cell_meta={"deletedCells": ["first table"]}) is None


def test_guard_jump_after_restart_from_top_names_every_skipped_cell(notebook):
    for name in ("parameters", "imports", "run"):
        notebook.execute(name)
    required_cells = []
    while required := notebook.execute("save"):
        required_cells.append(required)
        assert notebook.execute(required) is None
    assert required_cells == ["train", "fill", "first table", "second table"]


def test_guard_accepts_injected_parameters_twice(shell):
    sources = list(CELLS.values())
    sources.insert(1, "# Parameters\nrejection = 0.5")
    execute_cells(shell, sources * 2)
    assert shell.user_ns["run"].saved["model"] == 0.5
