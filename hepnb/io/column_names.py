"""Match requested column names and wildcards to the columns of a table."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase

from hepnb.errors import InputError, unknown_name


def match_name(name: str, available: Collection[str]) -> str | None:
    """Return the column called `name`, or the only one that differs in letter case alone.

    Parameters
    ----------
    name : str
        The requested name.
    available : collection of str
        The table's columns.

    Returns
    -------
    str or None
        None if no column matches, or several do.
    """
    if name in available:
        return name
    matches = [other for other in available if str(other).casefold() == name.casefold()]
    return matches[0] if len(matches) == 1 else None


def _expand_wildcard(pattern: str, available: Sequence[str]) -> list[str]:
    matches = [name for name in available if fnmatchcase(str(name), pattern)]
    # HDF5 lists q_10 before q_2, and other formats have whatever order their writer chose.
    if len({re.sub(r"\d+", "0", name) for name in matches}) == 1:
        matches.sort(key=lambda name: [int(digits) for digits in re.findall(r"\d+", name)])
    return matches


def _create_missing_column_error(name: str, available: Sequence[str], source: str) -> InputError:
    members = [other for other in available if str(other).endswith(f".{name}")]
    if len(members) > 1:
        return InputError(f"{source}: column {name!r} is ambiguous. Use {' or '.join(members)}.")
    error = unknown_name("column", name, available, source)
    if "column_0" in available:
        return InputError(f"{error} The file has no header; name its columns with `names`.")
    return error


def match_columns(
    requested: Iterable[str],
    available: Sequence[str],
    source: str,
    unreadable: Mapping[str, str] | None = None,
    aliases: Mapping[str, str] | None = None,
) -> dict[str, str]:
    """Map each requested name to the table's spelling, and expand wildcards.

    Names that a wildcard matches are in numeric order if they differ only in their numbers, and
    otherwise in the table's order.

    Parameters
    ----------
    requested : iterable of str
        Names, or patterns with ``*``.
    available : sequence of str
        The table's readable columns.
    source : str
        The file or table, for error messages.
    unreadable : mapping of str to str, optional
        The table's other columns, each with the reason why it cannot be read.
    aliases : mapping of str to str, optional
        Alternative names of readable columns.

    Returns
    -------
    dict of str to str
        The table's spelling by requested name.

    Raises
    ------
    InputError
        If a name matches nothing, or two names that differ in letter case match one column.
    """
    spellings: dict[str, str] = {}
    columns = dict.fromkeys(available)
    for name in requested:
        if unreadable and name in unreadable:
            raise InputError(f"{source}: column {name!r} {unreadable[name]}.")
        if spelling := match_name((aliases or {}).get(name, name), columns):
            spellings[name] = spelling
        elif "*" in name and (matches := _expand_wildcard(name, available)):
            spellings |= {column: column for column in matches if column not in spellings.values()}
        else:
            raise _create_missing_column_error(name, available, source)
    first_requests: dict[tuple[str, str], str] = {}
    for name, spelling in spellings.items():
        first = first_requests.setdefault((name.casefold(), spelling), name)
        if first != name:
            raise InputError(
                f"{source} has one column {spelling!r}, but both {first!r} and {name!r} are needed."
            )
    return spellings


def rename_copied_columns(copied: Sequence[str], computed: Collection[str]) -> dict[str, str]:
    """Give input columns names that differ from each other and from the `computed` ones.

    Parameters
    ----------
    copied : sequence of str
        Input columns that are copied to an output table.
    computed : collection of str
        The output's own columns.

    Returns
    -------
    dict of str to str
        The output name by input name. Only names in `computed` change.
    """
    reserved = {*copied, *computed}
    output_names = {}
    for name in copied:
        output_name = name
        while name in computed and output_name in reserved:
            output_name = f"input_{output_name}"
        reserved.add(output_name)
        output_names[name] = output_name
    return output_names
