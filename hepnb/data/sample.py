"""Labelled rows, with their weights and groups kept in step."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from hepnb.data.columns import convert_to_double
from hepnb.data.expressions import Expression
from hepnb.data.placeholders import Placeholders
from hepnb.errors import InputError
from hepnb.io.column_names import match_columns
from hepnb.seeds import stream

STEP = 50_000


@dataclass
class Sample:
    """Labelled rows.

    Attributes
    ----------
    table : pandas.DataFrame
        Its index is each row's number in the input, before any selection.
    y : numpy.ndarray
        The class number; 1 for signal.
    weight : numpy.ndarray
        Signed weights.
    group : numpy.ndarray
        Rows with the same number stay on one side of every split.
    event : numpy.ndarray
        A number for each physical event; by default `group`.
    masks : dict of str to numpy.ndarray, optional
        The result of each expression in the parameters, on the file's own values.
    placeholders : Placeholders
    """

    table: pd.DataFrame
    y: np.ndarray
    weight: np.ndarray
    group: np.ndarray
    event: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    masks: dict[str, np.ndarray] | None = None
    placeholders: Placeholders = field(default_factory=Placeholders)

    def __post_init__(self) -> None:
        if not len(self.event):
            self.event = self.group

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: np.ndarray) -> Sample:
        return Sample(
            self.table.iloc[rows],
            self.y[rows],
            self.weight[rows],
            self.group[rows],
            self.event[rows],
            self.masks and {text: mask[rows] for text, mask in self.masks.items()},
            self.placeholders,
        )

    def get_mask(self, expression_text: str) -> np.ndarray:
        """Return which rows pass an expression, as evaluated on the file's own values.

        Parameters
        ----------
        expression_text : str
            An entry of `cuts`, `pointing` or `test`. Any expression, if no loader made the sample.

        Returns
        -------
        numpy.ndarray of bool
        """
        if self.masks is None:
            return Expression(expression_text).mask(self.table)
        if expression_text not in self.masks:
            raise InputError(
                f"The expression {expression_text!r} was not among the parameters when the data "
                "were read. Run the cell that loads the data again."
            )
        return self.masks[expression_text]

    def matrix(self, names: Sequence[str], rows: np.ndarray | None = None) -> np.ndarray:
        """Columns as a plain array: XGBoost refuses names such as `pt[0]`."""
        x = np.empty((len(self if rows is None else rows), len(names)), np.float32)
        for start in range(0, len(x), STEP):  # In steps, or there would be two whole copies.
            step = slice(start, start + STEP)
            x[step] = self.table.iloc[step if rows is None else rows[step]][list(names)]
        return x

    def columns(self, patterns: Sequence[str]) -> list[str]:
        """The column names that a parameter's names and globs stand for."""
        return list(match_columns(patterns, list(self.table.columns), "the data"))

    def values(self, name: str, missing: Sequence[float | str]) -> np.ndarray:
        """Return a column as float64, with NaN for `missing` and for detected placeholders."""
        placeholders = self.placeholders.by_column.get(name, [])
        return convert_to_double(self.table[name], missing, "the data", placeholders)

    def thinned(self, rows: float, seed: int) -> Sample:
        """A random part of about `rows` rows, no class thinned to less than half of that."""
        if len(self) <= rows:
            return self
        return self[stream(seed, "thin").random(len(self)) < rows / 2 / np.bincount(self.y)[self.y]]

    @classmethod
    def joined(cls, *parts: Sample) -> Sample:
        """Parts of one input, back in its order."""
        first = parts[0]
        whole = cls(
            pd.concat([part.table for part in parts]),
            np.concatenate([part.y for part in parts]),
            np.concatenate([part.weight for part in parts]),
            np.concatenate([part.group for part in parts]),
            np.concatenate([part.event for part in parts]),
            placeholders=first.placeholders,
        )
        if first.masks is not None:
            whole.masks = {
                text: np.concatenate([part.get_mask(text) for part in parts])
                for text in first.masks
            }
        return whole[np.argsort(whole.table.index)]
