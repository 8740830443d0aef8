"""The book's sources, which a wheel installs beside the package."""

import shutil
from pathlib import Path

import hepnb
from hepnb.errors import InputError

PATTERNS = "_config.yml _toc.yml book/**/*.* data/*.* notebooks/**/*.ipynb".split()


def book_sources() -> Path:
    parent = Path(hepnb.__file__).parents[1]
    return parent if (parent / "_toc.yml").is_file() else parent / "hepnb_book"


def copy_book(target: Path) -> None:
    """Copy the sources into `target`, or nothing if that would overwrite a changed file."""
    home = book_sources()
    found = [path.relative_to(home) for pattern in PATTERNS for path in home.glob(pattern)]
    files = [name for name in found if ".ipynb_checkpoints" not in name.parts]
    for name in files:
        if (target / name).exists() and (target / name).read_bytes() != (home / name).read_bytes():
            raise InputError(f"{target / name} exists and would be lost. Choose a new folder.")
    for name in (name for name in files if not (target / name).exists()):
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(home / name, target / name)
