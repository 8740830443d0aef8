"""Apply a saved model to files of any size, on this machine's cores or on a Dask cluster."""

import os
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from joblib import cpu_count
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from hepnb.data.parameters import number_if_possible
from hepnb.errors import InputError
from hepnb.io.column_names import rename_copied_columns
from hepnb.io.copied_types import CopiedTypes, cast_column
from hepnb.io.files import Paths, expand, find_files, replacing
from hepnb.io.source import TableSource
from hepnb.io.tables import FileSet, read_chunks
from hepnb.io.writing import WRITERS, is_score_file
from hepnb.models.store import Model, load_model

CELLS, MOST_ROWS = 2_000_000, 100_000
"""Of one piece. In single precision that stays below the 10 MB that Dask wants of a task."""
COMPILE_FROM = 200_000
"""Rows. For fewer, starting numba takes longer than it saves."""
Workers = tuple[Callable[[pd.DataFrame, str], Any], Callable[[], int]]
"""A function that submits a piece and returns its future, and one that counts the threads."""


def _inspect_inputs(
    files: FileSet, features: list[str], keep: Sequence[str], allows_nulls: bool
) -> tuple[int | None, pa.Schema]:
    """Return the row count, and types that hold every file's `keep` columns without loss."""
    row_counts = []
    copied_types = CopiedTypes()

    def resolve_columns(table: TableSource) -> dict[str, str]:
        table.match_columns(features)
        return table.match_columns(copied_types.get_names() or keep)

    for table, spellings in files.iterate_tables(resolve_columns):
        row_counts.append(table.row_count)
        copied_types.inspect_table(table, spellings)
    if not row_counts:
        # An empty score file has the usual columns, so that it can be merged with others.
        for table, spellings in files.iterate_tables(resolve_columns, include_empty=True):
            copied_types.inspect_table(table, spellings)
    row_count = None if None in row_counts else sum(filter(None, row_counts))
    return row_count, copied_types.create_schema(allows_nulls)


def _iterate_chunks(
    files: FileSet, features: list[str], kept: list[str], max_row_count: int
) -> Iterator[tuple[pd.DataFrame, str]]:
    def resolve_columns(table: TableSource) -> dict[str, str]:
        return table.match_columns(features) | table.match_columns(kept)

    for table, spellings in files.iterate_tables(resolve_columns):
        chunk_size = int(np.clip(CELLS // len(spellings), 1, max_row_count))
        yield from ((chunk, table.name) for chunk in read_chunks(table, spellings, chunk_size))


def _create_score_schema(model: Model) -> pa.Schema:
    """Use names that ROOT can draw: the class -211 becomes `minus_211`, and 211 `class_211`."""
    names = [re.sub(r"\W", "_", re.sub("^-", "minus_", name)) for name in model.classes]
    names = [re.sub(r"^(?=\d|$)", "class_", name) for name in names]
    cut_indices = [i for i, name in enumerate(model.classes) if name in model.thresholds]
    while True:
        flag_names = [f"passes_{names[index]}" for index in cut_indices]
        counts = Counter(names + flag_names)
        if max(counts.values()) == 1:
            break
        names = [f"{name}_{i}" if counts[name] > 1 else name for i, name in enumerate(names)]
    return pa.schema(dict.fromkeys(names, pa.float64()) | dict.fromkeys(flag_names, pa.bool_()))


def _check_output(
    target: Path, inputs: list[Path], score_names: list[str], overwrite: bool
) -> None:
    if target.suffix.lower() not in WRITERS or target.is_dir():
        raise InputError(f"The output {target} must be a file that ends in .parquet or .root.")
    if not target.exists():
        return
    if any(path.exists() and target.samefile(path) for path in inputs):
        raise InputError(f"The output {target} is also an input. Choose another name.")
    if not overwrite and not is_score_file(target, score_names):
        raise InputError(
            f"The output {target} exists and is not an earlier score file. Choose another name, "
            "or replace it with --overwrite (overwrite=True in Python)."
        )


def _scores(model: Model, piece: pd.DataFrame, where: str) -> list[np.ndarray]:
    found = {name: own.to_numpy() for name, own in model.predict_proba(piece, where).items()}
    cuts = model.thresholds
    return [*found.values(), *(own >= cuts[name] for name, own in found.items() if name in cuts)]


@contextmanager
def _threads(model: Model) -> Iterator[Workers]:
    # A piece to a core is faster than all cores on each piece.
    pool = ThreadPoolExecutor(cpu_count(), initializer=threadpool_limits, initargs=(1, "openmp"))
    try:
        with threadpool_limits(1):
            yield lambda *piece: pool.submit(_scores, model, *piece), cpu_count
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def _cluster(model: Model, address: str) -> Iterator[Workers]:
    """The model and the pieces travel inside tasks, so the scheduler can redo a lost worker's."""
    from distributed import Client, KilledWorker

    try:
        client = Client(address, set_as_default=False, timeout=20)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from None
    with client:
        shared = client.submit(replace, model, pure=False)
        try:
            yield (
                lambda *piece: client.submit(_scores, shared, *piece, pure=False),
                lambda: sum(client.nthreads().values()),
            )
        except KilledWorker as error:
            raise InputError(f"Workers keep dying; have they enough memory? {error}") from None


def _in_order(
    pieces: Iterable[tuple[pd.DataFrame, str]], features: list[str], workers: Workers
) -> Iterator[tuple[pd.DataFrame, list[np.ndarray]]]:
    """Each piece with its scores. Reading runs ahead only far enough to keep all threads busy."""
    (submit, threads), waiting = workers, deque[tuple[pd.DataFrame, Any]]()
    for piece, where in pieces:
        waiting.append((piece, submit(piece[features], where)))
        while len(waiting) > min(threads() + 2, 64):
            piece, future = waiting.popleft()
            yield piece, future.result()
    yield from ((piece, future.result()) for piece, future in waiting)


def score_files(
    run: str | os.PathLike,
    files: Paths,
    output: str | os.PathLike,
    keep: Sequence[str] = (),
    *,
    tree: str | None = None,
    names: Sequence[str] | None = None,
    missing: Sequence[float | str] = (),
    scheduler: str | None = None,
    overwrite: bool = False,
) -> int:
    """Apply a saved model to every row of some files, and write the scores in the input's order.

    Parameters
    ----------
    run : path
        The output directory of a chapter.
    files : path, glob or list of them
    output : path
        A .parquet or .root file. It is written completely or not at all.
    keep : sequence of str
        Columns to copy to `output`, or patterns with ``*``.
    tree : str, optional
        The tree or HDF5 group, where a file has several.
    names : sequence of str, optional
        Column names for text without a header.
    missing : sequence of float or str
        Values that mean a missing value, in addition to the run's.
    scheduler : str, optional
        The address of a Dask scheduler to score on.
    overwrite : bool
        Whether to replace an `output` that is not an earlier score file. An input is never
        replaced.

    Returns
    -------
    int
        The row count.

    Raises
    ------
    InputError
        If the model, an input or `output` cannot be used.
    """
    target, paths = expand(output), find_files(files)
    model = load_model(run)
    score_schema = _create_score_schema(model)
    _check_output(target, paths, score_schema.names, overwrite)
    model.missing += map(number_if_possible, missing)
    source = FileSet(paths, tree, names or None, [x for x in model.missing if isinstance(x, str)])
    keep = [keep] if isinstance(keep, str) else keep
    rows, kept = _inspect_inputs(source, model.features, keep, target.suffix.lower() != ".root")
    if (rows or sum(path.stat().st_size for path in paths) / 100) >= COMPILE_FROM:
        model = model.compiled()
    output_names = rename_copied_columns(kept.names, score_schema.names)
    schema = pa.schema([*(f.with_name(output_names[f.name]) for f in kept), *score_schema])
    most = int(np.clip((rows or 0) / (2 * cpu_count()), 2000, MOST_ROWS)) if rows else MOST_ROWS
    pieces = _iterate_chunks(source, model.features, kept.names, most)
    target.parent.mkdir(parents=True, exist_ok=True)
    with (
        replacing(target) as temporary,
        WRITERS[target.suffix.lower()](temporary, schema) as append,
        _cluster(model, scheduler) if scheduler else _threads(model) as workers,
        tqdm(total=rows, unit=" rows", unit_scale=True, desc="scoring") as progress,
    ):
        done = 0
        for piece, scores in _in_order(pieces, model.features, workers):
            copies = [cast_column(piece[field.name], field.type) for field in kept]
            append(pa.table([*copies, *scores], schema=schema))
            progress.update(len(piece))
            done += len(piece)
    return done
