"""The operators and functions of expressions: exact on integers, in double precision otherwise."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from hepnb.data.expressions.parser import ExpressionError, Instruction
from hepnb.data.expressions.values import MAX_INTEGER_BITS, Value, select_integer_type
from hepnb.errors import unknown_name
from hepnb.io.integers import MAX_EXACT_FLOAT

Dialect = Literal["python", "root"]
"""Whose rule applies to negative and non-integer operands of `%`, `//`, `&` and `|`."""

COMPARISONS: dict[str, Callable[..., Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
EXACT_OPERATIONS: dict[str, np.ufunc] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "negate": np.negative,
    "identity": np.positive,
    "abs": np.abs,
    "min": np.minimum,
    "max": np.maximum,
}
FLOAT_FUNCTIONS: dict[str, np.ufunc] = {
    name: getattr(np, name)
    for name in "sqrt exp log log10 sin cos tan sinh cosh hypot atan2 isnan isfinite".split()
}
FUNCTION_SYNONYMS = {"fabs": "abs", "power": "pow"}
ARGUMENT_COUNTS = {"abs": 1, "min": 2, "max": 2, "pow": 2} | {
    name: function.nin for name, function in FLOAT_FUNCTIONS.items()
}


def _normalize_function_name(name: str) -> str:
    return FUNCTION_SYNONYMS.get(name.lower(), name.lower())


def check_function_call(name: str, argument_count: int) -> None:
    """Raise `ExpressionError` unless a function `name` takes `argument_count` arguments."""
    expected_count = ARGUMENT_COUNTS.get(_normalize_function_name(name))
    if expected_count is None:
        raise ExpressionError(str(unknown_name("function", name, ARGUMENT_COUNTS)))
    if argument_count != expected_count:
        raise ExpressionError(f"{name} takes {expected_count} argument(s), not {argument_count}.")


def _merge_missing(operands: Sequence[Value]) -> np.ndarray:
    return reduce(np.logical_or, (operand.is_missing for operand in operands))


def _has_floats(operands: Sequence[Value]) -> bool:
    return any(operand.kind == "float" for operand in operands)


def _apply_float_function(function: np.ufunc, operands: Sequence[Value]) -> Value:
    array = function(*(operand.convert_to_float() for operand in operands))
    return Value("boolean" if array.dtype == bool else "float", array)


def _apply_exact_operation(name: str, operands: Sequence[Value]) -> Value:
    function = EXACT_OPERATIONS[name]
    if _has_floats(operands):
        result = _apply_float_function(function, operands)
        stored_types = {operand.stored_type for operand in operands}
        # These select a stored value or change its sign, so its precision still applies.
        if name not in ("+", "-", "*") and len(stored_types) == 1:
            return replace(result, stored_type=stored_types.pop())
        return result
    magnitudes = [max(operand.get_magnitude(), 1) for operand in operands]
    element_type = select_integer_type(
        reduce(operator.mul if name == "*" else operator.add, magnitudes)
    )
    array = function(*(operand.array.astype(element_type, copy=False) for operand in operands))
    return Value("integer", array, _merge_missing(operands))


def _compute_power(base: Value, exponent: Value) -> Value:
    if not _has_floats([base, exponent]) and (exponent.array >= 0).all():
        magnitude = max(base.get_magnitude(), 2)
        if magnitude.bit_length() * exponent.get_magnitude() <= MAX_INTEGER_BITS:
            element_type = select_integer_type(
                max(magnitude ** exponent.get_magnitude(), magnitude)
            )
            array = base.array.astype(element_type) ** exponent.array.astype(element_type)
            return Value("integer", array, _merge_missing([base, exponent]))
    return _apply_float_function(np.power, [base, exponent])


def _divide_with_remainder(symbol: str, operands: Sequence[Value], dialect: Dialect) -> Value:
    if _has_floats(operands):
        left, right = (operand.convert_to_float() for operand in operands)
        if dialect == "python":
            return Value("float", left % right if symbol == "%" else left // right)
        if symbol == "%":
            return Value("float", np.fmod(np.trunc(left), np.trunc(right)))
        return Value("float", np.abs(left) // np.abs(right) * np.sign(left) * np.sign(right))
    element_type = select_integer_type(max(operand.get_magnitude() for operand in operands))
    left, right = (operand.array.astype(element_type) for operand in operands)
    is_missing = _merge_missing(operands) | (right == 0)
    right = np.where(right == 0, 1, right)
    if dialect == "python":
        quotient = left // right
    else:
        quotient = np.abs(left) // np.abs(right) * np.sign(left) * np.sign(right)
    return Value("integer", quotient if symbol == "//" else left - quotient * right, is_missing)


def _convert_to_integer(symbol: str, value: Value) -> Value:
    """Accept whole floats, because integer columns with missing values are often stored so."""
    if value.kind != "float":
        return value
    is_missing = np.isnan(value.array)
    floats = np.where(is_missing, 0, value.array)
    if ((floats % 1 != 0) | (np.abs(floats) > MAX_EXACT_FLOAT)).any():
        raise ExpressionError(f"{symbol!r} needs integers or conditions, but got other numbers.")
    return Value("integer", floats.astype(np.int64), is_missing)


def _convert_to_condition(value: Value) -> Value:
    if value.is_complement:
        raise ExpressionError("'~' inverts the bits of an integer. Negate it with '!' or 'not'.")
    if value.kind == "boolean":
        return value
    # A missing number is NaN, which is true in both ROOT and Python.
    return Value("boolean", (value.array != 0) | value.is_missing)


def _apply_logic(name: str, operands: Sequence[Value]) -> Value:
    """Use three-valued logic, in which a missing boolean is unknown."""
    conditions = list(map(_convert_to_condition, operands))
    if name in ("not", "!"):
        return Value("boolean", ~conditions[0].array, conditions[0].is_missing)
    deciding_value = name == "or"
    is_decided = reduce(
        np.logical_or, ((each.array == deciding_value) & ~each.is_missing for each in conditions)
    )
    return Value("boolean", is_decided == deciding_value, _merge_missing(conditions) & ~is_decided)


def _apply_bitwise(symbol: str, operands: Sequence[Value], dialect: Dialect) -> Value:
    if all(operand.kind == "boolean" for operand in operands):
        return _apply_logic({"&": "and", "|": "or", "~": "not"}[symbol], operands)
    integers = [_convert_to_integer(symbol, operand) for operand in operands]
    element_type = select_integer_type(2 * max(each.get_magnitude() for each in integers))
    arrays = [each.array.astype(element_type) for each in integers]
    complements = [operand.is_complement for operand in operands]
    if symbol == "~":
        return Value(
            "integer", ~arrays[0], integers[0].is_missing, is_complement=not complements[0]
        )
    array = arrays[0] & arrays[1] if symbol == "&" else arrays[0] | arrays[1]
    if dialect == "root" and (array < 0).any():
        array = array.astype(object) % 2**64
    is_complement = all(complements) if symbol == "&" else any(complements)
    return Value("integer", array, _merge_missing(integers), is_complement=is_complement)


def _get_comparable_array(value: Value, other: Value) -> np.ndarray:
    if value.is_constant and other.stored_type is not None and other.stored_type.itemsize < 8:
        # The float32 nearest to 0.1 is what a file holds where its writer meant 0.1.
        rounded = value.convert_to_float().astype(other.stored_type).astype(float)
        return np.where(np.isfinite(rounded) & (rounded != 0), rounded, value.convert_to_float())
    if value.kind == "integer" and other.kind == "float":
        # Python compares an integer with a float exactly, and NumPy does not.
        is_large = value.get_magnitude() > MAX_EXACT_FLOAT
        return value.array.astype(object if is_large else float)
    return value.array


def _compare_values(symbol: str, left: Value, right: Value) -> Value:
    if (left.kind == "text") != (right.kind == "text"):
        number = right if left.kind == "text" else left
        if not np.isnan(number.convert_to_float()).all():
            raise ExpressionError(f"{symbol!r} compares text with a number.")
        # A column of text that is empty in every row is read as NaN.
        empty = Value("text", np.full(len(number.array), "", object))
        left, right = (empty if each is number else each for each in (left, right))
    result = COMPARISONS[symbol](
        _get_comparable_array(left, right), _get_comparable_array(right, left)
    )
    is_missing = _merge_missing([left, right])
    return Value("boolean", result | is_missing if symbol == "!=" else result & ~is_missing)


def _test_membership(value: Value, options: Sequence[Value]) -> Value:
    # One lookup, because a list of good runs can have thousands of items.
    if value.kind == "integer" and value.array.dtype == np.int64:
        items = [each for each in options if each.is_constant and each.array.dtype == np.int64]
        if items and len(items) == len(options) and not _merge_missing(items).any():
            is_listed = np.isin(value.array, np.concatenate([item.array for item in items]))
            return Value("boolean", is_listed & ~value.is_missing)
    matches = (_compare_values("==", value, option).array for option in options)
    return Value("boolean", reduce(np.logical_or, matches, np.zeros(1, bool)))


def _apply_numeric_operation(name: str, operands: Sequence[Value], dialect: Dialect) -> Value:
    if any(operand.kind == "text" for operand in operands):
        spelling = {"negate": "-", "identity": "+"}.get(name, name)
        raise ExpressionError(f"{spelling!r} needs numbers or conditions, but got text.")
    match name:
        case "and" | "or" | "not" | "!":
            return _apply_logic(name, operands)
        case "&" | "|" | "~":
            return _apply_bitwise(name, operands, dialect)
        case "%" | "//":
            return _divide_with_remainder(name, operands, dialect)
        case "**" | "pow":
            return _compute_power(*operands)
        case "/":
            return _apply_float_function(np.divide, operands)
    if name in EXACT_OPERATIONS:
        return _apply_exact_operation(name, operands)
    return _apply_float_function(FLOAT_FUNCTIONS[name], operands)


def apply_operation(instruction: Instruction, operands: Sequence[Value], dialect: Dialect) -> Value:
    """Apply an operator, a chain of comparisons or a function.

    Parameters
    ----------
    instruction : Instruction
    operands : sequence of Value
        For ``in``, the tested value and then the list items.
    dialect : {"python", "root"}

    Returns
    -------
    Value
    """
    if instruction.kind == "comparison":
        pairs = zip(instruction.argument, pairwise(operands), strict=True)
        result = _apply_logic("and", [_compare_values(symbol, *pair) for symbol, pair in pairs])
    elif instruction.argument == "in":
        result = _test_membership(operands[0], operands[1:])
    elif instruction.argument == "not in":
        result = _apply_logic("not", [_test_membership(operands[0], operands[1:])])
    else:
        name = _normalize_function_name(instruction.argument)
        result = _apply_numeric_operation(name, operands, dialect)
    return replace(result, is_constant=all(operand.is_constant for operand in operands))
