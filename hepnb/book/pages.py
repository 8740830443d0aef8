"""Turn executed notebooks into pages of the book."""

import re
from copy import deepcopy

from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell, new_notebook

from hepnb.data.public import PublicSet


def _tags(cell: NotebookNode) -> list[str]:
    return cell.metadata.get("tags", [])


def title(notebook: NotebookNode) -> str:
    return notebook.cells[0].source.splitlines()[0].lstrip("# ")


def chapter(executed: NotebookNode) -> NotebookNode:
    """Without papermill's records, and with each figure's caption as its alt text."""
    cells = [deepcopy(cell) for cell in executed.cells if "injected-parameters" not in _tags(cell)]
    for cell in cells:
        for record in ("papermill", "execution"):
            cell.metadata.pop(record, None)
        for output in cell.get("outputs", []):
            if alt := output.get("metadata", {}).get("image/png", {}).get("alt"):
                cell.metadata.setdefault("mystnb", {})["image"] = {"alt": alt}
    metadata = {key: executed.metadata[key] for key in ("kernelspec", "language_info")}
    return new_notebook(cells=cells, metadata=metadata)


def introduction(public: PublicSet, lesson: NotebookNode, notebook: str) -> str:
    """The head of a public data set's page: what it is, whose it is and how to run it."""
    source = public.source
    return (
        f"# {source.title}: {title(lesson).partition(':')[0]} methods\n\n{source.about}\n\n"
        f"Credit: {source.credit} Licence: {source.licence}.\n\n"
        f"The methods are explained in [](../notebooks/{notebook}.ipynb). To run them yourself:\n\n"
        f"```bash\nhepnb fetch {public.name}\n"
        f"papermill notebooks/{notebook}.ipynb out.ipynb -f data/{public.name}.yaml\n```\n"
    )


def absent(public: PublicSet, head: str) -> NotebookNode:
    note = (
        "```{note}\nThis data set was absent when the book was built. "
        f"Get it with `hepnb fetch {public.name}`, then build the book again.\n```"
    )
    return new_notebook(cells=[new_markdown_cell(head), new_markdown_cell(note)])


def results(executed: NotebookNode, head: str) -> NotebookNode:
    """The outputs of the cells tagged `result`, under their headings, without the lesson."""
    page, heading = chapter(executed), None
    cells = [new_markdown_cell(head)]
    for cell in page.cells:
        if cell.cell_type == "markdown":
            heading = [heading, *re.findall(r"(?m)^## .*", cell.source)][-1]
        elif "result" in _tags(cell) and cell.outputs:
            cell.metadata["tags"] = ["remove-input"]
            cells += [new_markdown_cell(heading), cell] if heading else [cell]
            heading = None
    page.cells = cells
    return page
