"""Pictures of two-class scores."""

from collections.abc import Mapping, Sequence

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from hepnb.evaluate.comparison import Comparison
from hepnb.plots.style import LINES, WIDTH, plain
from hepnb.plots.tables import bin_edges, shares


def roc(comparison: Comparison, names: Sequence[str]) -> Figure:
    """Acceptance against surviving background, on a log scale, since rare searches cut hard."""
    fig, ax = plt.subplots(figsize=(WIDTH, 4.2))
    one_event = min(1 / comparison.bootstrap.background_size, 0.1)
    for i, name in enumerate(names):
        curve, auc = comparison.curves[name], comparison.metrics[name]["auc"].value
        if len(curve.thresholds) == 3:
            point = max(curve.leakage[1], one_event), curve.acceptance[1]
            ax.plot(*point, "k*", markersize=11, label=plain(name), clip_on=False)
            continue
        leakage = np.geomspace(one_event, 1, 400)
        step = np.searchsorted(np.maximum.accumulate(curve.leakage), leakage, "right") - 1
        label = f"{plain(name)} (AUC {auc:.4f})"
        ax.plot(leakage, curve.acceptance[step], LINES[i % len(LINES)], label=label)
    ax.set(xscale="log", xlim=(one_event, 1), ylim=(0, 1.02))
    ax.set(xlabel="share of background that passes (1 − rejection)", ylabel="signal acceptance")
    ax.grid(alpha=0.25)
    ax.legend(loc="best")
    return fig


def scores(samples: Mapping[str, tuple[np.ndarray, np.ndarray]], threshold: float) -> Figure:
    """Histograms of log-odds, each given with its weights, and the cut."""
    fig, ax = plt.subplots()
    edges = bin_edges(np.concatenate([score for score, _ in samples.values()]), 60)
    for i, (name, (score, weight)) in enumerate(samples.items()):
        heights = shares(score.clip(edges[0], edges[-1]), weight, edges)
        ax.stairs(heights, edges, label=plain(name), lw=1.4, ls=LINES[i % len(LINES)])
    ax.axvline(threshold, color="k", lw=1, label="cut")
    ax.set(yscale="log", xlabel="score (log-odds of signal)", ylabel="share of sample per bin")
    fig.legend(loc="outside upper center", ncols=5)
    return fig


def reliability(curves: Mapping[str, pd.Series]) -> Figure:
    """The true share against the probability given; a calibrated one lies on the diagonal."""
    fig, ax = plt.subplots()
    ax.plot([0, 1], [0, 1], color="0.6", lw=1)
    for i, (name, curve) in enumerate(curves.items()):
        ax.plot(curve.index, curve, "os^vD"[i % 5] + LINES[i % 4], label=plain(name))
    ax.set(xlabel="probability given", ylabel="true share")
    ax.legend()
    return fig
