"""Run the chapters at the papers' sizes, and keep their results and a figure of each."""

import json
import platform
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

import yaml
from joblib import cpu_count

from hepnb.book.execute import Job, executed
from hepnb.errors import InputError, unknown_name
from hepnb.io.files import replacing

RECORDED, PUBLISHED = Path("data/recorded.json"), Path("data/published.yaml")
FIGURES = Path("book/figures")


def hardware() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text() if info.is_file() else "")
    return f"{cpu_count()} core(s), {named[1] if named else platform.machine()}"


def _commit(book: Path) -> str:
    command = ["git", "describe", "--always", "--dirty", "--exclude=*"]
    return subprocess.run(command, cwd=book, capture_output=True, text=True).stdout.strip()


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _rounded(item) for key, item in value.items()}
    return float(f"{value:.5g}") if isinstance(value, float) else value


def record(book: Path, names: list[str]) -> Path:
    """Each chapter is written down as it ends, and one that has not changed is not run again."""
    if not (book / PUBLISHED).is_file():
        raise InputError(f"{book} does not hold the book's sources: it has no {PUBLISHED}.")
    chapters, target = yaml.safe_load((book / PUBLISHED).read_bytes()), book / RECORDED
    for name in set(names) - set(chapters):
        raise unknown_name("chapter", name, chapters)
    build, commit = book / "_build/paper", _commit(book)
    for name in names or chapters:
        job = Job(name, book / f"notebooks/{name}.ipynb", {"size": "paper"})
        stamp = executed([job], book, build)[name].metadata.get("hepnb", {})
        output = job.places(build)[1]
        results = json.loads((output / "results.json").read_bytes())
        (book / FIGURES).mkdir(exist_ok=True)
        picture = output / f"figures/{chapters[name]['figure']}.png"
        shutil.copyfile(picture, book / FIGURES / f"{name}.png")
        metrics = chapters[name]["metrics"]
        entry = {key: results[key] for key in ("rows", "paper", "best", "gain")} | {
            "methods": {
                method: {metric: found[metric] for metric in metrics if metric in found}
                for method, found in results["methods"].items()
            },
            "checks": {check: found["value"] for check, found in results["checks"].items()},
            "commit": commit,
            "hardware": hardware(),
            **{key: stamp.get(key) for key in ("seconds", "peak_gb")},
        }
        earlier = json.loads(target.read_bytes()) if target.is_file() else {}
        with replacing(target) as temporary:
            temporary.write_text(json.dumps(earlier | {name: _rounded(entry)}, indent=1) + "\n")
    return target
