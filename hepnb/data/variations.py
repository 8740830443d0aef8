"""Select the rows of a systematic variation that correspond to the nominal test sample."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from hepnb.data.grouping import number_rows
from hepnb.data.sample import Sample
from hepnb.errors import InputError
from hepnb.io.tables import concatenate_tables
from hepnb.seeds import stream

PROBE_ROW_COUNT = 5000
MAX_PROBE_FEATURES = 300
MIN_RANK_CORRELATION = 0.99


@dataclass
class NominalSplit:
    """What is needed of the nominal sample to recognise its events in a variation.

    Attributes
    ----------
    identifiers : pandas.DataFrame
        Indexed by row number in the input.
    keys : list of list of str
        The columns of `group` and those of `event`, as far as the split used them.
    y, is_test : numpy.ndarray
    read_count : int
        The row count of the input, before the selection.
    probe : pandas.DataFrame
        The features of a subsample.
    seed : int
    """

    identifiers: pd.DataFrame
    keys: list[list[str]]
    y: np.ndarray
    is_test: np.ndarray
    read_count: int
    probe: pd.DataFrame
    seed: int

    def match_identifiers(self, identifiers: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Return which rows of a variation are training events, and which are test events."""
        is_train = np.zeros(len(identifiers), bool)
        is_test = np.zeros(len(identifiers), bool)
        for names in self.keys:
            for name in names:
                both = (self.identifiers[name], identifiers[name])
                if len(set(map(pd.api.types.is_numeric_dtype, both))) > 1:
                    raise InputError(
                        f"Column {name!r} holds text in only one of `data` and its variation, so "
                        "their events cannot be matched. Store it with the same type in both."
                    )
            parts = [("`data`", self.identifiers[names]), ("a variation", identifiers[names])]
            nominal, varied = np.split(number_rows(concatenate_tables(parts)), [len(self.y)])
            is_train |= np.isin(varied, nominal[~self.is_test])
            is_test |= np.isin(varied, nominal[self.is_test])
        return is_train, is_test

    def _is_aligned(self, sample: Sample) -> bool:
        nominal_y = pd.Series(self.y, self.identifiers.index)
        varied_y = pd.Series(sample.y, sample.table.index)
        common = nominal_y.index.intersection(varied_y.index)
        if not np.array_equal(nominal_y[common], varied_y[common]):
            return False
        rows = self.probe.index.intersection(common)
        y = nominal_y[rows]
        nominal = self.probe.loc[rows].groupby(y).rank(pct=True)
        varied = sample.table.loc[rows, self.probe.columns].groupby(y).rank(pct=True)
        nominal -= nominal.groupby(y).transform("mean")
        varied -= varied.groupby(y).transform("mean")
        with np.errstate(invalid="ignore", divide="ignore"):
            return bool((nominal.corrwith(varied) > MIN_RANK_CORRELATION).any())

    def match_positions(self, sample: Sample, read_count: int) -> tuple[np.ndarray, np.ndarray]:
        """Like `match_identifiers`, by row number; raise unless the rows are verifiably aligned."""
        if read_count != self.read_count:
            reason = f"it has {read_count} rows, and `data` has {self.read_count}"
        elif not self._is_aligned(sample):
            reason = "its labels or features do not follow those of `data` row by row"
        else:
            rows = self.identifiers.index
            index = sample.table.index
            return index.isin(rows[~self.is_test]), index.isin(rows[self.is_test])
        raise InputError(
            f"The training events cannot be excluded from an entry of `variations`: {reason}. "
            "Name the columns that identify an event with `event` or `group`. An independent "
            "sample needs ids that do not occur in `data`."
        )

    def select_test_rows(self, sample: Sample, is_train: np.ndarray, is_test: np.ndarray) -> Sample:
        """Return the test events of a variation, and a matching fraction of its new events.

        Parameters
        ----------
        sample : Sample
        is_train, is_test : numpy.ndarray of bool
            The result of `match_identifiers` or `match_positions`.

        Returns
        -------
        Sample
            All of `sample` if it has no training event.
        """
        if not is_train.any():
            return sample
        # Keeping all events that pass the selection only in the variation would overweight them.
        draws = stream(self.seed, "variation").random(sample.group.max() + 1)[sample.group]
        return sample[~is_train & (is_test | (draws < self.is_test.mean()))]


def select_probe(features: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Return the subsample of `features` by which `NominalSplit` verifies the row order."""
    rows = stream(seed, "variation probe").permutation(len(features))[:PROBE_ROW_COUNT]
    return features.iloc[np.sort(rows), :MAX_PROBE_FEATURES].astype(np.float32)
