"""Find the files that a path, glob or list names, and tell their format from their first bytes."""

import glob
import hashlib
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from platformdirs import user_cache_path

from hepnb.errors import InputError, unknown_name

Paths = str | os.PathLike | Sequence[str | os.PathLike]
Format = Literal["root", "parquet", "hdf5", "text"]


def data_home() -> Path:
    """Where public data sets are kept: `HEPNB_DATA`, or else the user's cache folder."""
    return Path(os.environ.get("HEPNB_DATA") or user_cache_path("hepnb")).expanduser()


def expand(pattern: str | os.PathLike) -> Path:
    """A path with `~`, `$HEPNB_DATA` and other environment variables filled in."""
    text = os.fspath(pattern).replace("$HEPNB_DATA", str(data_home()))
    return Path(os.path.expandvars(text)).expanduser()


def _matches(pattern: str | os.PathLike) -> list[Path]:
    # A file called `run[1].root` is itself, and no glob.
    for literal in (Path(pattern), expand(pattern)):
        if literal.is_file():
            return [literal]
    if re.match(r"\w{2,}://", os.fspath(pattern)):
        raise InputError(f"{pattern} is a URL, and only local files can be read. Copy it first.")
    path = expand(pattern)
    if path.is_dir():
        suffix = ".parquet" if any(path.glob("*.parquet")) else ".root"
        raise InputError(f"{path} is a directory. Name its files, for example '{path}/*{suffix}'.")
    found = sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
    # Broken links, and directories that a pattern such as *.parquet matches, are errors later on.
    if files := [match for match in found if not (match.is_dir() and path.name.endswith("*"))]:
        return files
    if os.fspath(pattern).startswith("$HEPNB_DATA"):
        raise InputError(f"No file {str(path)!r}. `hepnb fetch` downloads the public data sets.")
    if not path.parent.is_dir():
        raise InputError(f"No file matches {str(path)!r} (looking from {Path.cwd()}).")
    siblings = [sibling.name for sibling in path.parent.iterdir()]
    raise unknown_name("file", path.name, siblings, str(path.parent.absolute()))


def find_files(paths: Paths) -> list[Path]:
    """The files named, in order, each once. Every path or glob has to match something."""
    patterns = [paths] if isinstance(paths, str | os.PathLike) else paths
    if not patterns:
        raise InputError("The list of data files is empty.")
    unique: dict[Path, Path] = {}
    for pattern in patterns:
        for path in _matches(pattern):
            unique.setdefault(path.resolve(), path)
    return list(unique.values())


def file_format(path: Path) -> Format:
    with path.open("rb") as stream:
        head = stream.read(8)
    if head.startswith(b"root\0"):
        return "root"
    if head.startswith(b"PAR1"):
        return "parquet"
    return "hdf5" if head == b"\x89HDF\r\n\x1a\n" else "text"


def checksum(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A place to write a file, which becomes `path` only if the block ends well."""
    with tempfile.TemporaryDirectory(prefix=".writing-", dir=path.parent) as folder:
        yield Path(folder, path.name)
        Path(folder, path.name).replace(path)
