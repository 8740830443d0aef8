"""Read the tables of one sample: apply the selection, evaluate expressions, convert the inputs."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hepnb.data import columns, name_rules
from hepnb.data.expressions import Expression
from hepnb.data.parameters import Parameters
from hepnb.data.placeholders import Placeholders
from hepnb.data.roles import PATTERN_ROLE, Roles, TableColumns, get_class_value
from hepnb.errors import InputError, unknown_name
from hepnb.io.files import checksum, find_files
from hepnb.io.source import TableSource
from hepnb.io.tables import FileSet, concatenate_tables, read_chunks

PRECISION_ROW_COUNT = 4096
PRECISE_ROLES = ("sculpting", "mass")
MAX_EXACT_SINGLE = 2**24


@dataclass
class Rows:
    """The selected rows of a labelled input, before classes and groups are assigned.

    Attributes
    ----------
    table : pandas.DataFrame
        Indexed by row number in the whole input.
    label : pandas.Series
    weight : numpy.ndarray
    masks : dict of str to numpy.ndarray
        By expression.
    identifiers : pandas.DataFrame
        The file's own values of the columns that may identify an event.
    table_number : numpy.ndarray
        The file, or ``DF_*`` directory, of each row.
    flow : collections.Counter
        The cut flow.
    incomplete : set of str
        The columns that some tables lack.
    subsamples : dict of str to numpy.ndarray
        Some of the file's own values, for the columns that float32 may not resolve.
    """

    table: pd.DataFrame
    label: pd.Series
    weight: np.ndarray
    masks: dict[str, np.ndarray]
    identifiers: pd.DataFrame
    table_number: np.ndarray
    flow: Counter[str]
    incomplete: set[str]
    subsamples: dict[str, np.ndarray]


@dataclass
class _Part:
    source: str
    table: pd.DataFrame
    label: pd.Series
    weight: np.ndarray
    masks: dict[str, np.ndarray]
    identifiers: pd.DataFrame
    subsamples: dict[str, np.ndarray]
    text_columns: list[str]


def split_by_class(data: Any, parameters: Parameters) -> dict[Any, Any]:
    """Return the tables of `data` by class name; the key is None where a column holds the class."""
    by_class = isinstance(data, Mapping)
    if by_class and parameters.label is not None:
        raise InputError("Give `label` or files for each class in `data`, not both.")
    if not by_class and parameters.label is None and parameters.classes != "none":
        raise InputError("Name the class column with `label`, or give `data` for each class.")
    sources = dict(data) if by_class else {None: data}
    for value in (parameters.tree, parameters.weight, parameters.selection):
        for class_name in value if isinstance(value, Mapping) else []:
            if class_name not in sources:
                raise unknown_name("class", class_name, filter(None, sources), "`data`")
    owners: dict[tuple, Any] = {}
    for class_name, source in sources.items():
        tree = get_class_value(parameters.tree, class_name)
        selection = get_class_value(parameters.selection, class_name)
        for path in find_files(source) if isinstance(source, list) else []:
            owner = owners.setdefault((path.resolve(), tree, selection), class_name)
            if owner != class_name:
                raise InputError(f"{path} is given as {owner!r} and as {class_name!r}.")
    return sources


def _evaluate_expression(text: str, table: pd.DataFrame, resolved: TableColumns) -> np.ndarray:
    spellings = resolved.expression_columns[text]
    operands = {name: table[spelling] for name, spelling in spellings.items()}
    return Expression(text).mask(pd.DataFrame(operands, table.index, copy=False))


def _rename_columns(table: pd.DataFrame, resolved: TableColumns) -> pd.DataFrame:
    renamed = {name: table[spelling] for name, spelling in resolved.spellings.items()}
    return pd.DataFrame(renamed, table.index, copy=False)


def _concatenate_union(parts: Sequence[tuple[str, pd.DataFrame]], index: pd.Index) -> pd.DataFrame:
    """Concatenate tables, with NaN where one lacks a column."""
    names = list(dict.fromkeys(name for _, table in parts for name in table.columns))
    if not names:
        return pd.DataFrame(index=index)
    filled = []
    for source, table in parts:
        if list(table.columns) != names:
            absent = pd.Series(np.nan, table.index, np.float32)
            table = pd.DataFrame({name: table.get(name, absent) for name in names}, copy=False)
        filled.append((source, table))
    return concatenate_tables(filled).set_axis(index)


def _needs_own_values(column: pd.Series) -> bool:
    """Return whether a candidate may be an identifier, which float32 would change or refuse."""
    if name_rules.classify_name(str(column.name)):
        return True
    if column.dtype.kind not in "iu" and column.dtype != np.float64:
        return False
    is_large = (column.astype(float).abs() > MAX_EXACT_SINGLE).any()
    return bool(is_large and name_rules.holds_integers(column))


@dataclass
class Reader:
    """Reads samples with the columns that `roles` resolves.

    Attributes
    ----------
    roles : Roles
    checksums : dict of str to str
        Receives the checksum of each file that is read.
    placeholders : Placeholders
    """

    roles: Roles
    checksums: dict[str, str]
    placeholders: Placeholders = field(default_factory=Placeholders)

    def _iterate_tables(
        self, source: Any, class_name: str | None, resolve: Callable[[TableSource], TableColumns]
    ) -> Iterator[tuple[str, pd.DataFrame, TableColumns]]:
        """Yield each table under its own column names, with its name for error messages."""
        parameters = self.roles.parameters
        source = source() if callable(source) else source
        if isinstance(source, pd.DataFrame):
            header = TableSource("the table", list(source.columns), lambda *_: iter([]), None)
            yield header.name, source, resolve(header)
            return
        words = [word for word in parameters.missing if isinstance(word, str)]
        tree = get_class_value(parameters.tree, class_name)
        files = FileSet(find_files(source), tree, parameters.names or None, words)
        has_rows = False
        for table, resolved in files.iterate_tables(resolve):
            if table.name not in self.checksums:
                self.checksums[table.name] = checksum(Path(table.name))
            needed = [resolved.spellings, *resolved.expression_columns.values()]
            names = {name: name for spellings in needed for name in spellings.values()}
            chunks = [(table.name, chunk) for chunk in read_chunks(table, names)]
            if chunks:
                has_rows = True
                whole = chunks[0][1] if len(chunks) == 1 else concatenate_tables(chunks)
                yield table.name, whole, resolved
        if not has_rows:
            raise files.create_no_rows_error()

    def _convert_columns(
        self, table: pd.DataFrame, resolved: TableColumns, source: str
    ) -> tuple[pd.DataFrame, list[str]]:
        """Return the columns that the sample keeps, and the candidates that hold text."""
        roles = self.roles
        inputs = resolved.inputs
        unconverted = list(resolved.stored)
        text_columns = []
        if not roles.is_final and not roles.parameters.features:
            patterns = set(roles.get_names(PATTERN_ROLE))
            for name in (name for name in inputs if name not in patterns):
                column = table[name]
                if not pd.api.types.is_numeric_dtype(column) and column.notna().any():
                    text_columns.append(name)
                    unconverted.append(name)
                elif _needs_own_values(column):
                    unconverted.append(name)
            inputs = [name for name in inputs if name not in unconverted]
        missing = roles.parameters.missing
        kept = dict(columns.model_inputs(table, inputs, missing, source, self.placeholders).items())
        kept |= {name: table[name] for name in unconverted}
        for name in roles.get_names("weight_variations"):
            if name in resolved.stored:
                kept[name] = pd.Series(columns.convert_weights(table[name], source), table.index)
        # The file's order, so that a wildcard expands in the sample as it does in the file.
        ordered = {name: kept[name] for name in resolved.spellings if name in kept}
        return pd.DataFrame(ordered, table.index, copy=False), text_columns

    def _select_rows(
        self,
        table: pd.DataFrame,
        resolved: TableColumns,
        source: str,
        class_name: str | None,
        flow: Counter[str],
    ) -> tuple[pd.DataFrame, np.ndarray]:
        parameters = self.roles.parameters
        table = table.set_axis(pd.RangeIndex(flow["read"], flow["read"] + len(table)))
        flow["read"] += len(table)
        if selection := get_class_value(parameters.selection, class_name):
            passed = _evaluate_expression(selection, table, resolved)
            flow["failed the selection"] += int((~passed).sum())
            table = table[passed]
        weight = np.ones(len(table))
        if name := get_class_value(parameters.weight, class_name):
            if name not in resolved.spellings:
                raise InputError(f"`weight` must name one column, and is {name!r}.")
            weight = columns.convert_weights(table[resolved.spellings[name]], source)
        if weight.all():
            return table, weight
        flow["zero weight"] += int((weight == 0).sum())
        return table[weight != 0], weight[weight != 0]

    def _iterate_parts(self, data: Any, flow: Counter[str]) -> Iterator[_Part]:
        roles = self.roles
        parameters = roles.parameters
        part_count = 0
        for class_name, tables in split_by_class(data, parameters).items():
            resolve = partial(roles.resolve_table, class_name=class_name)
            for source, table, resolved in self._iterate_tables(tables, class_name, resolve):
                table, weight = self._select_rows(table, resolved, source, class_name, flow)
                masks = {
                    text: _evaluate_expression(text, table, resolved)
                    for text in parameters.get_mask_expressions()
                }
                table = _rename_columns(table, resolved)
                for role in ("label", "group", "event"):
                    for name in roles.get_names(role):
                        columns.require_filled(table[name], role, source)
                part_count += 1
                step = max(1, len(table) * part_count // PRECISION_ROW_COUNT)
                subsamples = {
                    name: table[name].iloc[::step].dropna().to_numpy(copy=True)
                    for name in [*resolved.inputs, *roles.get_names(*PRECISE_ROLES)]
                    if table[name].dtype.kind in "iuf" and table[name].dtype.itemsize >= 4
                }
                label = pd.Series(class_name, table.index)
                if parameters.label:
                    label = table[parameters.label].copy()
                kept, text_columns = self._convert_columns(table, resolved, source)
                identifiers = table[resolved.identifiers].copy()
                yield _Part(
                    source, kept, label, weight, masks, identifiers, subsamples, text_columns
                )

    def _exclude_text_columns(self, parts: list[_Part]) -> None:
        for name in dict.fromkeys(name for part in parts for name in part.text_columns):
            is_numeric_elsewhere = any(
                name in part.table and name not in part.text_columns and part.table[name].count()
                for part in parts
            )
            kind = name_rules.classify_name(name)
            if is_numeric_elsewhere and kind is None:
                for part in (part for part in parts if name in part.text_columns):
                    missing = self.roles.parameters.missing
                    part.table[name] = columns.numeric(part.table[name], missing, part.source, [])
            else:
                self.roles.left_out[name] = "holds text"

    def read_labelled(self, data: Any) -> Rows:
        """Read a sample that is laid out like the `data` parameter.

        Parameters
        ----------
        data : object
            Paths, a DataFrame, a function that returns one, or a mapping from class to those.

        Returns
        -------
        Rows
        """
        flow = Counter[str]()
        parts = [part for part in self._iterate_parts(data, flow) if len(part.table)]
        if not parts:
            raise InputError(f"None of the {flow['read']} rows passes `selection` with a weight.")
        self._exclude_text_columns(parts)
        for name in [] if self.roles.is_final else self.roles.get_names("weight_variations"):
            for part in (part for part in parts if name not in part.table):
                part.table[name] = 1.0  # Only a class without `weight` may lack a variation.
        label = pd.concat([part.label for part in parts])
        table = _concatenate_union([(part.source, part.table) for part in parts], label.index)
        return Rows(
            table,
            label,
            np.concatenate([part.weight for part in parts]),
            {text: np.concatenate([part.masks[text] for part in parts]) for text in parts[0].masks},
            _concatenate_union([(part.source, part.identifiers) for part in parts], label.index),
            np.repeat(np.arange(len(parts), dtype=np.int32), [len(part.label) for part in parts]),
            flow,
            {name for part in parts for name in set(table.columns) - set(part.table.columns)},
            {
                name: np.concatenate([p.subsamples[name] for p in parts if name in p.subsamples])
                for name in {name for part in parts for name in part.subsamples}
            },
        )

    def iterate_unlabelled(
        self, data: Any, names: Sequence[str], selection: str | None = None
    ) -> Iterator[tuple[str, pd.DataFrame]]:
        """Yield the file's own values of some columns, for each table of an unlabelled input.

        Parameters
        ----------
        data : object
            Paths, a DataFrame, or a function that returns one.
        names : sequence of str
        selection : str, optional
            An expression that rows must pass.

        Yields
        ------
        source : str
            The file, for error messages.
        table : pandas.DataFrame
            Indexed by row number in the whole input.
        """

        def resolve_columns(table: TableSource) -> TableColumns:
            expressions = {}
            if selection:
                expressions[selection] = self.roles.match_expression(selection, table)
            return TableColumns(table.match_columns(names), [], [], [], expressions)

        row_count = 0
        for source, table, resolved in self._iterate_tables(data, "signal", resolve_columns):
            table = table.set_axis(pd.RangeIndex(row_count, row_count + len(table)))
            row_count += len(table)
            if selection:
                table = table[_evaluate_expression(selection, table, resolved)]
            yield source, _rename_columns(table, resolved)
