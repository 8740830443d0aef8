"""Pictures of columns and of small tables of numbers."""

from collections.abc import Mapping, Sequence

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hepnb.evaluate.intervals import Estimate
from hepnb.plots.style import COLOURS, LINES, WIDTH, panels, plain


def bin_edges(values: np.ndarray, bins: int = 40) -> np.ndarray:
    """Bins that ignore far tails, and that hold equally many integers where the values are such."""
    finite = values[np.isfinite(values)].astype(float)
    low, high = np.quantile(finite, [0.002, 0.998], method="nearest") if len(finite) else (0, 0)
    if max(abs(low), abs(high)) < 1e9 and (low == high or np.all(finite == np.round(finite))):
        step = np.ceil((high - low + 1) / bins)
        return np.arange(low - 0.5, high + step, step)
    margin = 1e-6 * max(abs(low), abs(high))
    return np.linspace(low - margin, high + margin, bins + 1)


def shares(values: np.ndarray, weight: np.ndarray, edges: np.ndarray) -> np.ndarray:
    return np.histogram(values, edges, weights=weight / weight.sum())[0]


def distributions(
    table: pd.DataFrame, y: np.ndarray, weight: np.ndarray, classes: Sequence[str]
) -> Figure:
    """Each column's histogram in each class, with every class scaled to one."""
    fig, axes = panels(table.shape[1])
    for ax, (name, column) in zip(axes, table.items(), strict=True):
        values = column.to_numpy(float)
        edges = bin_edges(values)
        for c in range(len(classes)):
            heights = shares(values[y == c], weight[y == c], edges)
            ax.stairs(heights, edges, lw=1.4, ls=LINES[c % len(LINES)])
        ax.set_xlabel(plain(name))
    fig.supylabel("share of class per bin", fontsize=10)
    fig.legend(axes[0].patches, map(plain, classes), loc="outside upper center", ncols=6)
    return fig


def bars(values: pd.Series, label: str, highlighted: Sequence[str] | None = None) -> Figure:
    """Horizontal bars, first on top; those not `highlighted` are grey."""
    fig, ax = plt.subplots(figsize=(WIDTH, 0.8 + 0.2 * len(values)))
    chosen = values.index if highlighted is None else highlighted
    colours = [COLOURS[0] if name in chosen else "0.75" for name in values.index]
    ax.barh(range(len(values)), values, color=colours, tick_label=list(map(plain, values.index)))
    ax.set(xlabel=label, ylim=(len(values) - 0.4, -0.6))
    ax.tick_params(axis="y", which="both", length=0)
    return fig


def heatmap(ax: Axes, table: pd.DataFrame, label: str, **options: object) -> None:
    sns.heatmap(
        table.rename(index=plain, columns=plain), ax=ax, cbar_kws={"label": label}, **options
    )
    ax.tick_params(which="both", length=0)
    ax.tick_params(axis="y", labelrotation=0)


def grid_stages(stages: Sequence[pd.DataFrame]) -> Figure:
    """The validation AUC over each stage of a grid search with one or two parameters a stage."""
    fig, axes = panels(len(stages), height=2.6)
    for ax, stage in zip(axes, stages, strict=True):
        names = list(stage.columns.drop("auc"))
        if len(names) == 2:
            table = stage.pivot_table(index=names[0], columns=names[1], values="auc")
            heatmap(ax, table, "", cmap="viridis")
            ax.set_title("validation AUC")
        else:
            ax.plot(stage[names[0]], stage["auc"], "o-")
            ax.set(xlabel=names[0], title="validation AUC")
            ax.ticklabel_format(axis="y", useOffset=False)
    return fig


def draw_estimates(ax: Axes, estimates: Mapping[float, Estimate], **options: object) -> None:
    """Points with their intervals; a limit is drawn as an arrow."""
    value, low, high = np.transpose([(e.value, e.low, e.high) for e in estimates.values()])
    upper, lower = (
        np.array([e.limit == side for e in estimates.values()]) for side in ("upper", "lower")
    )
    errors = np.where(upper | lower, 0.03 * value, [value - low, high - value])
    style: dict = {"fmt": "o-"} | options
    ax.errorbar(list(estimates), value, errors, uplims=upper, lolims=lower, **style)


def draw_trends(ax: Axes, series: Mapping[str, Mapping[float, Estimate]]) -> None:
    for i, (name, estimates) in enumerate(series.items()):
        draw_estimates(ax, estimates, label=plain(name), fmt="os^vD"[i % 5] + LINES[i % 4])


def trends(
    series: Mapping[str, Mapping[float, Estimate]], xlabel: str, ylabel: str, xscale: str = "linear"
) -> Figure:
    fig, ax = plt.subplots()
    draw_trends(ax, series)
    ax.set(xlabel=plain(xlabel), ylabel=plain(ylabel), xscale=xscale)
    ax.legend()
    return fig


def trend_panels(tables: Mapping[str, pd.DataFrame], xlabel: str, xscale: str = "linear") -> Figure:
    """A panel for each column of estimates, with a line for each table."""
    columns = next(iter(tables.values())).columns
    fig, axes = panels(len(columns), height=3)
    for ax, column in zip(axes, columns, strict=True):
        draw_trends(ax, {name: table[column].to_dict() for name, table in tables.items()})
        ax.set(xlabel=plain(xlabel), ylabel=plain(column), xscale=xscale)
        ax.tick_params(which="minor", labelbottom=False)
    fig.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return fig


def matrices(tables: Mapping[str, pd.DataFrame], label: str = "", **options: object) -> Figure:
    """Heat maps side by side, with their numbers written in if they are few."""
    rows = max(map(len, tables.values()))
    fig, axes = panels(len(tables), height=float(np.clip(1.6 + 0.25 * rows, 2.6, 4.5)))
    for ax, (title, table) in zip(axes, tables.items(), strict=True):
        digits = ".2f" if table.abs().max(axis=None) < 2 else ".0f"
        style = {"annot": rows <= 8, "fmt": digits, "annot_kws": {"size": 7}, "cmap": "Blues"}
        if (table < 0).any(axis=None):
            style |= {"cmap": "vlag", "center": 0}
        heatmap(ax, table, label, xticklabels=True, yticklabels=True, **style | options)
        ax.set_title(plain(title))
        if sum(len(str(name)) for name in table.columns) * len(tables) > 60:
            ax.tick_params(axis="x", labelrotation=90)
    return fig


def draw_lines(ax: Axes, table: pd.DataFrame, **settings: object) -> None:
    """Each column against the index."""
    for i, (name, column) in enumerate(table.items()):
        marker = "os^vD"[i % 5] if len(table) < 25 else ""
        ax.plot(column.index, column, marker + LINES[i % 4], label=plain(name))
    ax.set(**settings)
    if table.shape[1] > 1:
        ax.legend()


def lines(table: pd.DataFrame, **settings: object) -> Figure:
    fig, ax = plt.subplots(figsize=(WIDTH, 3.3))
    draw_lines(ax, table, **settings)
    return fig


def clusters(table: pd.DataFrame, labels: np.ndarray) -> Figure:
    """The first column against each of the others; rows in no cluster are grey."""
    fig, axes = panels(max(table.shape[1] - 1, 1), height=2.6)
    for ax, name in zip(axes, table.columns[1:] if table.shape[1] > 1 else table, strict=True):
        for number in np.unique(labels)[:9]:
            rows = table[labels == number].iloc[:3000]
            colour = "0.7" if number < 0 else COLOURS[number % len(COLOURS)]
            label = "no cluster" if number < 0 else f"cluster {number}"
            ax.plot(rows[name], rows.iloc[:, 0], ".", ms=2, color=colour, label=label)
        ax.set(xlabel=plain(name), ylabel=plain(table.columns[0]))
    fig.legend(
        *axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=5, markerscale=4
    )
    return fig
