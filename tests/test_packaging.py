import re
import subprocess
import sys
import tomllib

import nbformat
import yaml

import hepnb
from hepnb.data import chapters


def test_conda_and_pip_ask_for_the_same_python_and_packages(repository):
    project = tomllib.loads((repository / "pyproject.toml").read_text())["project"]
    listed = yaml.safe_load((repository / "environment.yml").read_text())["dependencies"]
    python = (repository / ".python-version").read_text().strip()
    assert listed == [f"python={python}", "pip", {"pip": ["--editable .[dev]"]}]
    assert project["requires-python"] == f">={python}"
    citation = yaml.safe_load((repository / "CITATION.cff").read_text())
    assert project["version"] == citation["version"] == hepnb.__version__


def test_import_loads_no_heavy_library():
    code = "import hepnb, sys; hepnb.read_table; print({'torch', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_methods_and_metrics_know_no_experiment_and_no_plot(repository):
    paths = [*repository.glob("hepnb/methods/*.py"), *repository.glob("hepnb/evaluate/*.py")]
    assert paths
    assert not [p for p in paths if re.search(r"hepnb\.(detectors|plots)", p.read_text())]


def test_every_parameter_is_in_its_notebook_and_in_the_manual(repository):
    manual = (repository / "book/your_data.md").read_text()
    kinds = [*chapters.Chapter.__subclasses__(), chapters.StructureParameters]
    assert {kind.notebook for kind in kinds} == {
        p.stem for p in repository.glob("notebooks/*.ipynb")
    }
    for kind in kinds:
        cells = nbformat.read(repository / f"notebooks/{kind.notebook}.ipynb", 4).cells
        (cell,) = (c for c in cells if "parameters" in c.metadata.get("tags", []))
        assert set(re.findall(r"(?m)^(\w+) =", cell.source)) == set(kind.accepted())
        assert [name for name in kind.model_fields if f"`{name}`" not in manual] == ["source"]
        assert not any(c.get("outputs") for c in cells)
