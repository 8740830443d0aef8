"""Pictures of mass spectra."""

from collections.abc import Mapping, Sequence

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

from hepnb.data.v0 import HYPOTHESES
from hepnb.evaluate.peaks import EDGES, PeakFit
from hepnb.plots.style import LINES, WIDTH, panels, plain


def overlaid(counts: Mapping[str, np.ndarray], edges: np.ndarray, xlabel: str) -> Figure:
    fig, ax = plt.subplots()
    for i, (name, heights) in enumerate(counts.items()):
        ax.stairs(heights, edges, label=plain(name), lw=1.4, ls=LINES[i % len(LINES)])
    ax.set(xlabel=plain(xlabel), ylabel="events per bin", xscale="log", yscale="log")
    ax.set_ylim(bottom=0.5)
    ax.xaxis.set_minor_formatter(lambda x, _: f"{x:g}" if f"{x:e}"[0] in "25" else "")
    ax.legend()
    return fig


def fitted(
    counts: np.ndarray, components: Mapping[str, np.ndarray], edges: np.ndarray, xlabel: str
) -> Figure:
    fig = overlaid({"sum": np.sum(list(components.values()), axis=0), **components}, edges, xlabel)
    fig.set_size_inches(WIDTH, 4)
    ax, centres = fig.axes[0], np.sqrt(edges[1:] * edges[:-1])
    ax.errorbar(centres, counts, np.sqrt(counts), fmt="k.", lw=0.8, label="spectrum")
    ax.legend()
    return fig


def _mass_axis(name: str, width: float) -> tuple[np.ndarray, str]:
    daughters = "π⁺π⁻" if name == "K0s" else "pπ⁻"
    return HYPOTHESES[name].mass + width * EDGES, f"{name}: mass of {daughters} [GeV]"


def by_origin(
    counts: Mapping[str, Mapping[str, Mapping[str, np.ndarray]]], widths: Mapping[str, float]
) -> Figure:
    """A row for each origin, a column for each particle and a line for each method."""
    fig, axes = panels(2 * len(counts), columns=2, height=max(1.9, 3 / len(counts)), sharex="col")
    for row, (origin, particles) in zip(axes.reshape(-1, 2), counts.items(), strict=True):
        for ax, (name, methods) in zip(row, particles.items(), strict=True):
            edges, label = _mass_axis(name, widths[name])
            for i, (method, heights) in enumerate(methods.items()):
                ax.stairs(
                    heights, edges, baseline=None, label=method, lw=1.2, ls=LINES[i % len(LINES)]
                )
            ax.set(xlabel=label * (ax in axes[-2:]), yscale="symlog")
            ax.locator_params(axis="x", nbins=5)
        row[0].set_ylabel(f"{origin} per bin")
    fig.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return fig


def peak_fits(fits: Mapping[str, Mapping[str, PeakFit]], widths: Mapping[str, float]) -> Figure:
    """A row for each method and a column for each particle."""
    fig, axes = panels(2 * len(fits), columns=2, height=2.3, sharex="col", sharey="col")
    for row, (method, particles) in zip(axes.reshape(-1, 2), fits.items(), strict=True):
        for ax, (name, fit) in zip(row, particles.items(), strict=True):
            edges, label = _mass_axis(name, widths[name])
            ax.plot((edges[1:] + edges[:-1]) / 2, fit.counts, "k.", label="candidates")
            ax.stairs(fit.peak + fit.background, edges, baseline=None, label="fit")
            ax.stairs(fit.background, edges, baseline=None, ls="--", label="its background")
            ax.set(xlabel=label * (ax in axes[-2:]), title=method, yscale="symlog")
            ax.locator_params(axis="x", nbins=5)
        row[0].set_ylabel("candidates per bin")
    fig.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return fig


def armenteros(alpha: np.ndarray, qt: np.ndarray, y: np.ndarray, classes: Sequence[str]) -> Figure:
    fig, ax = plt.subplots()
    for c, name in enumerate(classes):
        rows = np.flatnonzero(y == c)[:3000]
        look: dict = {"color": "0.75", "zorder": 0} if name not in HYPOTHESES else {}
        ax.plot(alpha[rows], qt[rows], ".", ms=2, label=name, rasterized=True, **look)
    ax.set(xlabel="momentum asymmetry α", ylabel="qT [GeV/c]", xlim=(-1, 1), ylim=(0, 0.28))
    fig.legend(loc="outside upper center", ncols=5, markerscale=5)
    return fig
