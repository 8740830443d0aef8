"""Write a table of numbers, text and estimates as HTML, CSV or LaTeX."""

from numbers import Integral, Real

import pandas as pd

from hepnb.evaluate.intervals import Estimate

LATEX_SPECIALS = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",
        "*": "{*}",
        "\n": " ",
    }
)


def _text(cell: object) -> str:
    if cell is None or cell is pd.NA or cell != cell:
        return ""
    if isinstance(cell, bool) or not isinstance(cell, Real):
        return str(cell)
    is_count = isinstance(cell, Integral) or 1000 <= abs(float(cell)) < 1e12
    return f"{float(cell):,.0f}" if is_count else f"{float(cell):.4g}"


def as_text(table: pd.DataFrame) -> pd.DataFrame:
    return table.astype(object).map(_text)


def as_html(table: pd.DataFrame) -> str:
    return as_text(table).rename_axis(index=None, columns=None).to_html(border=0)


def as_latex(table: pd.DataFrame) -> str:
    """A `tabular` that needs the package booktabs."""
    rows = [[table.index.name or "", *table.columns], *as_text(table).itertuples()]
    lines = [" & ".join(str(c).translate(LATEX_SPECIALS) for c in row) + r" \\" for row in rows]
    begin = rf"\begin{{tabular}}{{l{'r' * table.shape[1]}}}"
    body = [r"\toprule", lines[0], r"\midrule", *lines[1:], r"\bottomrule"]
    return "\n".join([begin, *body, r"\end{tabular}", ""])


def _inert(cell: object) -> object:
    """A spreadsheet would take such text for a formula."""
    is_formula = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{cell}" if is_formula else cell


def as_csv(table: pd.DataFrame) -> str:
    """Full precision. An estimate becomes a value, a `low`, a `high` and, if needed, a `limit`."""
    columns = {}
    for name, cells in table.items():
        if not any(isinstance(cell, Estimate) for cell in cells):
            columns[name] = list(cells)
            continue
        parts = pd.DataFrame([c.as_json() if isinstance(c, Estimate) else {} for c in cells])
        columns |= {name if part == "value" else f"{name} {part}": parts[part] for part in parts}
    flat = pd.DataFrame(columns).set_axis(table.index).astype(object)
    return flat.map(_inert).rename(index=_inert, columns=_inert).to_csv()
