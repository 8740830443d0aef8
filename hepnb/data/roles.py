"""Resolve the column names and wildcards in the parameters against the columns of each table."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from hepnb.data import name_rules
from hepnb.data.expressions import Expression
from hepnb.data.parameters import Parameters
from hepnb.errors import InputError
from hepnb.io.column_names import match_name
from hepnb.io.source import TableSource

PATTERN_ROLE = "a pattern"
ROW_NUMBER = "index"


def get_class_value(value: Any, class_name: str | None) -> Any:
    """Return the entry for one class of a parameter that may be a mapping by class."""
    return value.get(class_name) if isinstance(value, Mapping) else value


def get_all_values(value: Any) -> list[Any]:
    """Return the entries for all classes of a parameter that may be a mapping by class."""
    return list(value.values()) if isinstance(value, Mapping) else [value] * (value is not None)


@dataclass
class TableColumns:
    """The columns to read from one table.

    Attributes
    ----------
    spellings : dict of str to str
        The table's spelling by the name that a sample uses, in the table's order.
    inputs : list of str
        Features, candidates for default features, and patterns.
    stored : list of str
        The other columns that a sample keeps, with the file's own values.
    identifiers : list of str
        The columns that may identify an event.
    expression_columns : dict of str to dict of str to str
        For each expression, the table's spelling by the name that the expression uses.
    """

    spellings: dict[str, str]
    inputs: list[str]
    stored: list[str]
    identifiers: list[str]
    expression_columns: dict[str, dict[str, str]]


@dataclass
class Roles:
    """The columns of each role. The first table of `data` fixes what a wildcard stands for.

    Attributes
    ----------
    parameters : Parameters
    names : dict of str to list of str
        The resolved columns by role. Until `is_final`, default features are only candidates.
    left_out : dict of str to str
        The columns that are no candidates, each with the reason.
    excluded : set of str
        The columns that have a role in any table, as that table spells them.
    uses_row_number : dict of str to bool
        By expression.
    is_final : bool
        Whether `data` has been read, so that further tables are other samples.
    """

    parameters: Parameters
    names: dict[str, list[str]] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    excluded: set[str] = field(default_factory=set)
    uses_row_number: dict[str, bool] = field(default_factory=dict)
    is_final: bool = False

    def get_names(self, *roles: str) -> list[str]:
        """Return the resolved columns of `roles`, each once."""
        return list(dict.fromkeys(name for role in roles for name in self.names.get(role, [])))

    def _match_role(self, role: str, requested: list[str], table: TableSource) -> dict[str, str]:
        """Match a role for which every table must have the same columns."""
        if role not in self.names:
            self.names[role] = list(table.match_columns(requested))
        spellings = table.match_columns(self.names[role])
        wildcards = [name for name in requested if "*" in name and not self.is_final]
        for name in table.columns if wildcards else []:
            if name not in spellings.values() and _matches_any(name, wildcards):
                raise InputError(
                    f"{table.name} has a column {name!r} that matches {', '.join(wildcards)}, but "
                    "an earlier file lacks it. Name only columns that every file has."
                )
        return spellings

    def _match_features(self, table: TableSource, role_of: dict[str, str]) -> dict[str, str]:
        requested = self.parameters.features
        if not requested and not self.is_final:
            return self._match_candidates(table)
        if self.is_final:
            requested = self.names["features"]
        literal = [name for name in requested if "*" not in name or name in table.columns]
        for name, spelling in table.match_columns(literal).items():
            if spelling in role_of:
                role = role_of[spelling]
                raise InputError(f"Column {name!r} cannot be in `features` and be {role} too.")
        matched = table.match_columns(requested)
        free = [name for name, spelling in matched.items() if spelling not in role_of]
        spellings = table.match_columns(self.names.setdefault("features", free))
        for name in free:
            if matched[name] not in spellings.values():
                raise InputError(
                    f"{table.name} has a column {name!r} that matches `features`, but an earlier "
                    "file lacks it. Name only columns that every file has."
                )
        return spellings

    def _match_candidates(self, table: TableSource) -> dict[str, str]:
        known = self.names.setdefault("features", [])
        free = [name for name in table.columns if name not in self.excluded]
        usual = set(self.parameters.usual_features(free))
        unmatched = [name for name in known if name not in table.columns]
        spellings = {}
        for spelling in free:
            kind = name_rules.classify_name(spelling)
            if kind is not None and (kind in name_rules.UNCONDITIONAL_KINDS):
                self.left_out[spelling] = name_rules.REASONS[kind]
            elif spelling not in usual:
                self.left_out[spelling] = "is not among O2's usual inputs"
            else:
                name = spelling if spelling in known else match_name(spelling, unmatched)
                spellings[name or spelling] = spelling
        known += [name for name in spellings if name not in known]
        return spellings

    def match_expression(self, text: str, table: TableSource) -> dict[str, str]:
        """Return the table's spelling of each column that the expression `text` needs."""
        expression = Expression(text)
        required = expression.get_required_columns(table.columns)
        with_index = expression.get_required_columns([*table.columns, ROW_NUMBER])
        uses_row_number = len(with_index) > len(required)
        if self.uses_row_number.setdefault(text, uses_row_number) != uses_row_number:
            raise InputError(
                f"`index` in {text!r} is ambiguous: it is a column in some files and the row "
                f"number in others. {table.name} differs from the first file."
            )
        return table.match_columns(required)

    def _match_named_roles(
        self, table: TableSource, class_name: str | None
    ) -> dict[str, dict[str, str]]:
        parameters = self.parameters
        weight = get_class_value(parameters.weight, class_name)
        requested = {
            "label": get_all_values(parameters.label),
            "weight": get_all_values(weight),
            "group": parameters.group,
            PATTERN_ROLE: parameters.patterns(),
        }
        requested |= parameters.reserved() | ({} if self.is_final else parameters.references())
        if parameters.weight and not weight:
            # Where only some classes are weighted, only those need the other weights.
            requested.pop("weight_variations", None)
        matched = {}
        for role, names in requested.items():
            if role in ("weight", "spectators", "blind"):
                matched[role] = table.match_columns(names)
                if not self.is_final:
                    self.names[role] = list(dict.fromkeys([*self.get_names(role), *matched[role]]))
            else:
                matched[role] = self._match_role(role, names, table)
        return matched

    def resolve_table(self, table: TableSource, class_name: str | None) -> TableColumns:
        """Resolve every role against one table of a labelled sample.

        Parameters
        ----------
        table : TableSource
        class_name : str or None
            The class of the table's rows; None where `label` holds the class.

        Returns
        -------
        TableColumns

        Raises
        ------
        InputError
            If a column is absent, or is both a feature and reserved for another role.
        """
        parameters = self.parameters
        matched = self._match_named_roles(table, class_name)
        role_of = dict.fromkeys(get_all_values(parameters.weight), "weight")
        role_of |= {spelling: role for role, own in matched.items() for spelling in own.values()}
        selection = get_class_value(parameters.selection, class_name)
        masks = parameters.get_mask_expressions()
        texts = [*get_all_values(selection), *masks]
        expression_columns = {text: self.match_expression(text, table) for text in texts}
        self.excluded |= role_of.keys()
        # A column cut differently in each class, such as a sideband's mass, reveals the class.
        for text in (parameters.test, isinstance(parameters.selection, Mapping) and selection):
            if isinstance(text, str):
                self.excluded.update(expression_columns[text].values())
        inputs = self._match_features(table, role_of) | matched[PATTERN_ROLE]
        stored = self._match_role("carried", parameters.carried(), table)
        for role in matched.keys() - {"weight"}:
            stored |= matched[role]
        for text in masks:
            present = {*inputs.values(), *stored.values()}
            stored |= {s: s for s in expression_columns[text].values() if s not in present}
        identifiers = self.get_names("group", "event")
        spellings = stored | inputs | matched["weight"]
        if not identifiers and not self.is_final:
            identifiers = [name for name in table.columns if _may_identify_event(name)]
            spellings = {name: name for name in identifiers} | spellings
        order = {name: index for index, name in enumerate(table.columns)}
        return TableColumns(
            dict(sorted(spellings.items(), key=lambda item: order[item[1]])),
            list(inputs),
            [name for name in stored if name not in inputs],
            identifiers,
            expression_columns,
        )


def _matches_any(name: str, wildcards: Iterable[str]) -> bool:
    return any(fnmatchcase(str(name), wildcard) for wildcard in wildcards)


def _may_identify_event(name: str) -> bool:
    return name_rules.is_event_number(name) or name_rules.is_run_number(name)
