"""Static rules that make every cell of a chapter safe to rerun."""

import ast
import builtins
from collections import Counter
from pathlib import Path

import nbformat
import pytest

from hepnb.notebook.cell_names import find_name_usage

NOTEBOOKS = sorted(Path(__file__).parents[1].glob("notebooks/*.ipynb"))
MAX_CELL_LINES = 24


def find_violations(sources):
    """Describe each use of a name that a rerun could change; `sources[0]` is the parameter cell."""
    usages = [find_name_usage(source) for source in sources]
    parameter_names = usages[0].binds
    bind_counts = Counter(name for usage in usages for name in usage.binds | usage.imports)
    available = set(dir(builtins))
    violations = []
    for source, usage in zip(sources[1:], usages[1:], strict=True):
        bound = usage.binds | usage.imports
        deferred = set().union(*(function.reads for function in usage.functions.values()))
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Lambda):
                deferred |= find_name_usage(ast.unparse(node)).reads & usage.binds
        rules = {
            "rebinds the parameter": bound & parameter_names,
            "reads a name that two cells bind:": {
                name for name in usage.reads | deferred if bind_counts[name] > 1
            },
            "reads a name that no earlier cell binds:": (
                (usage.reads - usage.imports) | (deferred - bound)
            )
            - available,
        }
        label = source.splitlines()[0]
        violations += [f"`{label}` {r} {n}" for r, names in rules.items() for n in sorted(names)]
        available |= bound
    return violations


def read_code_cells(path):
    return [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]


@pytest.mark.parametrize(
    ("sources", "expected"),
    [
        (["for weight in (1, 2): pass"], "rebinds the parameter weight"),
        (["from math import pi as weight"], "rebinds the parameter weight"),
        (["a = 1", "a = 2", "b = a"], "two cells bind: a"),
        (["a = {}", "a |= {1: 2}"], "two cells bind: a"),
        (["a = 1\nf = lambda: a", "for a in (1, 2): pass"], "two cells bind: a"),
        (["def f(): return a", "a = 1"], "no earlier cell binds: a"),
    ],
)
def test_find_violations_reports_unsafe_names(sources, expected):
    (violation,) = find_violations(["weight = None", *sources])
    assert violation.endswith(expected)


def test_find_violations_accepts_temporaries():
    sources = ["weight = None", "a = 1\nprint(a)", "a = [weight for weight in (1, 2)]\nprint(a)"]
    assert find_violations(sources) == []


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_find_violations_finds_none_in_chapter(path):
    assert find_violations([cell.source for cell in read_code_cells(path)]) == []


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_find_name_usage_finds_no_side_effect_in_exercises(path):
    for cell in read_code_cells(path):
        if "solution" in cell.metadata.get("tags", []):
            usage = find_name_usage(cell.source)
            assert not usage.mutates | usage.run_access, cell.source


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_chapter_cells_are_short(path):
    # The parameter cell and the import cell are folded lists.
    for cell in read_code_cells(path)[2:]:
        assert len(cell.source.splitlines()) <= MAX_CELL_LINES, cell.source
