"""Write a run's output directory atomically, and never modify files that no run wrote."""

import json
import os
import tempfile
from contextlib import suppress
from pathlib import Path

from hepnb.errors import InputError
from hepnb.io.journal import SUMMARY, complete_pending_write, replace_files

ENTRIES = (
    SUMMARY,
    "report.html",
    "scores.parquet",
    "out_of_fold.parquet",
    "figures",
    "tables",
    "model",
)


def list_previous_files(output: Path) -> list[str]:
    """Return the files that the last run wrote to `output`, as its `results.json` lists them."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        listed = map(Path, json.loads((output / SUMMARY).read_bytes())["files"])
        return [p.as_posix() for p in listed if p.parts[0] in ENTRIES and ".." not in p.parts]
    return []


def check_writable(output: Path) -> None:
    """Raise `InputError` before the training if the result could not be saved.

    Parameters
    ----------
    output : Path
        The output directory, which need not exist.
    """
    complete_pending_write(output)
    if not list_previous_files(output):
        for entry in (output / name for name in ENTRIES):
            if entry.is_file() or any(entry.glob("*")):
                raise InputError(
                    f"{entry} exists, and no finished run lists it in {SUMMARY}. "
                    "Choose another `output`, or move it away."
                )
    nearest = next(path for path in (output, *output.absolute().parents) if path.exists())
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise InputError(f"Cannot write to `output`, {output}: {error.strerror}.") from None


def _check_destination(output: Path, name: str, previous_names: set[str]) -> None:
    """Refuse before the commit whatever would make a rename fail after it."""
    path = output / name
    if path.is_dir() or (os.path.lexists(path) and name not in previous_names):
        raise InputError(f"{path} exists, and no run wrote it. Move it away.")
    parent = next(parent for parent in path.parents if os.path.lexists(parent))
    if not parent.is_dir() or not os.access(parent, os.W_OK | os.X_OK):
        raise InputError(f"Cannot write {path}: {parent} is not a writable directory.")
    if parent.stat().st_dev != output.stat().st_dev:
        raise InputError(f"Cannot write {path}: {parent} is on another file system than {output}.")


def write(output: Path, files: dict[str, bytes]) -> None:
    """Replace the last run's files with `files`, in one transaction.

    Parameters
    ----------
    output : Path
        The output directory, which is created if necessary.
    files : dict of str to bytes
        Contents by relative path, including ``results.json``.

    Raises
    ------
    InputError
        If a file that no run wrote would be replaced.
    """
    output.mkdir(parents=True, exist_ok=True)
    complete_pending_write(output)
    previous_names = set(list_previous_files(output))
    for name in files:
        _check_destination(output, name, previous_names)
    replace_files(output, files, sorted(previous_names - files.keys()))
