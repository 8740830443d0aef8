"""The review of a run as one HTML file that needs nothing else."""

import base64
from collections.abc import Mapping
from html import escape

import pandas as pd

from hepnb.evaluate.verdicts import Check
from hepnb.report import tables

STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 52rem; margin: 2rem auto; padding: 0 1rem; }
img { max-width: 100%; } figure { margin: 1rem 0; overflow-x: auto; } figcaption { color: #555; }
table { border-collapse: collapse; font-size: 14px; } th, td { padding: 2px 10px; }
tr { border-bottom: 1px solid #ddd; } h2 { font-size: 1.15rem; margin-top: 2rem; }
.mark { padding: 1px 8px; border-radius: 4px; font-size: 14px; white-space: nowrap; }
.not { background: #ddd; } th { text-align: left; }
.pass { background: #bfe5d4; } .warn { background: #ffd591; }
"""


def _captioned(content: str, caption: str) -> str:
    return f"<figure>{content}<figcaption>{escape(caption)}</figcaption></figure>"


def picture(png: bytes, caption: str) -> str:
    source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
    return _captioned(f'<img src="{source}" alt="{escape(caption)}">', caption)


def table(frame: pd.DataFrame, caption: str) -> str:
    return _captioned(tables.as_html(frame), caption)


def report(
    title: str, summary: str, checks: Mapping[str, Check], evidence: Mapping[str, list[str]]
) -> bytes:
    """`evidence` has the markup of each check's pictures and tables; all else is plain text."""
    overview, sections = [], []
    for i, (name, check) in enumerate(checks.items()):
        mark = f'<span class="mark {check.status}">{check.status}</span>'
        text = escape(check.format_sentence())
        label = f'<a href="#check-{i}">{escape(name)}</a>' if evidence.get(name) else escape(name)
        overview.append(f"<tr><td>{mark}</td><th>{label}</th><td>{text}</td></tr>")
        if evidence.get(name):
            sections += [f'<h2 id="check-{i}">{escape(name)} {mark}</h2><p>{text}</p>']
            sections += evidence[name]
    return "\n".join(
        [
            '<!doctype html><html lang="en"><head><meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>{escape(title)}</title><style>{STYLE}</style></head><body>",
            f"<h1>{escape(title)}</h1><p>{escape(summary)}</p>",
            *["<table>", *overview, "</table>", *sections, "</body></html>"],
        ]
    ).encode()
