"""The pictures of the review that no chapter has a use for."""

from collections.abc import Mapping

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from hepnb.evaluate.intervals import Estimate, efficiency
from hepnb.evaluate.sculpting import Resonance
from hepnb.plots.style import LINES, WIDTH, panels, plain
from hepnb.plots.tables import bin_edges, shares

Weighted = tuple[np.ndarray, np.ndarray]


def shapes(
    columns: Mapping[str, Mapping[str, Weighted]], bins: int = 30, log: bool = False
) -> Figure:
    """A panel for each column, with a histogram of unit area for each sample."""
    fig, axes = panels(len(columns), height=2.7)
    for ax, (column, samples) in zip(axes, columns.items(), strict=True):
        edges = bin_edges(np.concatenate([values for values, _ in samples.values()]), bins)
        for i, (name, (values, weight)) in enumerate(samples.items()):
            if weight.sum() > 0:
                heights = shares(values.clip(edges[0], edges[-1]), weight, edges)
                ax.stairs(heights, edges, label=plain(name), lw=1.4, ls=LINES[i % len(LINES)])
        ax.set(xlabel=plain(column), yscale="log" if log else "linear")
    axes[0].set_ylabel("share per bin")
    fig.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return fig


def forest(table: Mapping[str, Mapping[str, Estimate]]) -> Figure:
    """A panel for each quantity, a line for each case, and the first case's value marked."""
    cases = list(next(iter(table.values())))
    fig, axes = panels(len(table), height=0.9 + 0.25 * len(cases), sharey=True)
    for ax, (quantity, estimates) in zip(axes, table.items(), strict=True):
        value, low, high = np.transpose([(e.value, e.low, e.high) for e in estimates.values()])
        ax.errorbar(value, range(len(cases)), xerr=[value - low, high - value], fmt="o")
        ax.axvline(value[0], color="0.6", lw=1)
        ax.set_xlabel(plain(quantity))
        ax.locator_params(axis="x", nbins=4)
        ax.tick_params(axis="y", which="both", length=0)
    axes[0].set_yticks(range(len(cases)), map(plain, cases))
    axes[0].set_ylim(len(cases) - 0.5, -0.5)
    return fig


def draw_sculpting(
    mass: np.ndarray,
    passed: np.ndarray,
    weight: np.ndarray,
    group: np.ndarray,
    resonance: Resonance,
    column: str,
) -> Figure:
    """Draw a cut's background efficiency along a mass, with one bin for the signal's peak.

    Parameters
    ----------
    mass, passed, weight, group : numpy.ndarray
        For each background row.
    resonance : Resonance
    column : str
        The axis label.

    Returns
    -------
    matplotlib.figure.Figure
    """
    window = resonance.centre + resonance.width * np.array([-2, 2])
    edges = np.quantile(mass, np.linspace(0, 1, int(np.clip(passed.sum() // 25, 3, 20)) + 1)[1:-1])
    if np.mean((window[0] < mass) & (mass < window[1])) < 0.5:
        edges = np.union1d(edges[np.abs(edges - resonance.centre) > 4 * resonance.width], window)
    bin_index = np.digitize(mass, edges)
    fig, ax = plt.subplots(figsize=(WIDTH, 2.9))
    for index in np.unique(bin_index):
        rows = bin_index == index
        if weight[rows].sum() > 0:
            estimate = efficiency(passed[rows], weight[rows], group[rows])
            value = 0 if estimate.limit == "upper" else estimate.value
            errors = [[max(value - estimate.low, 0)], [estimate.high - value]]
            ax.errorbar(np.median(mass[rows]), value, errors, fmt="o", color="C0")
    ax.axhline(np.average(passed, weights=weight), color="0.5", lw=1)
    ax.axvspan(*window, color="0.9", zorder=0)
    ax.set(xlabel=plain(column), ylabel="background efficiency", ylim=(0, None))
    return fig


def merit(curve: pd.Series, threshold: float, label: str) -> Figure:
    fig, ax = plt.subplots(figsize=(WIDTH, 2.6))
    ax.plot(curve.iloc[:: len(curve) // 500 + 1])
    ax.axvline(threshold, color="k", lw=1)
    ax.set(xlabel="cut on the score (log-odds)", ylabel=label)
    return fig
