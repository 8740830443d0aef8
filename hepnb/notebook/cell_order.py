"""Reject a notebook cell whose inputs are out of date, and name the cell to run first.

A cell depends on the cells that last bound the names that it reads, and on the earlier cells that
mutated those objects. Cells that write to `run` do not depend on each other, but the cell that
saves depends on all of them.

A deleted cell cannot be told from a skipped one unless the front end reports it. A top-to-bottom
pass therefore enforces only what a new kernel would need: the cells that bind names.
"""

import ast
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from difflib import SequenceMatcher
from os import PathLike
from typing import Any

from IPython.core.error import InputRejected
from IPython.core.getipython import get_ipython
from IPython.core.interactiveshell import ExecutionInfo, ExecutionResult, InteractiveShell

from hepnb.data.parameters import PARAMETER_CELL
from hepnb.notebook.cell_names import RUN_NAME, NameUsage, find_name_usage

# For front ends that send no cell ids: how alike two sources must be to count as one cell.
MIN_EDIT_SIMILARITY = 0.5
MIN_EDIT_SIMILARITY_OF_TEMPORARIES = 0.92


class StaleCellError(InputRejected):
    """A cell was not executed, because the cell with the source `required_source` is stale."""

    def __init__(self, reason: str, required_source: str) -> None:
        lines = [line.strip() for line in required_source.splitlines()]
        first_line = next((line for line in lines if line and line[0] not in "#%"), "")
        super().__init__(f"{reason} Run the cell that starts with `{first_line}` and those below.")
        self.required_source = required_source

    def _render_traceback_(self) -> list[str]:
        # IPython shows this instead of a traceback.
        return [f"StaleCellError: {self}"]


@dataclass(eq=False)
class _Cell:
    cell_id: str | None
    source: str
    usage: NameUsage
    is_stale: bool = True


def _snapshot_value(value: Any) -> Any:
    """A comparable copy of a parameter value. Tables and functions are compared by identity."""
    if isinstance(value, Mapping):
        return [(key, _snapshot_value(item)) for key, item in value.items()]
    if isinstance(value, list | tuple):
        return [_snapshot_value(item) for item in value]
    return repr(value) if isinstance(value, str | int | float | PathLike | None) else id(value)


class _CellGuard(ast.NodeTransformer):
    """Records executed cells. As an AST transformer, it can reject a cell before it runs."""

    def __init__(self, shell: InteractiveShell) -> None:
        self.shell = shell
        self.cells: list[_Cell] = []
        self.owners: dict[str, _Cell] = {}
        self.parameter_names: set[str] = set()
        self.parameter_values: dict[str, Any] = {}
        self.pending: ExecutionInfo | None = None
        self.previous_namespace: dict[str, Any] = {}
        self.has_imported_run = False
        self.pass_length: int | None = None
        """The number of cells executed in the current top-to-bottom pass, if there is one."""
        for source in shell.user_ns.get("In", []):
            if source.startswith(PARAMETER_CELL):
                with suppress(SyntaxError):
                    self.parameter_names |= find_name_usage(source).binds

    def snapshot_parameters(self) -> dict[str, Any]:
        return {n: _snapshot_value(self.shell.user_ns.get(n)) for n in sorted(self.parameter_names)}

    def analyse_source(self, source: str) -> NameUsage:
        """The names that `source` uses, directly or through the notebook's functions."""
        usage = find_name_usage(self.shell.transform_cell(re.sub(r"\A%%time\b.*", "", source)))
        functions = {
            name: owner.usage.functions[name]
            for name, owner in self.owners.items()
            if name in owner.usage.functions
        } | usage.functions
        called = list(usage.reads | usage.local_calls)
        while called:
            if function := functions.pop(called.pop(), None):
                usage.include_call(function)
                called += function.reads
        return usage

    def find_record(self, info: ExecutionInfo, usage: NameUsage) -> _Cell | None:
        """The record of an earlier execution of the same cell, which may have been edited since."""
        if info.cell_id:
            return next((cell for cell in self.cells if cell.cell_id == info.cell_id), None)
        source = info.raw_cell or ""
        similarities = {
            cell: SequenceMatcher(None, cell.source, source, autojunk=False).ratio()
            for cell in self.cells
            if cell.source == source or cell.usage.binds == usage.binds
        }
        # Unrelated cells can bind the same temporaries, but not a name that another cell reads.
        is_read = any(usage.binds & cell.usage.reads for cell in self.cells)
        min_similarity = MIN_EDIT_SIMILARITY if is_read else MIN_EDIT_SIMILARITY_OF_TEMPORARIES
        closest = max(similarities, key=similarities.__getitem__, default=None)
        return closest if closest and similarities[closest] > min_similarity else None

    def find_dependencies(self, usage: NameUsage, record: _Cell | None) -> set[_Cell]:
        """The cells that a cell depends on directly. A cell without `record` comes last."""
        dependencies = {self.owners[name] for name in usage.reads if name in self.owners}
        earlier = self.cells[: self.cells.index(record)] if record else self.cells
        # What a pass has re-created holds nothing from the cells that it has not reached.
        reached = self.cells[: self.pass_length]
        for cell in self.cells:
            is_writer = cell in reached and "write" in cell.usage.run_access
            is_read = any(
                cell in reached or self.owners.get(name) not in reached
                for name in cell.usage.mutates & usage.reads
            )
            is_read |= is_writer and "collect" in usage.run_access
            if (is_read and cell in earlier) or (is_writer and "save" in usage.run_access):
                dependencies.add(cell)
        return dependencies - {record}

    def find_ancestors(self, usage: NameUsage, record: _Cell | None) -> set[_Cell]:
        ancestors: set[_Cell] = set()
        unvisited = self.find_dependencies(usage, record)
        while unvisited:
            cell = unvisited.pop()
            ancestors.add(cell)
            unvisited |= self.find_dependencies(cell.usage, cell) - ancestors - {record}
        return ancestors

    def check_cell(self, info: ExecutionInfo) -> None:
        usage = self.analyse_source(info.raw_cell or "")
        # Variables can always be inspected, above all those of a cell that failed.
        if not (usage.binds or usage.mutates or usage.run_access or "say" in usage.reads):
            return
        record = self.find_record(info, usage)
        if any(cell.is_stale for cell in self.find_ancestors(usage, record)):
            # This is a jump, so the cells in between were skipped and not deleted.
            self.pass_length = None
        ancestors = self.find_ancestors(usage, record)
        if (run_cell := self.owners.get(RUN_NAME)) in ancestors and RUN_NAME not in usage.binds:
            for name, value in self.snapshot_parameters().items():
                if value != self.parameter_values.get(name):
                    raise StaleCellError(f"Parameter `{name}` has changed.", run_cell.source)
        for index, cell in enumerate(self.cells):
            if cell.is_stale and cell in ancestors:
                is_later = record in self.cells[:index]
                # Two cells that depend on each other must not reject each other.
                if not (is_later and record in self.find_ancestors(cell.usage, cell)):
                    reason = "This cell depends on one that failed or is out of date."
                    raise StaleCellError(reason, cell.source)

    def visit(self, node: ast.AST) -> ast.AST:
        # Magics such as %time also call the transformers, while the cell is running.
        info, self.pending = self.pending, None
        if info:
            with suppress(SyntaxError):
                self.check_cell(info)
        return node

    def prepare_cell(self, info: ExecutionInfo) -> None:
        self.pending = info
        self.previous_namespace = dict(self.shell.user_ns)
        metadata: dict[str, Any] = info.cell_meta or {}
        deleted_ids = metadata.get("deletedCells") or []
        self.remove_records([cell for cell in self.cells if cell.cell_id in deleted_ids])

    def remove_records(self, removed: list[_Cell]) -> None:
        if self.pass_length is not None:
            self.pass_length -= sum(cell in removed for cell in self.cells[: self.pass_length])
        self.cells = [cell for cell in self.cells if cell not in removed]
        self.owners = {name: cell for name, cell in self.owners.items() if cell not in removed}

    def record_cell(self, result: ExecutionResult | None) -> None:
        self.pending = None
        previous_namespace, self.previous_namespace = self.previous_namespace, {}
        if result is None or result.info is None or result.error_before_exec:
            self.pass_length = None
            return
        try:
            usage = self.analyse_source(result.info.raw_cell)
        except SyntaxError:
            return
        source = result.info.raw_cell
        if source.startswith(PARAMETER_CELL):
            self.parameter_names |= usage.binds
        cell = self.find_record(result.info, usage) or _Cell(result.info.cell_id, source, usage)
        # Files may have changed since `run` was created, and `x = x + 1` differs at each execution.
        is_repeatable = RUN_NAME not in usage.binds and usage.reads.isdisjoint(usage.binds)
        is_changed = cell.is_stale or cell.source != source or not is_repeatable
        dependents = {c for c in self.cells if cell in self.find_dependencies(c.usage, c)}
        cell.source, cell.usage, cell.is_stale = source, usage, not result.success
        self.update_order(cell)
        reassigned = self.update_owners(cell, previous_namespace)
        # A store after the save is the user's own, and changes the inputs of the cells above it.
        if any("save" in c.usage.run_access for c in self.cells[: self.cells.index(cell)]):
            reassigned |= usage.stores
        dependents |= {c for c in self.cells if cell in self.find_dependencies(c.usage, c)}
        for other in self.cells:
            is_invalid = other in dependents and (is_changed or cell.is_stale)
            is_emptied = any(self.owners.get(name) is cell for name in other.usage.mutates)
            if other is not cell and (is_invalid or is_emptied or other.usage.reads & reassigned):
                other.is_stale = True

    def update_order(self, cell: _Cell) -> None:
        """Keep `cells` in notebook order, which only a top-to-bottom pass can reveal."""
        if RUN_NAME in cell.usage.binds:
            self.pass_length = 0 if self.has_imported_run else None
        if RUN_NAME in cell.usage.binds | cell.usage.reads:
            self.has_imported_run = False
        self.has_imported_run |= "Run" in cell.usage.imports
        if cell.is_stale or cell in self.cells[: self.pass_length or 0]:
            self.pass_length = None
        if self.pass_length is None:
            self.cells += [] if cell in self.cells else [cell]
            return
        self.cells = [other for other in self.cells if other is not cell]
        self.cells.insert(self.pass_length, cell)
        self.pass_length += 1
        if "save" in cell.usage.run_access:
            # Whatever the pass did not reach has written nothing to the new `run`.
            for skipped in self.cells[self.pass_length :]:
                skipped.usage.run_access.clear()
                skipped.usage.mutates.clear()
            self.pass_length = None

    def update_owners(self, cell: _Cell, previous_namespace: Mapping[str, Any]) -> set[str]:
        """Make `cell` the owner of the names that it bound; return those that changed owner."""
        reassigned = set()
        for name in cell.usage.imports:
            self.owners.pop(name, None)
        for name in cell.usage.binds:
            is_untouched = previous_namespace.get(name) is self.shell.user_ns.get(name)
            if self.owners.get(name) is not cell and not (
                cell.is_stale and is_untouched and name in self.owners
            ):
                self.owners[name] = cell
                reassigned.add(name)
        return reassigned


def install_cell_guard(namespace: Mapping[str, Any]) -> None:
    """Start rejecting cells whose inputs are out of date, and record the current parameters.

    Call it from the cell that binds `run`, each time that it runs.

    Parameters
    ----------
    namespace : Mapping
        The notebook's `globals()`. Nothing happens unless it is the user namespace of the running
        IPython shell.
    """
    shell = get_ipython()
    if shell is None or namespace is not shell.user_ns:
        return
    guard = next((t for t in shell.ast_transformers if isinstance(t, _CellGuard)), None)
    if guard is None:
        guard = _CellGuard(shell)
        shell.ast_transformers.append(guard)
        shell.events.register("pre_run_cell", guard.prepare_cell)
        shell.events.register("post_run_cell", guard.record_cell)
    guard.parameter_values = guard.snapshot_parameters()
