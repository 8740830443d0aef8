"""The builder, on a book of two tiny notebooks and a copy of the package."""

import os
import shutil
import subprocess
import sys

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook


def write_notebook(path, code):
    parameters = new_code_cell("size = 'standard'", metadata={"tags": ["parameters"]})
    cells = [new_markdown_cell(f"# {path.stem}"), parameters, new_code_cell(code)]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    nbformat.write(new_notebook(cells=cells, metadata={"kernelspec": kernel}), path)


@pytest.fixture
def book(tmp_path, repository):
    shutil.copytree(repository / "hepnb", tmp_path / "hepnb")
    shutil.copytree(repository / "book/static", tmp_path / "book/static")
    shutil.copy(repository / "_config.yml", tmp_path)
    (tmp_path / "book/intro.md").write_text("# Intro\n")
    toc = "format: jb-book\nroot: book/intro\nchapters:\n- file: notebooks/a\n- file: notebooks/b\n"
    (tmp_path / "_toc.yml").write_text(toc)
    (tmp_path / "hepnb/answer.py").write_text("TEXT = 'first answer'")
    (tmp_path / "notebooks").mkdir()
    write_notebook(tmp_path / "notebooks/a.ipynb", "import hepnb.answer; hepnb.answer.TEXT")
    write_notebook(tmp_path / "notebooks/b.ipynb", "import hepnb")
    return tmp_path


def build(book):
    command = [
        sys.executable,
        "-c",
        "import hepnb.cli; raise SystemExit(hepnb.cli.main(['build']))",
    ]
    environment = os.environ | {"PYTHONPATH": str(book)}
    return subprocess.run(command, cwd=book, env=environment, capture_output=True, text=True)


def test_only_what_changed_runs_again_and_faults_fail_the_build(book):
    page = book / "_build/html/notebooks/a.html"
    assert (first := build(book)).returncode == 0, first.stderr
    assert "first answer" in page.read_text()

    (book / "hepnb/answer.py").write_text("TEXT = 'a second answer'")
    progress = build(book).stdout
    assert "a: executing" in progress
    assert "b: up to date" in progress

    (book / "book/intro.md").write_text("# Intro\n[broken](nowhere.md)")
    assert "nowhere" in (warned := build(book)).stderr
    write_notebook(book / "notebooks/b.ipynb", "1 / 0")
    assert "b failed: ZeroDivisionError" in (failed := build(book)).stderr
    assert warned.returncode == failed.returncode == 1
    assert "second answer" in page.read_text()
