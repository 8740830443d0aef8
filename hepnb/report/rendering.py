"""Turn figures and tables into the files of an output directory and the markup of its report."""

from weakref import WeakKeyDictionary

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.figure import Figure

from hepnb.analysis.findings import FigureEvidence, TableEvidence
from hepnb.report import page, show, tables

# A figure of the review is shown, saved and embedded, but drawn once.
_rendered_figures = WeakKeyDictionary[FigureEvidence, dict[str, bytes]]()


def render_figure(name: str, fig: Figure) -> dict[str, bytes]:
    """Return the PDF and PNG files of `fig` by path, and close it."""
    files = {f"figures/{name}.{suffix}": show.picture(fig, suffix) for suffix in ("pdf", "png")}
    plt.close(fig)
    return files


def render_table(name: str, frame: pd.DataFrame) -> dict[str, bytes]:
    """Return the CSV and LaTeX files of `frame` by path."""
    return {
        f"tables/{name}.csv": tables.as_csv(frame).encode(),
        f"tables/{name}.tex": tables.as_latex(frame).encode(),
    }


def render_evidence(item: FigureEvidence | TableEvidence) -> dict[str, bytes]:
    """Return the files of `item` by path."""
    if isinstance(item, TableEvidence):
        return render_table(item.name, item.frame)
    if item not in _rendered_figures:
        _rendered_figures[item] = render_figure(item.name, item.draw())
    return _rendered_figures[item]


def format_evidence(item: FigureEvidence | TableEvidence) -> str:
    """Return the markup of `item` for ``report.html``."""
    if isinstance(item, FigureEvidence):
        return page.picture(render_evidence(item)[f"figures/{item.name}.png"], item.caption)
    if item.shown_row_count == 0:
        return ""
    return page.table(item.frame.iloc[: item.shown_row_count], item.caption)
