"""Assemble the book's pages in the build folder and render them."""

import shutil
import subprocess
import sys
from pathlib import Path

import nbformat

from hepnb.book import pages, scoreboard
from hepnb.book.execute import Job, executed
from hepnb.data.parameter_text import load_yaml
from hepnb.data.public import public_sets
from hepnb.errors import BuildError, InputError


def _notebook_pages(book: Path, build: Path, size: str) -> dict[Path, nbformat.NotebookNode]:
    sets = public_sets(book)
    present = tuple(name for name, public in sets.items() if not public.absent())

    def job(path: Path) -> Job:
        name = "_".join(path.relative_to(book / "notebooks").with_suffix("").parts)
        return Job(name, path, {"size": size}, present if path.parent.name == "guides" else ())

    chapters = [job(path) for path in sorted(book.glob("notebooks/*.ipynb"))]
    studies = [job(path) for path in sorted(book.glob("notebooks/[!.]*/*.ipynb"))]
    notebooks, heads, on_public_data = {}, {}, []
    for public in sets.values():
        parameters = load_yaml(public.parameter_file.read_bytes(), public.name) | {"size": size}
        for chapter in public.source.notebooks:
            name, lesson = f"{public.name}_{chapter}", book / f"notebooks/{chapter}.ipynb"
            heads[name] = pages.introduction(public, nbformat.read(lesson, 4), chapter)
            if public.name not in present:
                print(f"{name}: no data; get it with `hepnb fetch {public.name}`", flush=True)
                notebooks[Path(f"public/{name}.ipynb")] = pages.absent(public, heads[name])
            else:
                on_public_data.append(Job(name, lesson, parameters))
    # Chapters time themselves, so beyond the quick size each gets the whole machine.
    done = {} if size == "quick" else executed(chapters, book, build)
    rest = [each for each in chapters + on_public_data + studies if each.name not in done]
    done |= executed(rest, book, build, side_by_side=True)
    for each in chapters + studies:
        notebooks[each.notebook.relative_to(book)] = pages.chapter(done[each.name])
    for name in (each.name for each in on_public_data):
        notebooks[Path(f"public/{name}.ipynb")] = pages.results(done[name], heads[name])
    return notebooks


def build_book(book: Path, build: Path, size: str = "standard") -> Path:
    """Execute what has changed and render everything; return the front page.

    The last good pages stay in place if a cell fails or the renderer warns.
    """
    if not (book / "_toc.yml").is_file():
        raise InputError(f"{book} does not hold the book's sources: it has no _toc.yml.")
    notebooks = _notebook_pages(book, build, size)
    staging = build / "staging"
    shutil.rmtree(staging, ignore_errors=True)
    shutil.copytree(book / "book", staging / "book")
    for name in ("_config.yml", "_toc.yml"):
        shutil.copy(book / name, staging)
    (staging / "book/scoreboard.txt").write_text(scoreboard.markdown(book), encoding="utf-8")
    for path, notebook in notebooks.items():
        (staging / path).parent.mkdir(parents=True, exist_ok=True)
        nbformat.write(notebook, staging / path)
    print("rendering", flush=True)
    renderer = [sys.executable, "-c", "from jupyter_book.cli.main import main; main()"]
    options = ["build", "--warningiserror", "--keep-going", "--quiet", str(staging)]
    rendering = subprocess.run([*renderer, *options], capture_output=True, text=True)
    if rendering.returncode:
        raise BuildError(f"The book did not render:\n{rendering.stdout}{rendering.stderr}")
    shutil.rmtree(build / "html", ignore_errors=True)
    (staging / "_build" / "html").rename(build / "html")
    shutil.rmtree(staging)
    return build / "html" / "index.html"
