"""Static analysis of the global names that a notebook cell reads, binds and mutates."""

import ast
import dis
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import CodeType

RUN_NAME = "run"
SAVE_METHODS = {"save", "save_findings"}
# Not every discarded call mutates its object: `table.info()` must not invalidate any cell.
MUTATING_METHOD = re.compile(r"(add|append|clear|extend|fit|insert|pop|remove|set|sort|update).*")


@dataclass
class NameUsage:
    """The global names used by a cell, or by the body of one of its functions."""

    reads: set[str] = field(default_factory=set)
    """Read before the cell binds them."""
    binds: set[str] = field(default_factory=set)
    imports: set[str] = field(default_factory=set)
    mutates: set[str] = field(default_factory=set)
    """Objects changed in place, by a store or a method call. Never includes `run`."""
    stores: set[str] = field(default_factory=set)
    """The subset of `mutates` with a subscript or attribute store."""
    run_access: set[str] = field(default_factory=set)
    """Any of "write", "collect" (reads what earlier cells wrote to `run`) and "save"."""
    functions: dict[str, NameUsage] = field(default_factory=dict)
    local_calls: set[str] = field(default_factory=set)
    """The keys of `functions` that the cell itself refers to."""

    def include_call(self, function: NameUsage) -> None:
        """Add the effects of calling `function`, except those on names that this cell binds."""
        self.reads |= function.reads - self.binds
        self.mutates |= function.mutates - self.binds
        self.stores |= function.stores - self.binds
        self.run_access |= function.run_access


def _iterate_nested_reads(code: CodeType) -> Iterator[str]:
    for nested in code.co_consts:
        if isinstance(nested, CodeType):
            instructions = dis.get_instructions(nested)
            yield from (i.argval for i in instructions if i.opname in ("LOAD_GLOBAL", "LOAD_NAME"))
            yield from _iterate_nested_reads(nested)


def _get_root_name(node: ast.AST) -> str:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""


def _find_effects(statement: ast.stmt, reads: set[str]) -> NameUsage:
    """The mutations by `statement` of the objects that the global names in `reads` refer to."""
    usage = NameUsage(reads=reads)
    for node in ast.walk(statement):
        match node:
            case (
                ast.Attribute(ctx=ast.Store() | ast.Del())
                | ast.Subscript(ctx=ast.Store() | ast.Del())
            ):
                usage.stores.add(_get_root_name(node))
            case ast.Expr(value=ast.Call(func=ast.Attribute(attr=method) as function)):
                if MUTATING_METHOD.fullmatch(method):
                    usage.mutates.add(_get_root_name(function))
        if isinstance(node, ast.Call) and RUN_NAME in reads:
            arguments = [*node.args, *(keyword.value for keyword in node.keywords)]
            owner, _, method = ast.unparse(node.func).partition(".")
            if owner == RUN_NAME and "." not in method:
                usage.run_access.add("save" if method in SAVE_METHODS else "write")
            is_passed = RUN_NAME in map(ast.unparse, arguments)
            if is_passed or (owner, method) == (RUN_NAME, "show_checks"):
                usage.run_access |= {"write", "collect"}
    if RUN_NAME in (usage.stores | usage.mutates) & reads:
        usage.run_access.add("write")
    usage.stores &= reads - {RUN_NAME}
    usage.mutates = (usage.mutates & reads - {RUN_NAME}) | usage.stores
    return usage


def find_name_usage(source: str) -> NameUsage:
    """Find the global names that a cell uses.

    The bodies of top-level functions are listed under `functions`, because they take effect in the
    cell that calls them. A lambda counts as part of the cell that defines it.

    Parameters
    ----------
    source : str
        Python code without IPython magics.
    """
    usage = NameUsage()
    effects = []
    for statement in ast.parse(source).body:
        # Bytecode, unlike the AST, separates globals from parameters and comprehension variables.
        module = ast.Module([statement], [])
        code = compile(module, "<cell>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        bound = usage.imports if isinstance(statement, ast.Import | ast.ImportFrom) else usage.binds
        reads = set(_iterate_nested_reads(code))
        if isinstance(statement, ast.FunctionDef):
            usage.functions[statement.name] = _find_effects(statement, reads)
            reads = set()
        for instruction in dis.get_instructions(code):
            if instruction.opname in ("STORE_NAME", "STORE_GLOBAL"):
                bound.add(instruction.argval)
            elif instruction.opname == "LOAD_NAME":
                usage.reads |= {instruction.argval} - usage.binds
                reads.add(instruction.argval)
        effects.append(_find_effects(statement, reads))
    for effect in effects:
        usage.include_call(effect)
        usage.local_calls |= effect.reads & usage.functions.keys()
    return usage
