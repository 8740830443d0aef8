"""Load the rows of an analysis with their class, weight and group, and split off the test rows."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hepnb.data import columns, grouping, o2, splits
from hepnb.data.default_features import screen_candidates
from hepnb.data.events import number_events
from hepnb.data.name_rules import classify_name
from hepnb.data.near_copies import group_near_copies
from hepnb.data.parameters import Parameters
from hepnb.data.placeholders import (
    Placeholders,
    describe_placeholders,
    find_placeholders,
    select_placeholders,
)
from hepnb.data.precision import check_single_precision
from hepnb.data.reading import PRECISE_ROLES, Reader, Rows
from hepnb.data.roles import PATTERN_ROLE, Roles, get_all_values
from hepnb.data.sample import Sample
from hepnb.data.variations import NominalSplit, select_probe
from hepnb.errors import InputError
from hepnb.io.files import find_files
from hepnb.io.tables import concatenate_tables

FEWEST_ROWS = 10
O2_ROLES = ("nsigma", "sigma")
NUMERIC_ROLES = (*PRECISE_ROLES, *O2_ROLES, "blind", "carried")
STRAY_ROWS = "of other species, too few to train on"


class Loader:
    """Reads the tables of one analysis, and keeps what the report needs.

    Attributes
    ----------
    parameters : Parameters
    features, classes : list of str
    left_out : dict of str to str
        The columns that are no default features, each with a phrase that completes "because it".
    notes : list of str
        Sentences for the user on automatic grouping and on placeholders.
    rows : dict of str to int
        The cut flow. The entry ``read`` is the sum of the others.
    checksums : dict of str to str
        By file.
    placeholders : Placeholders
    weight_variations : list of str
        The parameter of that name, with wildcards expanded.
    passthrough_columns : list of str
        The columns that are saved with the scores.
    """

    def __init__(self, parameters: Parameters) -> None:
        self.parameters = parameters
        self._reset()

    def _reset(self) -> None:
        self.features: list[str] = []
        self.classes: list[str] = []
        self.left_out: dict[str, str] = {}
        self.notes: list[str] = []
        self.rows: dict[str, int] = {}
        self.checksums: dict[str, str] = {}
        self.placeholders = Placeholders()
        self.weight_variations: list[str] = []
        self.passthrough_columns: list[str] = []
        self._roles = Roles(self.parameters)
        self._reader = Reader(self._roles, self.checksums, self.placeholders)
        self._nominal: NominalSplit | None = None

    def origin(self) -> str:
        """The input in a few words."""
        first, *more = [Path(path).name for path in self.checksums] or ["the table"]
        return f"{first} and {len(more)} more" if more else first

    def _assign_classes(self, label: pd.Series) -> np.ndarray:
        """Return each row's class number; -1 for other species if `data` had no such class."""
        p = self.parameters
        if p.classes == "none":
            return np.zeros(len(label), np.int8)
        source = f"{self.origin()}, column {p.label!r}," if p.label else "`data`"
        named = p.named_classes()
        is_obvious = not named and columns.names_the_signal(label)
        if p.classes == "two" or p.signal is not None or is_obvious:
            self.classes = ["background", "signal"]
            return columns.is_signal(label, p.signal, source).astype(np.int8)
        if named and self.classes:
            known = {value: name for value, name in named.items() if name in self.classes}
            names = columns.rename_labels(label, known)
            return pd.Index(self.classes).get_indexer(names).astype(np.int8)
        if named:
            optional = p.optional_classes
            label, self.classes = columns.merge_others(label, named, optional, source.rstrip(","))
        y, self.classes = columns.class_numbers(label, self.classes, source)
        return y.astype(np.int8)

    def _detect_placeholders(self, table: pd.DataFrame, inputs: list[str]) -> dict[str, dict]:
        """Fill `placeholders`, and put NaN for them in the `inputs` and the n-sigma columns."""
        o2_columns = self._roles.get_names(*O2_ROLES)
        masked = {*inputs, *o2_columns}
        found = {}
        for name in dict.fromkeys([*inputs, *self._roles.get_names(*NUMERIC_ROLES)]):
            column = table[name]
            if not pd.api.types.is_numeric_dtype(column):
                continue
            with np.errstate(over="ignore"):
                values = column.to_numpy(np.float32, na_value=np.nan)
            counts = find_placeholders(values)
            own = select_placeholders(values, counts, force=name in o2_columns)
            if own:
                self.placeholders.by_column[name] = own
            if name in masked and (counts or name in o2_columns):
                table[name] = column.mask(np.isin(values, np.array(own, np.float32)))
            found[name] = {v: n for v, n in counts.items() if v not in self.parameters.missing}
        return found

    def _select_default_features(self, rows: Rows, y: np.ndarray, names: list[str]) -> list[str]:
        p = self.parameters
        self.left_out = self._roles.left_out | screen_candidates(
            rows.table[names],
            y,
            self.classes,
            rows.table_number,
            rows.incomplete,
            p.get_trusted_features(),
        )
        return p.usual_features([name for name in names if name not in self.left_out])

    def _settle_columns(self, rows: Rows, y: np.ndarray) -> None:
        """Fix the features and the placeholders, and convert `rows.table` accordingly."""
        p = self.parameters
        roles = self._roles
        table = rows.table
        candidates = roles.get_names("features")
        names = candidates
        if not p.features:
            rejected = roles.excluded | roles.left_out.keys()
            names = [name for name in candidates if name in table and name not in rejected]
        patterns = roles.get_names(PATTERN_ROLE)
        found = self._detect_placeholders(table, names + patterns)
        self.features = names if p.features else self._select_default_features(rows, y, names)
        for name in [*self.features, *patterns, *roles.get_names(*PRECISE_ROLES)]:
            if name in rows.subsamples:
                check_single_precision(rows.subsamples[name], name, self.origin())
        for name in self.features:
            if table[name].dtype not in (np.float32, np.uint8) or classify_name(name):
                own = self.placeholders.by_column.get(name, [])
                table[name] = columns.numeric(table[name], p.missing, self.origin(), own)
        if o2.RULES in p.missing:
            own_table = o2.blank_absent_detectors(table[self.features])
            for name in {name for marks in o2.ABSENT for name in marks} & set(self.features):
                table[name] = own_table[name]
        for name in [name for name in self.features if table[name].isna().all()]:
            if name in p.features:
                raise InputError(f"Column {name!r} of {self.origin()} is missing in every row.")
            self.left_out[name] = "is missing in every row"
            self.features.remove(name)
        if not self.features and not p.needs_no_features:
            reasons = "".join(f" {name!r} {why}." for name, why in self.left_out.items())
            raise InputError(
                f"No numeric column of {self.origin()} is left to train on.{reasons} "
                "Name the columns to train on with `features`."
            )
        self.left_out = {k: v for k, v in self.left_out.items() if k not in roles.excluded}
        used = {*self.features, *patterns, *roles.get_names(*NUMERIC_ROLES)}
        for name in found.keys() - used:
            self.placeholders.by_column.pop(name, None)
        self.notes += describe_placeholders({k: v for k, v in found.items() if k in used})
        self.weight_variations = roles.get_names("weight_variations")
        self.passthrough_columns = roles.get_names(*p.reserved(), "group")
        roles.names["features"] = list(self.features)
        roles.is_final = True

    def _number_identifiers(self, rows: Rows) -> dict[str, np.ndarray]:
        return {
            role: grouping.number_rows(rows.identifiers[names])
            for role in ("group", "event")
            if (names := self._roles.get_names(role))
        }

    def _create_sample(self, rows: Rows, y: np.ndarray, group: np.ndarray) -> Sample:
        event = group
        if names := self._roles.get_names("group") or self._roles.get_names("event"):
            tracks = rows.table[self._roles.get_names("tracks")]
            event = number_events(rows.identifiers[names], rows.table_number, rows.label, tracks)
        return Sample(rows.table, y, rows.weight, group, event, rows.masks, self.placeholders)

    def _assign_groups(self, rows: Rows, y: np.ndarray) -> tuple[np.ndarray, list[str]]:
        """Return the groups for splitting, and which of `group` and `event` they respect."""
        p = self.parameters
        inputs = rows.table[self.features or self._roles.get_names(PATTERN_ROLE)]
        copies = splits.identical_rows(inputs, y)
        keys = self._number_identifiers(rows)
        if not keys and (detected := grouping.detect_event_numbers(rows.identifiers)):
            keys["detected"], names = detected
            listed = ", ".join(names)
            self.notes.append(
                f"Rows with the same {listed} stay on one side of every split. "
                "Set `group` to choose other columns."
            )
            if isinstance(p.test, str):
                self.notes.pop()
                # Equal numbers in rows that are not adjacent may belong to different events.
                adjacent = np.cumsum(np.diff(keys["detected"], prepend=-1) != 0)
                self._check_test_expression(adjacent, rows.masks[p.test], names)
        if not keys:
            first_rows = np.unique(copies, return_index=True)[1]
            near, fraction = group_near_copies(inputs, first_rows, p.seed)
            if near is not None:
                keys["near copies"] = near[copies]
                self.notes.append(
                    f"About {fraction:.0%} of the rows are nearly identical to other rows. Random "
                    "splits keep such rows on one side. Set `group` if the files have event ids."
                )
        group, used = grouping.merge_compatible_groups(keys | {"copies": copies})
        if "event" in keys and "event" not in used:
            self.notes.append(
                "The values of `event` repeat across groups, so the splits follow `group` alone."
            )
        roles = [role for role in ("group", "event") if role in used]
        for role in roles:
            if isinstance(p.test, str):
                self._check_test_expression(keys[role], rows.masks[p.test], self._roles.names[role])
        return group, roles

    def _check_test_expression(
        self, group: np.ndarray, is_test: np.ndarray, names: list[str]
    ) -> None:
        if np.isin(group[is_test], group[~is_test]).any():
            raise InputError(
                f"`test` ({self.parameters.test}) puts rows of one {', '.join(map(repr, names))} "
                "on both sides. Use a fraction, or an expression of the columns in `group`."
            )

    def _find_small_class(self, sample: Sample, is_test: np.ndarray, code: int) -> str | None:
        """Return an error message if a class has too few rows on one side of the split."""
        for side, is_on_side in (("train", ~is_test), ("test", is_test)):
            weight = sample.weight[is_on_side & (sample.y == code)]
            if len(weight) < FEWEST_ROWS or weight.sum() <= 0:
                return (
                    f"The {side} sample has {len(weight)} {self.classes[code]} rows of total "
                    f"weight {weight.sum():g}. It needs {FEWEST_ROWS} and a positive total; "
                    "check `signal`, `selection`, `weight`, `group` and `test`."
                )
        return None

    def _read_nominal(self) -> tuple[Rows, np.ndarray]:
        self._reset()
        rows = self._reader.read_labelled(self.parameters.data)
        y = self._assign_classes(rows.label)
        self._settle_columns(rows, y)
        return rows, y

    def train_and_test(self) -> tuple[Sample, Sample]:
        """Read `data`, and return its training rows and its test rows."""
        p = self.parameters
        for table in p.further_tables():
            for paths in get_all_values(table):
                if isinstance(paths, list):
                    find_files(paths)
        rows, y = self._read_nominal()
        group, id_roles = self._assign_groups(rows, y)
        sample = self._create_sample(rows, y, group)
        if isinstance(p.test, str):
            is_test = sample.get_mask(p.test)
        else:
            is_test = splits.shuffled_positions(y, group, p.seed, "test") < p.test
        is_kept = np.ones(len(y), bool)
        for code, name in enumerate(list(self.classes)):
            if message := self._find_small_class(sample, is_test, code):
                if not (p.named_classes() and name == columns.OTHER and code >= 2):
                    raise InputError(message)
                is_kept = y != code
                rows.flow[STRAY_ROWS] = int((~is_kept).sum())
                self.classes.remove(name)
        train = sample[~is_test & is_kept]
        test = sample[is_test & is_kept]
        self.rows = dict(rows.flow) | {"train": len(train), "test": len(test)}
        inputs = sample.table[self.features or self._roles.get_names(PATTERN_ROLE)]
        self._nominal = NominalSplit(
            rows.identifiers[is_kept],
            [self._roles.names[role] for role in id_roles],
            y[is_kept],
            is_test[is_kept],
            rows.flow["read"],
            select_probe(inputs, p.seed),
            p.seed,
        )
        return train, test

    def everything(self) -> Sample:
        """All selected rows, for a study that needs no test."""
        rows, y = self._read_nominal()
        self.rows = dict(rows.flow) | {"used": len(y)}
        return self._create_sample(rows, y, np.arange(len(y)))

    def _read_further(self, data: Any) -> tuple[Rows, Sample]:
        rows = self._reader.read_labelled(data)
        y = self._assign_classes(rows.label)
        keys = self._number_identifiers(rows) or {"rows": np.arange(len(y))}
        return rows, self._create_sample(rows, y, grouping.merge_compatible_groups(keys)[0])

    def labelled(self, data: Any, name: str) -> Sample:
        """Read another sample with the columns and classes of `data`, whole.

        Parameters
        ----------
        data : object
            Laid out like the `data` parameter.
        name : str
            For messages.

        Returns
        -------
        Sample
        """
        _, sample = self._read_further(data)
        if stray_count := int((sample.y < 0).sum()):
            sample = sample[sample.y >= 0]
            note = f"{stray_count} rows of {name!r} are of other species, and were dropped."
            if note not in self.notes:
                self.notes.append(note)
        row_counts = np.bincount(sample.y, minlength=len(self.classes))
        for class_name, row_count in zip(self.classes, row_counts, strict=False):
            is_optional = class_name == columns.OTHER and self.parameters.named_classes()
            if row_count < FEWEST_ROWS and not is_optional:
                raise InputError(f"{name!r} needs {FEWEST_ROWS} rows of class {class_name!r}.")
        return sample

    def variation(self, data: Any) -> Sample:
        """Read another version of `data`, without the events that were trained on.

        Parameters
        ----------
        data : object
            Laid out like the `data` parameter.

        Returns
        -------
        Sample

        Raises
        ------
        InputError
            If neither ids, `test` nor a verified row order identify the training events.
        """
        nominal = self._nominal
        if nominal is None:
            raise RuntimeError("Call train_and_test before variation.")
        test = self.parameters.test
        rows, sample = self._read_further(data)
        is_train, is_test = nominal.match_identifiers(rows.identifiers)
        if isinstance(test, str) and not self._roles.uses_row_number[test]:
            sample = sample[sample.get_mask(test) & ~is_train]
        else:
            if not nominal.keys:
                is_train, is_test = nominal.match_positions(sample, rows.flow["read"])
            sample = nominal.select_test_rows(sample, is_train, is_test)
        if not (sample.y >= 0).any():
            raise InputError("An entry of `variations` has only events that were trained on.")
        return sample if sample.y.min() >= 0 else sample[sample.y >= 0]

    def look_over(self, variations: Iterable[Any]) -> None:
        """Read the variations that are files, so that a fault in one shows before any training."""
        for data in variations:
            if not callable(data):
                self.variation(data)

    def constants(self, data: Any, names: list[str]) -> np.ndarray:
        """Columns of a table that holds no events, such as a detector's geometry."""
        source, table = next(self._reader.iterate_unlabelled(data, names))
        for name in names:
            columns.require_filled(table[name], "its", source)
        return columns.model_inputs(table, names, [], source).to_numpy(float)

    def unlabelled(self, data: Any, select: bool = False, also: Sequence[str] = ()) -> pd.DataFrame:
        """Read the model inputs of a sample without classes.

        Parameters
        ----------
        data : object
            Paths, a DataFrame, or a function that returns one.
        select : bool
            Whether a `selection` that is common to all classes applies.
        also : sequence of str
            Further columns, which must have no missing values.

        Returns
        -------
        pandas.DataFrame
        """
        p = self.parameters
        selection = p.selection if select and isinstance(p.selection, str) else None
        names = self._roles.get_names("features", PATTERN_ROLE)
        parts = []
        for source, table in self._reader.iterate_unlabelled(data, [*names, *also], selection):
            inputs = columns.model_inputs(table, names, p.missing, source, self.placeholders)
            extra = {}
            for name in also:
                is_weight = name in get_all_values(p.weight)
                convert = columns.convert_weights if is_weight else columns.finite
                extra[name] = convert(table[name], source)
            parts.append((source, pd.concat([inputs, pd.DataFrame(extra, table.index)], axis=1)))
        if sum(len(part) for _, part in parts) < FEWEST_ROWS:
            raise InputError(f"{parts[0][0]} has fewer than {FEWEST_ROWS} selected rows.")
        return concatenate_tables(parts)
