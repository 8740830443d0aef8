"""Row filters such as `pt > 1 && abs(eta) < 0.8`, written the Python or the ROOT way.

The text is parsed and interpreted, never executed. Names that are no identifiers go in backticks.
"""

from collections.abc import Collection

import numpy as np
import pandas as pd

from hepnb.data.expressions.operations import Dialect, apply_operation, check_function_call
from hepnb.data.expressions.parser import ExpressionError, parse_expression
from hepnb.data.expressions.values import Value, convert_column, create_literal
from hepnb.errors import InputError
from hepnb.io.column_names import match_columns, match_name

CONSTANTS = {"true": True, "false": False, "True": True, "False": False}
ROW_NUMBER = "index"
DIALECT_OPERATORS = {"%", "//", "&", "|"}
MAX_QUOTED_LENGTH = 200


class Expression:
    """A parsed filter. `index` is the row's number in the table, unless a column has that name.

    Parameters
    ----------
    text : str
        At most 100,000 characters.

    Attributes
    ----------
    text : str
    columns : list of str
        The names in `text`, without the built-in ones: ``index``, ``true`` and ``false``.

    Raises
    ------
    InputError
        If `text` is invalid, or ROOT and Python would parse it differently.
    """

    def __init__(self, text: str) -> None:
        self.text = text
        try:
            self._instructions = parse_expression(text)
            for instruction in self._instructions:
                if instruction.kind == "call":
                    check_function_call(instruction.argument, instruction.operand_count)
        except ExpressionError as error:
            raise self._create_error(str(error)) from None
        names = (each.argument for each in self._instructions if each.kind == "name")
        self._names: list[str] = list(dict.fromkeys(names))
        self.columns = self.get_required_columns([])

    def _quote_text(self) -> str:
        is_long = len(self.text) > MAX_QUOTED_LENGTH
        return repr(self.text[:MAX_QUOTED_LENGTH] + "..." * is_long)

    def _create_error(self, reason: str) -> InputError:
        return InputError(f"Cannot use the expression {self._quote_text()}: {reason}")

    def get_required_columns(self, available: Collection[str]) -> list[str]:
        """Return the columns to read from a table so that `mask` can be applied to it.

        Parameters
        ----------
        available : collection of str
            All column names of the table.

        Returns
        -------
        list of str
            `columns`, and each built-in name that is also a column, in order of appearance.
        """

        def is_column(name: str) -> bool:
            if name == ROW_NUMBER:
                return match_name(name, available) is not None
            return name not in CONSTANTS or name in available

        return list(filter(is_column, self._names))

    def _read_variables(self, table: pd.DataFrame) -> dict[str, Value]:
        available = list(table.columns)
        required = self.get_required_columns(available)
        spellings = match_columns(required, available, f"the table, for {self._quote_text()}")
        variables = {}
        for name in self._names:
            if name in spellings:
                variables[name] = convert_column(name, table[spellings[name]])
            elif name in required:
                raise ExpressionError(f"there is no column {name!r}, and wildcards do not apply.")
            elif name == ROW_NUMBER:
                variables[name] = convert_column(name, table.index.to_series())
            else:
                variables[name] = create_literal(CONSTANTS[name])
        return variables

    def _evaluate(self, variables: dict[str, Value], dialect: Dialect) -> Value:
        stack: list[Value] = []
        for instruction in self._instructions:
            if instruction.kind == "name":
                stack.append(variables[instruction.argument])
            elif instruction.kind == "literal":
                stack.append(create_literal(instruction.argument))
            else:
                start = len(stack) - instruction.operand_count
                with np.errstate(all="ignore"):
                    stack[start:] = [apply_operation(instruction, stack[start:], dialect)]
        return stack[0]

    def _compute_mask(self, variables: dict[str, Value], dialect: Dialect) -> np.ndarray:
        result = self._evaluate(variables, dialect)
        if result.kind == "text":
            raise ExpressionError("it gives text, not true or false.")
        is_valid = (result.array == 0) | (result.array == 1) | result.is_missing
        if not is_valid.all():
            raise ExpressionError(
                "it gives numbers, not true or false. Compare them, as in '!= 0'."
            )
        return (result.array == 1) & ~result.is_missing

    def mask(self, table: pd.DataFrame) -> np.ndarray:
        """Evaluate the filter.

        Parameters
        ----------
        table : pandas.DataFrame
            Its index holds the row numbers that ``index`` stands for.

        Returns
        -------
        numpy.ndarray of bool
            True for the rows that pass.

        Raises
        ------
        InputError
            If a column is absent or of the wrong type, or ROOT and Python would pass other rows.
        """
        operators = {each.argument for each in self._instructions if each.kind == "operator"}
        try:
            variables = self._read_variables(table)
            passed = np.broadcast_to(self._compute_mask(variables, "python"), len(table))
            if operators & DIALECT_OPERATORS:
                differs = passed != self._compute_mask(variables, "root")
                if differs.any():
                    raise ExpressionError(
                        f"ROOT and Python disagree on row {table.index[differs.argmax()]}, where "
                        "'%', '//', '&' or '|' has a negative or non-integer operand. "
                        "Use abs(), or exclude such rows with '&&'."
                    )
        except ExpressionError as error:
            raise self._create_error(str(error)) from None
        return passed.copy()
