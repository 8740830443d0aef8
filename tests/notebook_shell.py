"""Execute notebook cells in the test process."""

import sys
from contextlib import contextmanager
from pathlib import Path

import nbformat
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from hepnb.notebook.cell_order import StaleCellError


@contextmanager
def create_shell():
    main_module = sys.modules["__main__"]
    shell = InteractiveShell.instance(config=Config({"HistoryManager": {"enabled": False}}))
    try:
        yield shell
    finally:
        shell.reset()
        shell.cleanup()
        InteractiveShell.clear_instance()
        sys.modules["__main__"] = main_module


def execute_cell(shell, source, **options):
    """Return None if the cell ran, or the source of the cell that the guard asks for."""
    result = shell.run_cell(source, store_history=True, **options)
    if isinstance(result.error_before_exec, StaleCellError):
        return result.error_before_exec.required_source
    result.raise_error()
    return None


def execute_cells(shell, sources):
    for source in sources:
        assert execute_cell(shell, source) is None, source


def execute_chapter_until(chapter, text, **parameters):
    """Execute a chapter, without IPython, up to the first cell that contains `text`.

    Return its global variables.
    """
    path = Path(__file__).parents[1] / "notebooks" / f"{chapter}.ipynb"
    namespace = {}
    for cell in nbformat.read(path, 4).cells:
        if text in cell.source:
            return namespace
        if cell.cell_type == "code":
            exec(cell.source, namespace)
        if "parameters" in cell.metadata.get("tags", []):
            namespace |= {"size": "quick"} | parameters
    raise ValueError(f"No cell of {chapter} contains {text!r}.")
