"""Parse an expression into postfix instructions, without recursion."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

MAX_LENGTH = 100_000
TOKEN = re.compile(
    r"""(?P<number>0[xXbBoO]\w+|(?:\d[\d_]*\.?[\d_]*|\.\d[\d_]*)(?:[eE][+-]?\d+)?)
    |(?P<symbol>(?:not\s+in|not|in|and|or)(?![\w.])|&&|\|\||\*\*|//|[<>=!]=|<(?!<)|>(?!>)
        |[-+*/%^&|!~,()\[\]{}])
    |(?:TMath::|std::)?(?P<call>[^\W\d][\w.]*)\s*\(
    |(?P<name>[^\W\d]\w*(?:\.\w+)*|`[^`]+`)
    |(?P<text>"[^"]*"|'[^']*')
    |(?P<invalid><<|>>|\S)""",
    re.VERBOSE,
)
SYNONYMS = {"&&": "and", "||": "or", "^": "**"}
COMPARISONS = {"<", "<=", ">", ">=", "==", "!=", "in", "not in"}
PREFIX_OPERATORS = {"not": "not", "!": "!", "~": "~", "-": "negate", "+": "identity"}
PRECEDENCE_LEVELS = [
    {"or"},
    {"and"},
    {"not"},
    COMPARISONS,
    {"|"},
    {"&"},
    {"+", "-"},
    {"*", "/", "//", "%"},
    {"!", "~", "negate", "identity"},
    {"**"},
]
PRECEDENCE = {name: level for level, names in enumerate(PRECEDENCE_LEVELS) for name in names}
BRACKETS = {"(": ")", "[": "]", "{": "}"}
BACKTICK_HINT = "Put unusual column names in backticks."


class ExpressionError(Exception):
    """An expression is invalid. The message gives the reason, and does not quote the expression."""


@dataclass(frozen=True)
class Instruction:
    """One step of a stack machine, which pops `operand_count` values and pushes one.

    Attributes
    ----------
    kind : str
    argument : object
        The literal's value, the name of the column, function or operator, or the comparison
        operators of a chain.
    operand_count : int
    """

    kind: Literal["literal", "name", "call", "operator", "comparison"]
    argument: Any
    operand_count: int = 0


@dataclass
class _Pending:
    """An operator or an open bracket whose operands are not all parsed yet."""

    symbol: str
    operand_count: int
    function: str = ""
    chain: tuple[str, ...] = ()
    is_list: bool = False


def _iterate_tokens(text: str) -> Iterator[tuple[str, str]]:
    for match in TOKEN.finditer(text):
        kind = str(match.lastgroup)
        token = match[kind]
        if kind == "invalid":
            hint = "Compare with '=='." if token == "=" else BACKTICK_HINT
            raise ExpressionError(f"{token!r} is not supported. {hint}")
        if kind == "symbol":
            token = SYNONYMS.get(token, " ".join(token.split()))
        yield kind, token


def _parse_number(token: str) -> int | float:
    try:
        is_float = re.fullmatch(r"0[xXbBoO]\w+|[\d_]+", token) is None
        return float(token) if is_float else int(token, 0)
    except ValueError:
        raise ExpressionError(f"{token[:30]!r} is not a valid number.") from None


def _check_grouping(operator: str, operands: list[str]) -> None:
    """Refuse what ROOT and Python group differently. `operands` are unparenthesised operators."""
    if operator in COMPARISONS and {"&", "|"} & set(operands):
        raise ExpressionError(
            "'&' or '|' next to a comparison is ambiguous. Write '&&' and '||' between "
            "conditions, or add parentheses as in '(flags & 4) != 0'."
        )
    if operator in ("*", "/", "//", "%") and operands[0] == "%":
        raise ExpressionError(f"'a % b {operator} c' is ambiguous. Add parentheses.")
    if operator == "!" and operands[0] == "**":
        raise ExpressionError("'!a^b' is ambiguous. Add parentheses.")


class _Parser:
    """The shunting-yard algorithm, extended to chained comparisons, calls and lists."""

    def __init__(self) -> None:
        self.instructions: list[Instruction] = []
        self.pending: list[_Pending] = []
        # The outermost operator of each parsed operand; empty for an atom or a bracket.
        self.operand_operators: list[str] = []
        self.expects_operand = True

    def _emit(self, instruction: Instruction, operator: str = "") -> None:
        start = len(self.operand_operators) - instruction.operand_count
        _check_grouping(operator, self.operand_operators[start:])
        self.operand_operators[start:] = [operator]
        self.instructions.append(instruction)

    def reduce_operators(self, min_precedence: int = 0) -> None:
        while self.pending and PRECEDENCE.get(self.pending[-1].symbol, -1) >= min_precedence:
            top = self.pending.pop()
            if top.chain:
                self._emit(Instruction("comparison", top.chain, top.operand_count), top.symbol)
            else:
                self._emit(Instruction("operator", top.symbol, top.operand_count), top.symbol)

    def _close_bracket(self, token: str, last_item_count: int) -> None:
        if not self.pending or BRACKETS.get(self.pending[-1].symbol) != token:
            raise ExpressionError(f"{token!r} is unexpected here.")
        bracket = self.pending.pop()
        item_count = bracket.operand_count + last_item_count
        if bracket.function:
            self._emit(Instruction("call", bracket.function, item_count))
        elif bracket.is_list:
            membership = self.pending.pop().symbol
            self._emit(Instruction("operator", membership, 1 + item_count), membership)
        elif item_count:
            self.operand_operators[-1] = ""
        else:
            raise ExpressionError("'()' is empty.")
        self.expects_operand = False

    def consume_operand(self, kind: str, token: str) -> None:
        previous = self.pending[-1].symbol if self.pending else ""
        if previous in ("in", "not in"):
            if kind != "symbol" or token not in BRACKETS:
                raise ExpressionError("'in' must be followed by a list such as [1, 2].")
            self.pending.append(_Pending(token, 0, is_list=True))
        elif kind == "call":
            self.pending.append(_Pending("(", 0, function=token))
        elif kind == "name":
            self._emit(Instruction("name", token.strip("`")))
            self.expects_operand = False
        elif kind != "symbol":
            value = token[1:-1] if kind == "text" else _parse_number(token)
            self._emit(Instruction("literal", value))
            self.expects_operand = False
        elif token == "(":
            self.pending.append(_Pending(token, 0))
        elif token in BRACKETS.values():
            self._close_bracket(token, 0)
        elif token == "not" and PRECEDENCE.get(previous, -1) > PRECEDENCE["not"]:
            raise ExpressionError(f"'not' after {previous!r} needs parentheses.")
        elif token in PREFIX_OPERATORS:
            self.pending.append(_Pending(PREFIX_OPERATORS[token], 1))
        else:
            raise ExpressionError(f"a value is expected before {token!r}.")

    def _push_comparison(self, token: str) -> None:
        self.reduce_operators(PRECEDENCE[token] + 1)
        if not self.pending or not self.pending[-1].chain:
            self.pending.append(_Pending(token, 2, chain=(token,)))
            return
        top = self.pending[-1]
        top.chain += (token,)
        top.operand_count += 1
        if not ({top.symbol, token} <= {"<", "<="} or {top.symbol, token} <= {">", ">="}):
            # An '&' or '|' between two comparisons is the usual cause, and has its own message.
            _check_grouping(token, self.operand_operators[-1:])
            raise ExpressionError(
                f"'a {top.symbol} b {token} c' is ambiguous. Add parentheses, or use '&&'."
            )

    def consume_operator(self, kind: str, token: str) -> None:
        is_infix = token in PRECEDENCE and token not in ("not", "!", "~")
        if kind != "symbol" or not (is_infix or token in ",)]}"):
            raise ExpressionError(f"an operator is expected before {token!r}. {BACKTICK_HINT}")
        follows_list = self.operand_operators[-1] in ("in", "not in")
        if follows_list and PRECEDENCE.get(token, -1) >= PRECEDENCE["in"]:
            raise ExpressionError(f"{token!r} after a list is ambiguous. Add parentheses.")
        self.expects_operand = True
        if token in BRACKETS.values():
            self.reduce_operators()
            self._close_bracket(token, 1)
        elif token == ",":
            self.reduce_operators()
            if not self.pending or not (self.pending[-1].function or self.pending[-1].is_list):
                raise ExpressionError(
                    "',' only separates arguments and list items. Write decimals with a point, "
                    "and join conditions with '&&'."
                )
            self.pending[-1].operand_count += 1
        elif token in COMPARISONS:
            self._push_comparison(token)
        else:
            if token == "**":
                self._check_power_chain()
            self.reduce_operators(PRECEDENCE[token])
            self.pending.append(_Pending(token, 2))

    def _check_power_chain(self) -> None:
        for entry in reversed(self.pending):
            if entry.symbol == "**":
                raise ExpressionError("'a^b^c' is ambiguous. Add parentheses.")
            if PRECEDENCE.get(entry.symbol) != PRECEDENCE["negate"]:
                return


def parse_expression(text: str) -> list[Instruction]:
    """Convert an expression to postfix order.

    Parameters
    ----------
    text : str
        At most `MAX_LENGTH` characters.

    Returns
    -------
    list of Instruction

    Raises
    ------
    ExpressionError
        If `text` is invalid, or ROOT and Python would group its operators differently.
    """
    if len(text) > MAX_LENGTH:
        raise ExpressionError(f"it has {len(text):,} characters, and the limit is {MAX_LENGTH:,}.")
    parser = _Parser()
    for kind, token in _iterate_tokens(text):
        if parser.expects_operand:
            parser.consume_operand(kind, token)
        else:
            parser.consume_operator(kind, token)
    if parser.expects_operand:
        raise ExpressionError("a value is expected at its end.")
    parser.reduce_operators()
    if parser.pending:
        raise ExpressionError(f"{parser.pending[-1].symbol!r} is never closed.")
    return parser.instructions
