"""The scoreboard's tables, from the recorded results and the papers' figures."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

from hepnb.book.record import PUBLISHED, RECORDED
from hepnb.evaluate.intervals import Estimate

CHECKS = {"ceiling": "F1 points below the Bayes ceiling", "false peak": "false peak in σ"}


def _table(head: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [head, ["---"] * len(head), *rows])


def _estimate(entry: dict[str, Any] | None) -> str:
    if not entry:
        return ""
    high = float("inf") if entry["high"] is None else entry["high"]
    return str(Estimate(entry["value"], entry["low"], high, entry.get("limit"))).replace(">", r"\>")


def _targets(targets: dict[str, Any], run: dict[str, Any]) -> list[list[str]]:
    reached = {"gain": run["gain"]["value"], "minutes": run["seconds"] / 60, "GB": run["peak_gb"]}
    reached |= {CHECKS[name]: abs(run["checks"][name]) for name in targets.get("checks", {})}
    aims = {name: aim for name, aim in targets.items() if name != "checks"}
    aims |= {CHECKS[name]: aim for name, aim in targets.get("checks", {}).items()}
    rows = []
    for name, aim in aims.items():
        if (value := reached[name]) is not None:
            side, is_met = ("least", value >= aim) if name == "gain" else ("most", value <= aim)
            rows += [[name, f"at {side} {aim}", f"{value:.3g}", "met" if is_met else "**missed**"]]
    return rows


def _section(facts: dict[str, Any], run: dict[str, Any]) -> list[str]:
    roles = {run["paper"]: " (the paper's recipe)"}
    roles[run["best"]] = roles.get(run["best"], "") + " (best)"
    methods = [
        [name + roles.get(name, ""), *(_estimate(found.get(key)) for key in facts["metrics"])]
        for name in dict.fromkeys([*facts["also"], *roles])
        for found in [run["methods"][name]]
    ]
    targets = _targets(facts["targets"], run)
    return [
        f"## {facts['title']}",
        f"Published: {facts['published']}. On our simulation:",
        _table(["Method", *facts["metrics"]], methods),
        _table(["Target", "Aim", "Reached", "Verdict"], targets) if targets else "",
        f"{run['rows']['read']:,} rows in {run['seconds'] / 60:.1f} minutes on {run['hardware']}, "
        f"at commit `{run['commit']}`.",
    ]


def markdown(book: Path) -> str:
    if not (book / RECORDED).is_file():
        return "Nothing is recorded. `make paper` fills this page.\n"
    runs = json.loads((book / RECORDED).read_bytes())
    chapters = {
        k: v for k, v in yaml.safe_load((book / PUBLISHED).read_bytes()).items() if k in runs
    }
    overview = [
        [f"[{facts['title']}](../notebooks/{name}.ipynb)", _estimate(gain), gain["meaning"]]
        for name, facts in chapters.items()
        for gain in [runs[name]["gain"]]
    ]
    parts = [_table(["Chapter", "Gain", "The ratio that it is"], overview)]
    parts += [part for name, facts in chapters.items() for part in _section(facts, runs[name])]
    return "\n\n".join(parts) + "\n"
