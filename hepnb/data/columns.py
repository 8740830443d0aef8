"""Check and convert the columns that have a role: features, weight and label."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd

from hepnb.data import o2
from hepnb.data.placeholders import MAX_MAGNITUDE, Placeholders
from hepnb.errors import InputError, unknown_name
from hepnb.io.column_names import match_columns

MOST_CLASSES = 30
OTHER = "other"
FEWEST_OF_OPTIONAL = 120
WEIGHT_PLACEHOLDERS = [-999, -9999, -99999]


def _row(column: pd.Series, flags: np.ndarray | pd.Series) -> str:
    first = int(np.argmax(flags))
    return f"{column.iloc[[first]].tolist()[0]!r} in row {column.index[first]}"


def _parse_numbers(column: pd.Series, missing: Sequence[float | str], where: str) -> pd.Series:
    if pd.api.types.is_numeric_dtype(column):
        return column
    blank = column.isna() | column.isin([word for word in missing if isinstance(word, str)])
    values = pd.to_numeric(column.astype(object).mask(blank), errors="coerce")
    if (words := values.isna() & ~blank).any():
        raise InputError(f"{where}: column {column.name!r} has text: {_row(column, words)}.")
    return values


def numeric(
    column: pd.Series,
    missing: Sequence[float | str],
    where: str,
    placeholders: Sequence[float] | None = None,
) -> pd.Series:
    """Convert a column to single precision, which the learners use, with NaN where missing.

    Parameters
    ----------
    column : pandas.Series
    missing : sequence of float or str
        The `missing` parameter.
    where : str
        The input, for error messages.
    placeholders : sequence of float, optional
        Further missing values. Unless None, finite values from `MAX_MAGNITUDE` up are missing too.

    Returns
    -------
    pandas.Series of float32
    """
    original = _parse_numbers(column, missing, where)
    numbers = [value for value in missing if not isinstance(value, str)]
    with np.errstate(over="ignore"):
        values = original.astype(np.float32)
        markers = np.array([*numbers, *(placeholders or [])], np.float32)
    is_missing = np.isin(values, markers)
    if placeholders is not None and (is_huge := np.abs(values.to_numpy()) >= MAX_MAGNITUDE).any():
        is_missing |= is_huge & np.isfinite(original.to_numpy(np.float64, na_value=np.nan))
    if is_missing.any():
        values = values.mask(is_missing)
    if (infinite := np.isinf(values)).any():
        raise InputError(
            f"{where}: column {column.name!r} has {_row(column, infinite)}. Remove such rows "
            "with `selection`, or add the value to `missing`."
        )
    return values


def convert_to_double(
    column: pd.Series, missing: Sequence[float | str], where: str, placeholders: Sequence[float]
) -> np.ndarray:
    """Return a column in double precision, with NaN where `numeric` gives NaN.

    Parameters
    ----------
    column, missing, where, placeholders
        As for `numeric`.

    Returns
    -------
    numpy.ndarray of float64
    """
    values = _parse_numbers(column, missing, where).to_numpy(np.float64, na_value=np.nan)
    return np.where(numeric(column, missing, where, placeholders).isna(), np.nan, values)


def model_inputs(
    table: pd.DataFrame,
    names: Sequence[str],
    missing: Sequence[float | str],
    where: str,
    placeholders: Placeholders | None = None,
) -> pd.DataFrame:
    """Return the named columns as the models see them, whichever format they came from.

    Parameters
    ----------
    table : pandas.DataFrame
    names : sequence of str
    missing : sequence of float or str
        The `missing` parameter.
    where : str
        The input, for error messages.
    placeholders : Placeholders, optional
        Without it, only NaN and `missing` are missing, as models of format 1 expect.

    Returns
    -------
    pandas.DataFrame
    """
    spelling = match_columns(names, list(table.columns), where)

    def convert_column(name: str) -> pd.Series:
        column = table[spelling[name]]
        own = None if placeholders is None else placeholders.by_column.get(name, [])
        # A byte per PMT and event is a quarter of the memory, and converts exactly later.
        if column.dtype == np.uint8 and not missing and not any(0 <= x < 256 for x in own or []):
            return column
        return numeric(column, missing, where, own)

    inputs = pd.DataFrame({name: convert_column(name) for name in names}, copy=False)
    return o2.blank_absent_detectors(inputs) if o2.RULES in missing else inputs


def convert_weights(column: pd.Series, where: str) -> np.ndarray:
    """Return a weight column as float64, and raise if a weight is missing or a placeholder."""
    values = finite(column, where)
    is_placeholder = np.isin(values, WEIGHT_PLACEHOLDERS) | (np.abs(values) >= MAX_MAGNITUDE)
    if is_placeholder.any():
        raise InputError(
            f"{where}: weight column {column.name!r} has {_row(column, is_placeholder)}, which is "
            "a placeholder for a missing value. Remove such rows with `selection`."
        )
    return values


def finite(column: pd.Series, where: str) -> np.ndarray:
    values = pd.to_numeric(column, errors="coerce").to_numpy(np.float64, na_value=np.nan)
    if (bad := ~np.isfinite(values)).any():
        raise InputError(f"{where}: column {column.name!r} has {_row(column, bad)}.")
    return values


def require_filled(column: pd.Series, role: str, where: str) -> None:
    if (empty := column.isna()).any():
        raise InputError(
            f"{where}: {role} column {column.name!r} is empty in row {empty.idxmax()}."
        )


def _canonical(label: object) -> str:
    """One spelling for `1`, `1.0` and `True`, and for `G` and `g`."""
    text = str(label).strip().casefold()
    try:
        return f"{float({'true': '1', 'false': '0'}.get(text, text)):.15g}"
    except ValueError:
        return text


def names_the_signal(labels: pd.Series) -> bool:
    return set(map(_canonical, labels.unique())) in [{"1", "0"}, {"signal", "background"}]


def is_signal(labels: pd.Series, signal: object, where: str) -> np.ndarray:
    """True where the label means signal. Without `signal`, only obvious labels are accepted."""
    codes, values = pd.factorize(labels)
    spellings = np.array([_canonical(value) for value in values])
    if signal is None:
        if not names_the_signal(labels):
            found = ", ".join(map(str, values[:10]))
            raise InputError(f"{where} has the classes {found}. Say which one is `signal`.")
        signal = 1 if "1" in spellings else "signal"
    # Labels such as 'b' and 'B' are different classes if nothing else is there to be background.
    exact = np.array([str(value) == str(signal) for value in values])
    matches = spellings == _canonical(signal)
    if not matches.any():
        raise unknown_name("class", signal, values, where)
    return (exact if matches.all() and exact.any() else matches)[codes]


def class_numbers(labels: pd.Series, known: list[str], where: str) -> tuple[np.ndarray, list[str]]:
    """Each row's place among the classes, and their names: `known`, or else those of the rows.

    Numbers are put in rising order and words in the order in which they first appear.
    """
    codes, values = pd.factorize(labels, sort=pd.api.types.is_numeric_dtype(labels))
    names = [_canonical(v) if isinstance(v, float) else str(v).strip() for v in values]
    classes = known or list(dict.fromkeys(names))
    places: dict[str, int] = {}
    for place, name in enumerate(classes):
        if (first := places.setdefault(_canonical(name), place)) != place:
            raise InputError(
                f"{where} has {classes[first]!r} and {name!r}. Give one class one spelling, and "
                "two classes names that differ in more than letter case."
            )
    for name in names:
        if _canonical(name) not in places:
            raise unknown_name("class", name, classes, "`data`")
    if not 2 <= len(classes) <= MOST_CLASSES:
        raise InputError(f"{where} has {len(classes)} classes; it needs 2 to {MOST_CLASSES}.")
    return np.array([places[_canonical(name)] for name in names])[codes], classes


def merge_others(
    labels: pd.Series, names: Mapping[str, str], optional: Collection[str], where: str
) -> tuple[pd.Series, list[str]]:
    """Give labels their class's name, and call all others "other"; also list the classes.

    An `optional` class with too few rows to learn from joins the others.
    """
    codes, values = pd.factorize(labels)
    spellings = {_canonical(value): name for value, name in names.items()}
    own = np.array([spellings.get(_canonical(value), OTHER) for value in values], object)
    rows = pd.Series(np.bincount(codes)).groupby(own).sum()
    for value, name in names.items():
        if name in optional and rows.get(name, 0) < FEWEST_OF_OPTIONAL:
            own[own == name] = OTHER
        elif name not in rows:
            raise unknown_name("class", value, values, where)
    return pd.Series(own[codes]), [name for name in [*names.values(), OTHER] if name in own]


def rename_labels(labels: pd.Series, names: Mapping[str, str]) -> pd.Series:
    """Replace each label by its entry in `names`, or by "other" if it has none."""
    codes, values = pd.factorize(labels)
    spellings = {_canonical(value): name for value, name in names.items()}
    renamed = np.array([spellings.get(_canonical(value), OTHER) for value in values], object)
    return pd.Series(renamed[codes])


def positive(column: pd.Series, role: str, where: str) -> np.ndarray:
    values = pd.to_numeric(column, errors="coerce").to_numpy(np.float64, na_value=np.nan)
    if (bad := ~(np.isfinite(values) & (values > 0))).any():
        raise InputError(
            f"{where}: {role} column {column.name!r} must be positive, and has {_row(column, bad)}."
        )
    return values
