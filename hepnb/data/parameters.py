"""The parameters that every chapter takes, checked before any work starts.

papermill hands over whatever it is given, often as text, and only logs a name it does not know.
"""

import ast
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import pandas as pd
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from hepnb.data import parameter_text
from hepnb.data.expressions import Expression
from hepnb.errors import InputError, unknown_name
from hepnb.io.files import expand

PARAMETER_CELL = "# Parameters"


def _structured(value: Any) -> Any:
    """A list or mapping that arrived as text, as from `-p features [a,b]`."""
    if not isinstance(value, str):
        return value
    text = value.strip()
    if text[:1] + text[-1:] == "[]":
        return parameter_text.split_items(text[1:-1])
    return parameter_text.load_yaml(text, "the value") if text[:1] + text[-1:] == "{}" else value


def _as_list(value: Any) -> Any:
    value = _structured(value)
    if isinstance(value, str):
        return parameter_text.split_items(value)
    return [value] if isinstance(value, int | float) else value or []


def _tables(value: Any) -> Any:
    value = _structured(value)
    if isinstance(value, pd.DataFrame) or callable(value):
        return value
    if isinstance(value, Mapping) and value:
        return {str(name): _tables(paths) for name, paths in value.items()}
    paths = value if isinstance(value, list | tuple) else [value]
    if not paths or not all(isinstance(p, str | os.PathLike) and str(p).strip() for p in paths):
        raise ValueError("expected a path, a glob or a list of them")
    return [os.fspath(path) for path in paths]


def _filter(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError("expected an expression such as 'pt > 1'")
    return Expression(value).text


def number_if_possible(value: Any) -> Any:
    try:
        return float(value)
    except TypeError, ValueError:
        return value


def _test_rows(value: Any) -> float | str:
    value = number_if_possible(value)
    if isinstance(value, str):
        return _filter(value)
    if not isinstance(value, float) or not 0 < value < 1:
        raise ValueError("expected a fraction between 0 and 1, or an expression")
    return value


def _named_filters(value: Any) -> Any:
    value = _structured(value) or {}
    filters = [value] if isinstance(value, str) else value
    return {text: text for text in filters} if isinstance(filters, list) else filters


Listed = BeforeValidator(_as_list)
Names = Annotated[list[str], Listed]
Tables = Annotated[Any, BeforeValidator(_tables)]
Filter = Annotated[str, BeforeValidator(_filter)]
TestRows = Annotated[float | str, BeforeValidator(_test_rows)]
Structured = BeforeValidator(_structured)
NamedFilters = Annotated[dict[str, Filter], BeforeValidator(_named_filters)]
Placeholder = Annotated[float | str, BeforeValidator(number_if_possible)]


class Source(BaseModel):
    """Where a public data set comes from, and whom to credit."""

    model_config = ConfigDict(extra="forbid")
    title: str
    about: str
    licence: str
    credit: str
    notebooks: dict[str, dict[str, Any]]
    """The chapters that the book runs on it, each with values for its own parameters."""
    files: dict[str, dict[Literal["address", "sha256"], str]]
    """By path under HEPNB_DATA."""
    derived: dict[str, str] = {}
    """Parquet files by path, each with the recipe that makes it from the set's one file."""
    package: dict[Literal["requirement", "member"], str] | None = None
    """A wheel on the package index that holds the same bytes as the set's one file."""


def _parameter_cell(namespace: Mapping[str, Any]) -> str:
    """The last one run: papermill's, or the notebook's own as edited in JupyterLab."""
    return ["", *(cell for cell in namespace.get("In", []) if cell.startswith(PARAMETER_CELL))][-1]


def _assigned(cell: str) -> list[str]:
    nodes = ast.walk(ast.parse(cell))
    return [n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]


class Study(BaseModel):
    """The parameters that every notebook has, those on detectors too."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)
    unused: ClassVar[tuple[str, ...]] = ()
    size: Literal["quick", "standard", "paper"] = "standard"
    seed: int = Field(0, ge=0, lt=2**31)

    def given(self) -> dict[str, Any]:
        """The parameters that were set, as opposed to left at None."""
        return {name: getattr(self, name) for name in self.model_fields_set}

    @classmethod
    def accepted(cls) -> list[str]:
        return [name for name in cls.model_fields if name not in cls.unused]

    @classmethod
    def checked(cls, values: Mapping[str, Any]) -> Self:
        """Validate; a value of None stands for the default."""
        for name in values:
            if name not in cls.accepted():
                raise unknown_name("parameter", name, cls.accepted())
        try:
            return cls(**{name: value for name, value in values.items() if value is not None})
        except ValidationError as error:
            problem = error.errors()[-1]
            if not problem["loc"]:
                raise InputError(problem["msg"].removeprefix("Value error, ")) from None
            name, reason = str(problem["loc"][0]), problem["msg"].removeprefix("Value error, ")
            raise InputError(f"Parameter `{name}` is {values.get(name)!r}: {reason}") from None

    @classmethod
    def from_notebook(cls, namespace: Mapping[str, Any]) -> Self:
        """Read the parameters from a notebook's `globals()`, refusing names that are none."""
        names = [*_assigned(_parameter_cell(namespace)), *cls.accepted()]
        return cls.checked({name: namespace.get(name) for name in names})


class Parameters(Study):
    """`book/your_data.md` says what each parameter means."""

    notebook: ClassVar[str] = ""
    classes: ClassVar[Literal["two", "any", "none"]] = "two"
    optional_classes: ClassVar[tuple[str, ...]] = ()
    needs_no_features: ClassVar[bool] = False
    data: Tables = None
    tree: Annotated[dict[str, str] | str | None, Structured] = None
    names: Names = []
    label: str | None = None
    signal: bool | int | float | str | None = None
    features: Names = []
    spectators: Names = []
    weight: Annotated[dict[str, str] | str | None, Structured] = None
    group: Names = []
    selection: Annotated[dict[str, Filter] | Filter | None, Structured] = None
    missing: Annotated[list[Placeholder], Listed] = []
    test: TestRows = 0.3
    output: Annotated[Path, BeforeValidator(lambda path: expand(str(path)))]
    source: Source | None = None

    def reserved(self) -> dict[str, list[str]]:
        """Columns, by parameter, that are carried along and must never be features."""
        return {"spectators": self.spectators}

    def references(self) -> dict[str, list[str]]:
        """Columns, by parameter, that other methods made. Only `data` has to have them."""
        return {}

    def carried(self) -> list[str]:
        """Columns that the chapter needs, and that may be features as well."""
        return []

    def named_classes(self) -> dict[str, str]:
        """If any, the labels to tell apart, each with its class's name. The rest are merged."""
        return {}

    def usual_features(self, free: list[str]) -> list[str]:
        """The default features among the columns that have no other role."""
        return free

    def patterns(self) -> list[str]:
        """Columns that some model trains on although they are not among the features."""
        return []

    def filters(self) -> list[str]:
        """The chapter's own expressions, whose columns have to be read."""
        return []

    def get_mask_expressions(self) -> list[str]:
        """Return the expressions whose results every labelled sample stores."""
        return [*self.filters(), *([self.test] if isinstance(self.test, str) else [])]

    def get_trusted_features(self) -> list[str]:
        """Return the columns that are measurements even if they look like leaks."""
        return []

    def further_tables(self) -> list[Any]:
        """Samples other than `data`, which the chapter reads later on."""
        return []

    @classmethod
    def from_notebook(cls, namespace: Mapping[str, Any]) -> Self:
        parameter_text.check_papermill_arguments()
        source = Parameters.checked({"source": namespace.get("source"), "output": ""}).source
        own = source.notebooks.get(cls.notebook, {}) if source else {}
        unset = {name: value for name, value in own.items() if namespace.get(name) is None}
        parameters = super().from_notebook({**namespace, **unset})
        if parameters.data is None:
            cell = _parameter_cell(namespace)
            if cell.startswith(PARAMETER_CELL + "\n") and "data" in _assigned(cell):
                raise InputError("Parameter `data` is empty. Leave it out to use the simulation.")
            for name in sorted(parameters.model_fields_set & {"tree", "names", "label", "signal"}):
                raise InputError(f"Parameter `{name}` describes a file, but `data` names none.")
        return parameters
