"""Put computed sentences, tables and figures into the notebook."""

import html
import io
import re

import matplotlib.pyplot as plt
import pandas as pd
from IPython.display import Image, display
from matplotlib.figure import Figure

from hepnb.report import tables

DPI = 150


def _display(markup: str, text: str) -> None:
    # MathJax would typeset a column name with dollar signs.
    wrapped = f'<div class="hepnb tex2jax_ignore mathjax_ignore">{markup}</div>'
    display({"text/html": wrapped, "text/plain": text}, raw=True)


def _paragraph(text: str, kind: str) -> str:
    escaped = re.sub(r"`([^`]+)`", r"<code>\1</code>", html.escape(text))
    return f'<p class="{kind}">{escaped}</p>'


def say(text: str) -> None:
    """A paragraph of plain text; backticks mark code."""
    _display(_paragraph(text, "computed"), text)


def table(frame: pd.DataFrame, caption: str) -> None:
    markup = _paragraph(caption, "legend") + tables.as_html(frame)
    _display(markup, f"{caption}\n{tables.as_text(frame).to_string()}")


def picture(fig: Figure, ending: str) -> bytes:
    buffer = io.BytesIO()
    fig.savefig(buffer, format=ending, dpi=DPI)
    return buffer.getvalue()


def figure(fig: Figure, caption: str, png: bytes | None = None) -> None:
    """Show and close a figure; `png` saves drawing it again. The caption is also its alt text."""
    png = png or picture(fig, "png")
    plt.close(fig)
    display_png(png, caption)


def display_png(png: bytes, caption: str) -> None:
    """Show a figure that `picture` has rendered."""
    pixel_width = int.from_bytes(png[16:20])  # The first field of a PNG's header chunk.
    display(Image(png, width=round(100 * pixel_width / DPI), alt=caption))
    _display(_paragraph(caption, "legend"), caption)
