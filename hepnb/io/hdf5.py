"""Open an HDF5 group that has one data set per column."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd

from hepnb.errors import InputError
from hepnb.io.source import NESTED, TableSource, select_table_name


def _convert_to_native(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind in "SO":
        return np.char.decode(values.astype("S"), "utf-8")
    return values.astype(values.dtype.newbyteorder("="), copy=False)


def _is_scalar(data_type: np.dtype) -> bool:
    return data_type.kind in "biuf" or h5py.check_string_dtype(data_type) is not None


def _list_data_sets(group: h5py.Group) -> dict[str, h5py.Dataset]:
    """Include links, which `visititems` skips."""
    return {
        name: item for name, item in group.items() if isinstance(item, h5py.Dataset) and item.ndim
    }


def _check_filters(data_set: h5py.Dataset, name: str, path: Path) -> None:
    properties = data_set.id.get_create_plist()
    for code, _, _, filter_name in map(properties.get_filter, range(properties.get_nfilters())):
        if not h5py.h5z.filter_avail(code):
            raise InputError(
                f"{path}: column {name!r} is compressed with the HDF5 filter "
                f"{filter_name.decode() or code}, which h5py lacks. Rewrite the file with gzip."
            )


@contextmanager
def open_hdf5(path: Path, tree: str | None) -> Iterator[list[TableSource]]:
    """Open a group. The members of a data set of records are the columns ``name.member``.

    Parameters
    ----------
    path : Path
    tree : str or None
        The group; None if only one holds data sets.

    Yields
    ------
    list of TableSource
    """
    with h5py.File(path) as file:
        groups = {"/": _list_data_sets(file)}

        def collect_group(key: str, item: Any) -> None:
            if isinstance(item, h5py.Group):
                groups[key] = _list_data_sets(item)

        file.visititems(collect_group)
        group = select_table_name([name for name in groups if groups[name]], tree, path)
        if "pandas_type" in file[group].attrs:
            raise InputError(f"{path} is in the layout of pandas' `to_hdf`. Use `to_parquet`.")
        columns: dict[str, Any] = {}
        owners = {}
        alias_pairs = []
        for name, data_set in groups[group].items():
            if data_set.ndim == 1 and _is_scalar(data_set.dtype):
                columns[name] = owners[name] = data_set
            for member in data_set.dtype.names or ():
                if data_set.ndim == 1 and _is_scalar(data_set.dtype[member]):
                    columns[f"{name}.{member}"] = data_set.fields(member)
                    owners[f"{name}.{member}"] = data_set
                    alias_pairs.append((member, f"{name}.{member}"))

        def read_chunks(names: list[str], chunk_size: int) -> Iterator[pd.DataFrame]:
            for name in names:
                _check_filters(owners[name], name, path)
            lengths = {len(columns[name]): name for name in names}
            if len(lengths) > 1:
                listed = ", ".join(f"{name!r} has {length}" for length, name in lengths.items())
                raise InputError(f"{path}: columns differ in their number of rows: {listed}.")
            for start in range(0, max(1, *lengths), chunk_size):
                rows = slice(start, start + chunk_size)
                yield pd.DataFrame(
                    {name: _convert_to_native(columns[name][rows]) for name in names}
                )

        row_count = max(map(len, columns.values() or groups[group].values()))
        unreadable = dict.fromkeys(groups[group].keys() - columns.keys(), NESTED)
        name_counts = Counter([*columns, *(alias for alias, _ in alias_pairs)])
        aliases = {alias: name for alias, name in alias_pairs if name_counts[alias] == 1}
        yield [TableSource(str(path), list(columns), read_chunks, row_count, unreadable, aliases)]
