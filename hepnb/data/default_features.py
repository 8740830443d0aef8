"""Choose the features where `features` is not given, without columns that leak the class."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from hepnb.data import name_rules, o2
from hepnb.errors import InputError

MIN_ROW_COUNT = 20
MIN_COUNTER_LEVELS = 20
MIN_DISTINCT_ROW_COUNT = 50
MIN_IDENTIFIER_LEVELS = 200
MIN_RUN_NUMBER = 10_000
MIN_CLOCK_VALUE = 1e8
MAX_DISCRETE_LEVELS = 100
MIN_DEVIATING_FRACTION = 0.05
PROBE_ROW_COUNT = 2000


def _is_constant_in_each_table(column: pd.Series, table_number: np.ndarray) -> bool:
    table_count = np.count_nonzero(np.diff(table_number)) + 1
    if table_count < 2 or len(column) < 5 * table_count:
        return False
    values = column.to_numpy(np.float64, na_value=np.nan)
    changes = values[1:] != values[:-1]
    return bool(changes.any() and not changes[np.diff(table_number) == 0].any())


def _is_counter(column: pd.Series, block: np.ndarray) -> bool:
    order = np.argsort(block, kind="stable")
    for rows, is_same_block in ((slice(None), True), (order, np.diff(block[order]) == 0)):
        values = column.to_numpy()[rows]
        if values.dtype.kind not in "iu":
            values = column.to_numpy(np.float64, na_value=np.nan)[rows]
        rise_count = np.sum((values[1:] > values[:-1]) & is_same_block)
        fall_count = np.sum((values[1:] < values[:-1]) & is_same_block)
        if rise_count > 20 * fall_count and column.nunique() >= MIN_COUNTER_LEVELS:
            return True
    return False


def _is_all_distinct(column: pd.Series, block: np.ndarray) -> bool:
    if column.hasnans or len(column) < MIN_DISTINCT_ROW_COUNT:
        return False
    if len(column) >= MIN_DISTINCT_ROW_COUNT * len(np.unique(block)):
        return all(values.is_unique for _, values in column.groupby(block))
    return column.is_unique


def _is_charge_sign(column: pd.Series) -> bool:
    return column.min() == -1 and bool(column.dropna().isin([-1, 0, 1]).all())


def _find_exclusion_reason(
    column: pd.Series, y: np.ndarray, table_number: np.ndarray
) -> str | None:
    kind = name_rules.classify_name(str(column.name))
    if kind and name_rules.confirm_name(kind, column):
        return name_rules.REASONS[kind]
    if _is_constant_in_each_table(column, table_number):
        return "is constant within each file, and so identifies the file"
    if not name_rules.holds_integers(column):
        return None
    block = table_number.astype(np.int64) * (int(y.max()) + 1) + y
    if _is_counter(column, block):
        return "increases from row to row, like a counter"
    if _is_all_distinct(column, block):
        return "holds a different integer in each row, like an identifier"
    return None


def _determines_class(column: pd.Series, y: np.ndarray) -> bool:
    if column.iloc[:PROBE_ROW_COUNT].nunique() > MAX_DISCRETE_LEVELS:
        return False
    codes, levels = pd.factorize(column, use_na_sentinel=False)
    if len(levels) > min(MAX_DISCRETE_LEVELS, len(y) / 10):
        return False
    return len(pd.unique(codes * (int(y.max()) + 1) + y)) == len(levels)


def _is_uniform(values: np.ndarray) -> bool:
    levels = np.linspace(0, 1, 21)
    quantiles = np.quantile(values, levels)
    if len(np.unique(values)) < MIN_IDENTIFIER_LEVELS:
        return False
    deviation = np.abs((quantiles - quantiles[0]) / np.ptp(quantiles) - levels).max()
    return bool(deviation < 0.03 + 2 / np.sqrt(len(values)))


def _has_identifier_ranges(first: np.ndarray, second: np.ndarray) -> bool:
    """Return whether two classes hold event or run numbers from different ranges."""
    first = first[~np.isnan(first)]
    second = second[~np.isnan(second)]
    outside_fraction = max(
        np.mean((own < other.min()) | (own > other.max()))
        for own, other in ((first, second), (second, first))
    )
    if outside_fraction < 0.1:
        return False
    return all(
        _is_uniform(values) or values.min() >= max(MIN_RUN_NUMBER, 10 * np.ptp(values))
        for values in (first, second)
    )


def _find_doubt(column: pd.Series, y: np.ndarray, classes: dict[int, str]) -> str | None:
    if _determines_class(column, y):
        return "determines the class exactly"
    if len(classes) != 2:
        return None
    values = column.to_numpy(np.float64, na_value=np.nan)
    by_class = [values[y == code] for code in classes]
    for name, own, other in zip(classes.values(), by_class, by_class[::-1], strict=True):
        present = own[~np.isnan(own)]
        if not len(present):
            return f"is missing throughout class {name!r} only"
        if present.min() == present.max():
            # A flag that is rarely set may be constant in one class by chance.
            deviating_fraction = np.mean((other != present[0]) & ~np.isnan(other))
            if deviating_fraction > max(MIN_DEVIATING_FRACTION, 10 / len(present)):
                return f"is constant throughout class {name!r} only"
    is_clock = np.nanmin(values) >= MIN_CLOCK_VALUE
    if (is_clock or name_rules.holds_integers(column)) and _has_identifier_ranges(*by_class):
        return "looks like an identifier whose range depends on the class"
    return None


def screen_candidates(
    candidates: pd.DataFrame,
    y: np.ndarray,
    classes: list[str],
    table_number: np.ndarray,
    incomplete: Collection[str],
    trusted: Collection[str],
) -> dict[str, str]:
    """Find the columns that must not be default features.

    Parameters
    ----------
    candidates : pandas.DataFrame
        The numeric columns without another role, in the input's row order.
    y : numpy.ndarray
        Each row's index into `classes`.
    classes : list of str
        Empty if the rows have no class.
    table_number : numpy.ndarray
        The file, or ``DF_*`` directory, of each row.
    incomplete : collection of str
        The candidates that some files lack.
    trusted : collection of str
        Columns that the parameters declare to be measurements.

    Returns
    -------
    dict of str to str
        For each column to leave out, a phrase that completes "because it".

    Raises
    ------
    InputError
        If a column may be either a measurement or a leak.
    """
    row_counts = np.bincount(y, minlength=len(classes))
    populated = {i: name for i, name in enumerate(classes) if row_counts[i] >= MIN_ROW_COUNT}
    trusted = {*trusted, *o2.select_usual_columns(list(candidates.columns))}
    reasons = {}
    doubts = {}
    for name in candidates.columns:
        column = candidates[name]
        if column.isna().all():
            reasons[name] = "is missing in every row"
            continue
        is_trusted = name in trusted or (len(populated) > 2 and _is_charge_sign(column))
        if not is_trusted and (reason := _find_exclusion_reason(column, y, table_number)):
            reasons[name] = reason
        elif name in incomplete:
            doubts[name] = "is absent from some of the files"
        elif not is_trusted and len(populated) > 1 and (doubt := _find_doubt(column, y, populated)):
            doubts[name] = doubt
    if doubts:
        listed = "; ".join(f"column {name!r} {doubt}" for name, doubt in doubts.items())
        raise InputError(
            f"The default features may leak the class: {listed}. Name the columns to train on "
            "with `features`, or exclude these with `spectators`."
        )
    return reasons
