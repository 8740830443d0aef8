"""Open the TTrees and RNTuples of a ROOT file."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np
import pandas as pd
import uproot

from hepnb.io.arrow import convert_to_frame, list_columns
from hepnb.io.source import NESTED, TableSource, select_table_name

TABLE_CLASSES = ("TTree", "TNtuple", "TNtupleD", "ROOT::RNTuple", "ROOT::Experimental::RNTuple")
SCALAR_INTERPRETATIONS = (uproot.AsDtype, uproot.AsDouble32, uproot.AsFloat16)
MemberPath = tuple[str, ...]


def _iterate_chunks(
    read_range: Callable[[int, int], Any],
    concatenate: Callable[[list[Any]], Any],
    basket_edges: Sequence[int],
    chunk_size: int,
) -> Iterator[Any]:
    """Yield `chunk_size` entries at a time, and decompress no basket twice."""
    if not basket_edges[-1]:
        yield read_range(0, 0)
    buffered: Any = []
    read_count = 0
    for start in range(0, basket_edges[-1], chunk_size):
        stop = min(start + chunk_size, basket_edges[-1])
        if read_count < stop:
            end = basket_edges[bisect_left(basket_edges, stop)]
            entries = read_range(read_count, end)
            read_count = end
            buffered = concatenate([buffered, entries]) if len(buffered) else entries
        yield buffered[:chunk_size]
        buffered = buffered[chunk_size:]


def _list_form_members(form: Any) -> Iterator[MemberPath]:
    if form.is_record:
        for name, content in zip(form.fields, form.contents, strict=True):
            if not name.startswith("@"):  # Serialization headers.
                yield from ((name, *rest) for rest in _list_form_members(content))
    elif form.is_numpy and not form.inner_shape:
        yield ()


def _list_scalar_members(branch: Any) -> list[MemberPath]:
    """Return the empty path for a scalar branch, and a path for each scalar of a record."""
    interpretation = branch.interpretation
    if isinstance(interpretation, uproot.AsStrings):
        return [()]
    if isinstance(interpretation, uproot.AsStridedObjects):
        return list(_list_form_members(interpretation.awkward_form(branch.file)))
    if not isinstance(interpretation, SCALAR_INTERPRETATIONS):
        return []
    data_type = interpretation.to_dtype
    if data_type.shape or getattr(interpretation, "to_dims", ()):
        return []
    if data_type.names is None:
        return [()]
    return [(name,) for name in data_type.names if not data_type[name].shape]


def _list_branch_names(branch: Any) -> list[str]:
    """Return the branch's own name, then that name qualified by more and more of its parents."""
    names = [branch.name.rstrip(".")]
    while isinstance(branch := branch.parent, uproot.TBranch):
        parent = branch.name.rstrip(".")
        if not names[-1].startswith(f"{parent}."):
            names.append(f"{parent}.{names[-1]}")
    return names


def _iterate_branch(branch: Any, chunk_size: int) -> Iterator[Any]:
    is_object = isinstance(branch.interpretation, uproot.AsStridedObjects)

    def read_range(start: int, stop: int) -> Any:
        return branch.array(entry_start=start, entry_stop=stop, library="ak" if is_object else "np")

    concatenate = ak.concatenate if is_object else np.concatenate
    return _iterate_chunks(read_range, concatenate, branch.entry_offsets, chunk_size)


def _get_member(entries: Any, member_path: MemberPath) -> np.ndarray:
    for name in member_path:
        entries = entries[name]
    return np.ascontiguousarray(entries)


def _open_ttree(tree: Any, path: Path) -> TableSource:
    # Branch objects, not names: uproot takes `dE/dx` for a path or a division.
    branches = tree.values(recursive=True)
    name_options = [_list_branch_names(branch) for branch in branches]
    name_counts = Counter(name for options in name_options for name in options)
    locations: dict[str, tuple[int, MemberPath]] = {}
    unreadable = {}
    alias_pairs = []
    for index, (branch, options) in enumerate(zip(branches, name_options, strict=True)):
        name = next((option for option in options if name_counts[option] == 1), options[-1])
        member_paths = _list_scalar_members(branch)
        if member_paths != [()]:
            unreadable[name] = NESTED
            record_type = getattr(branch.interpretation, "to_dtype", np.dtype(object))
            leaves = [leaf for leaf in record_type.names or () if (leaf,) not in member_paths]
            unreadable |= {f"{name}.{leaf}": NESTED for leaf in leaves}
        for member_path in member_paths:
            column = ".".join([name, *member_path])
            if branch.num_entries != tree.num_entries:
                unreadable[column] = f"has {branch.num_entries} of {tree.num_entries} rows"
            elif column in locations or column in unreadable:
                locations.pop(column, None)
                unreadable[column] = "is the name of more than one branch"
            else:
                locations[column] = (index, member_path)
                spellings = {".".join([option, *member_path]) for option in options}
                alias_pairs += [(alias, column) for alias in spellings | set(member_path[-1:])]
    alias_counts = Counter(alias for alias, _ in alias_pairs)
    aliases = {alias: column for alias, column in alias_pairs if alias_counts[alias] == 1}

    def read_chunks(names: list[str], chunk_size: int) -> Iterator[pd.DataFrame]:
        indices = list(dict.fromkeys(locations[name][0] for name in names))
        iterators = [_iterate_branch(branches[index], chunk_size) for index in indices]
        for chunks in zip(*iterators, strict=True):
            entries = dict(zip(indices, chunks, strict=True))
            columns = {
                name: _get_member(entries[locations[name][0]], locations[name][1]) for name in names
            }
            yield pd.DataFrame(columns, copy=False)

    return TableSource(
        str(path), list(locations), read_chunks, tree.num_entries, unreadable, aliases
    )


def _open_rntuple(ntuple: Any, path: Path) -> TableSource:
    convert_to_arrow = partial(ak.to_arrow_table, extensionarray=False)
    schema = convert_to_arrow(ak.Array(ntuple.to_akform()[0].length_zero_array())).schema
    parents, unreadable = list_columns(schema, path)
    edges = [*(cluster.num_first_entry for cluster in ntuple.cluster_summaries), ntuple.num_entries]

    def read_chunks(names: list[str], chunk_size: int) -> Iterator[pd.DataFrame]:
        def read_range(start: int, stop: int) -> pd.DataFrame:
            entries = ntuple.arrays(
                filter_field=lambda field: field.path in names, entry_start=start, entry_stop=stop
            )
            return convert_to_frame(convert_to_arrow(entries), names)

        return _iterate_chunks(read_range, pd.concat, edges, chunk_size)

    return TableSource(str(path), list(parents), read_chunks, ntuple.num_entries, unreadable)


@contextmanager
def open_root(path: Path, tree: str | None) -> Iterator[list[TableSource]]:
    """Open the newest cycle of a tree, once for each ``DF_*`` directory that holds it.

    Parameters
    ----------
    path : Path
    tree : str or None
        The TTree or RNTuple; None if the file has only one.

    Yields
    ------
    list of TableSource
    """
    # An open stream, because uproot reads a colon in a path as the start of a tree name.
    with path.open("rb") as stream, uproot.open(stream, array_cache=None) as file:
        keys_by_name: dict[str, list[str]] = {}
        for key, class_name in file.classnames(cycle=False).items():
            if class_name in TABLE_CLASSES:
                keys_by_name.setdefault(re.sub(r"^DF_[^/]*/", "", key), []).append(key)
        if tree not in keys_by_name and any(tree in keys for keys in keys_by_name.values()):
            keys = [str(tree)]
        else:
            keys = keys_by_name[select_table_name(list(keys_by_name), tree, path)]
        yield [
            (_open_ttree if isinstance(table, uproot.TTree) else _open_rntuple)(table, path)
            for table in map(file.__getitem__, keys)
        ]
