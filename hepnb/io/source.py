"""The interface that every format's reader gives to a table."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from hepnb.errors import InputError, unknown_name
from hepnb.io.column_names import match_columns

NESTED = "holds a list or an object in each row. Only columns with one value per row can be used"


@dataclass
class TableSource:
    """An open table, whose columns are known and whose rows are not yet read.

    Attributes
    ----------
    name : str
        The file, for error messages.
    columns : list of str
        The columns that have one value per row.
    read : callable
        Takes some of `columns` and a row count, and yields chunks of at most that many rows.
        A binary table without rows yields one empty chunk, which has the column types.
    row_count : int or None
        None where only reading can tell.
    unreadable : dict of str to str
        The other columns, each with the reason why it cannot be read.
    aliases : dict of str to str
        Alternative names of `columns`.
    is_text : bool
        Whether the column names come from a line of text, which may be no header at all.
    """

    name: str
    columns: list[str]
    read: Callable[[list[str], int], Iterator[pd.DataFrame]]
    row_count: int | None
    unreadable: dict[str, str] = field(default_factory=dict)
    aliases: dict[str, str] = field(default_factory=dict)
    is_text: bool = False

    def match_columns(self, requested: Iterable[str]) -> dict[str, str]:
        """Map each name in `requested` to this table's spelling, and expand wildcards."""
        return match_columns(requested, self.columns, self.name, self.unreadable, self.aliases)


def select_table_name(table_names: list[str], tree: str | None, path: Path) -> str:
    """Return the table of a file that `tree` names, or its only one.

    Parameters
    ----------
    table_names : list of str
        The trees or HDF5 groups in the file.
    tree : str or None
        The user's choice.
    path : Path
        The file, for error messages.

    Returns
    -------
    str
    """
    if not table_names:
        raise InputError(f"{path} holds no tree or table.")
    if tree is None and len(table_names) > 1:
        listed = ", ".join(table_names)
        raise InputError(f"{path} holds several tables: {listed}. Choose with `tree`.")
    name = table_names[0] if tree is None else tree.strip("/") or "/"
    if name not in table_names:
        raise unknown_name("tree or group", tree, table_names, str(path))
    return name
