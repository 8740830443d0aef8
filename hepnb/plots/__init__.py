"""Pictures in one house style. Each function takes numbers and returns a figure."""

from hepnb.plots import classifiers, review, selection, spectra, style, tables

__all__ = ["classifiers", "review", "selection", "spectra", "style", "tables"]
