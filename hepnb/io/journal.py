"""Replace a set of files in a directory as one transaction, which survives a killed process.

The new files are staged in a hidden directory. Renaming that directory commits the transaction.
From then on, any process can finish it by moving the files to their destinations.
"""

import errno
import json
import os
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

SUMMARY = "results.json"
STAGING_DIRECTORY = ".hepnb-staging"
PENDING_DIRECTORY = ".hepnb-pending"
_NEW_FILES = "files"
_OBSOLETE_LIST = "obsolete.json"


@contextmanager
def _lock_directory(directory: Path) -> Iterator[None]:
    if sys.platform == "win32":
        yield
        return
    import fcntl

    descriptor = os.open(directory, os.O_RDONLY)
    try:
        with suppress(OSError):  # Some network file systems cannot lock a directory.
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _remove_obsolete_file(output_directory: Path, name: Path) -> None:
    # The list can come with a downloaded directory, so it must not reach outside.
    if name.is_absolute() or ".." in name.parts or (output_directory / name).is_dir():
        return
    with suppress(FileNotFoundError, NotADirectoryError):
        (output_directory / name).unlink()
    for parent in name.parents[:-1]:
        with suppress(OSError):  # Only empty directories are removed.
            (output_directory / parent).rmdir()


def _roll_forward(output_directory: Path) -> None:
    pending = output_directory / PENDING_DIRECTORY
    if not pending.is_dir() or pending.is_symlink():
        return
    if (obsolete_list := pending / _OBSOLETE_LIST).exists():
        for name in json.loads(obsolete_list.read_bytes()):
            _remove_obsolete_file(output_directory, Path(name))
        obsolete_list.unlink()
    staged = pending / _NEW_FILES
    names = [path.relative_to(staged) for path in staged.rglob("*") if path.is_file()]
    for name in sorted(names, key=lambda name: (name == Path(SUMMARY), name)):
        (output_directory / name).parent.mkdir(parents=True, exist_ok=True)
        (staged / name).replace(output_directory / name)
    shutil.rmtree(pending)


def complete_pending_write(output_directory: Path) -> None:
    """Finish a write that was committed, but interrupted before every file was moved.

    Does nothing if no write is pending or the directory is read-only.

    Parameters
    ----------
    output_directory : Path
        The directory that holds ``results.json``. It need not exist.
    """
    try:
        if (output_directory / PENDING_DIRECTORY).is_dir():
            with _lock_directory(output_directory):
                _roll_forward(output_directory)
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EPERM, errno.EROFS):
            raise


def replace_files(
    output_directory: Path, files: Mapping[str, bytes], obsolete_names: Sequence[str]
) -> None:
    """Write `files` and remove `obsolete_names`: all of it, or none of it.

    Parameters
    ----------
    output_directory : Path
        An existing directory.
    files : mapping of str to bytes
        Contents by relative path. ``results.json`` is moved last.
    obsolete_names : sequence of str
        Relative paths of the files to remove.
    """
    staging = output_directory / STAGING_DIRECTORY
    with _lock_directory(output_directory):
        _roll_forward(output_directory)
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir()
        try:
            for name, content in files.items():
                path = staging / _NEW_FILES / name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
            (staging / _OBSOLETE_LIST).write_text(json.dumps(list(obsolete_names)))
            staging.rename(output_directory / PENDING_DIRECTORY)
            _roll_forward(output_directory)
        except BaseException:
            shutil.rmtree(staging, ignore_errors=True)
            # After the commit, even a keyboard interrupt has to leave the new files.
            _roll_forward(output_directory)
            raise
