"""The typed arrays that expressions compute with."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd

from hepnb.data.expressions.parser import ExpressionError

MAX_INT64 = 2**63 - 1
MAX_INTEGER_BITS = 1000
Kind = Literal["boolean", "integer", "float", "text"]


@dataclass(frozen=True)
class Value:
    """The value of a subexpression: one element for each row, or one for all rows.

    Attributes
    ----------
    kind : str
    array : numpy.ndarray
        Integers are int64, or Python objects where that could overflow. Floats are doubles.
    is_missing : numpy.ndarray of bool
        Marks missing booleans and integers. A missing float is NaN, and missing text is empty.
    stored_type : numpy.dtype or None
        The type of the column that these floats come from, if they were not computed.
    is_constant : bool
        Whether the value depends on no column.
    is_complement : bool
        Whether these integers have all the high bits set that `~` sets.
    """

    kind: Kind
    array: np.ndarray
    is_missing: np.ndarray = field(default_factory=lambda: np.zeros(1, bool))
    stored_type: np.dtype | None = None
    is_constant: bool = False
    is_complement: bool = False

    def get_magnitude(self) -> int:
        """Return the largest absolute value of an integer or boolean array."""
        return max(-int(self.array.min(initial=0)), int(self.array.max(initial=0)))

    def convert_to_float(self) -> np.ndarray:
        """Return doubles, with NaN where a value is missing."""
        floats = self.array.astype(float, copy=False)
        return np.where(self.is_missing, np.nan, floats) if self.is_missing.any() else floats


def select_integer_type(magnitude: int) -> type:
    """Return an element type that holds every integer up to `magnitude` exactly."""
    if magnitude.bit_length() > MAX_INTEGER_BITS:
        raise ExpressionError(f"an integer exceeds the limit of {MAX_INTEGER_BITS} bits.")
    return np.int64 if magnitude <= MAX_INT64 else object


def create_literal(literal: bool | int | float | str) -> Value:
    """Return the value of a constant."""
    match literal:
        case bool():
            return Value("boolean", np.array([literal]), is_constant=True)
        case int():
            array = np.array([literal], select_integer_type(literal))
            return Value("integer", array, is_constant=True)
        case float():
            return Value("float", np.array([literal]), is_constant=True)
    return Value("text", np.array([literal], object), is_constant=True)


def convert_column(name: str, column: pd.Series) -> Value:
    """Convert a column without loss.

    Parameters
    ----------
    name : str
        The column's name, for error messages.
    column : pandas.Series

    Returns
    -------
    Value
    """
    is_missing = column.isna().to_numpy()
    stored_type = column.dtype
    if isinstance(stored_type, pd.CategoricalDtype):
        stored_type = stored_type.categories.dtype
        column = column.astype(object)
    if stored_type.kind == "f":
        floats = column.to_numpy(float, na_value=np.nan)
        return Value("float", floats, stored_type=np.dtype(f"f{stored_type.itemsize}"))
    content = pd.api.types.infer_dtype(column.dropna() if is_missing.any() else column)
    if content == "boolean":
        return Value("boolean", column.to_numpy(bool, na_value=False), is_missing)
    if content == "integer":
        native_type = {"i": np.int64, "u": np.uint64}.get(column.dtype.kind, object)
        integers = Value("integer", column.to_numpy(native_type, na_value=0))
        array = integers.array.astype(select_integer_type(integers.get_magnitude()))
        return Value("integer", array, is_missing)
    if content in ("floating", "mixed-integer-float", "decimal", "empty"):
        return Value("float", column.to_numpy(float, na_value=np.nan))
    if content == "bytes":
        column = column.str.decode("utf-8", errors="replace")
    elif content != "string":
        raise ExpressionError(f"column {name!r} holds {content} values, not numbers or text.")
    return Value("text", column.to_numpy(object, na_value=""))
