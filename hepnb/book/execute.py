"""Execute a notebook, unless nothing that it depends on has changed since the last time."""

import hashlib
import json
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nbformat
import papermill
from joblib import cpu_count
from traitlets.config import Config

import hepnb
from hepnb.errors import BuildError
from hepnb.io.files import checksum
from hepnb.report.run import versions

THREAD_LIMITS = "OMP_NUM_THREADS OPENBLAS_NUM_THREADS NUMBA_NUM_THREADS LOKY_MAX_CPU_COUNT".split()
MOST_AT_ONCE = 4
PACKAGE = Path(hepnb.__file__).parent
# Only the running kernel knows which modules a notebook used: some are imported on demand.
LIST_MODULES = """\
import sys
for name, module in list(sys.modules.items()):
    if name.split(".")[0] == "hepnb":
        print(module.__file__)"""


@dataclass
class Job:
    """One notebook with its parameters. `name` names its results folder."""

    name: str
    notebook: Path
    parameters: dict[str, Any]
    data_present: tuple[str, ...] = ()
    """Public data sets that the notebook turns to where they have been fetched."""

    def places(self, build: Path) -> tuple[Path, Path]:
        """Of the executed notebook and of its output folder."""
        return build / "executed" / f"{self.name}.ipynb", build / "results" / self.name


def _fingerprint(job: Job, modules: list[str]) -> str:
    code = {name: (PACKAGE / name).is_file() and checksum(PACKAGE / name) for name in modules}
    inputs = [checksum(job.notebook), job.parameters, code, versions(), job.data_present]
    return hashlib.sha256(json.dumps(inputs, sort_keys=True, default=str).encode()).hexdigest()


def _cached(job: Job, kept: Path, output: Path) -> nbformat.NotebookNode | None:
    if not kept.is_file():
        return None
    notebook = nbformat.read(kept, 4)
    stamp = notebook.metadata.get("hepnb")
    if not stamp or stamp["fingerprint"] != _fingerprint(job, stamp["modules"]):
        return None
    return notebook if (output / "results.json").is_file() or not stamp["saves"] else None


def _peak_gb_of_kernel() -> float | None:
    if sys.platform != "linux":
        return None
    import resource

    return round(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9, 2)


def _execute(job: Job, book: Path, build: Path, threads: int | None) -> nbformat.NotebookNode:
    """Runs in a process of its own, whose environment the kernel inherits."""
    kept, output = job.places(build)
    print(f"{job.name}: executing", flush=True)
    kept.parent.mkdir(parents=True, exist_ok=True)
    notebook = nbformat.read(job.notebook, 4)
    saves = "output" in papermill.inspect_notebook(job.notebook)
    notebook.cells.append(nbformat.v4.new_code_cell(LIST_MODULES))
    nbformat.write(notebook, kept)
    # A kernel of the same name in the user's home folder would run another Python.
    os.environ["JUPYTER_PREFER_ENV_PATH"] = "1"
    os.environ |= dict.fromkeys(THREAD_LIMITS if threads else [], str(threads))
    started = time.time()
    try:
        notebook = papermill.execute_notebook(
            kept,
            kept,
            job.parameters | ({"output": os.path.relpath(output, book)} if saves else {}),
            cwd=book,
            shutdown_kernel="immediate",
            config=Config({"KernelManager": {"transport_encryption": "auto"}}),
            request_save_on_cell_execute=False,
            progress_bar=not threads and {"desc": job.name, "leave": False, "mininterval": 1},
        )
    except papermill.PapermillExecutionError as error:
        raise BuildError(f"{job.name} failed: {error.ename}: {error.evalue}\nSee {kept}") from None
    files = "".join(out.text for out in notebook.cells.pop().outputs).splitlines()
    modules = sorted(os.path.relpath(file, PACKAGE) for file in files)
    if all(Path(file).stat().st_mtime < started for file in [*files, str(job.notebook)]):
        fingerprint = _fingerprint(job, modules)
        notebook.metadata["hepnb"] = {
            "fingerprint": fingerprint,
            "modules": modules,
            "saves": saves,
            "seconds": round(time.time() - started),
            "peak_gb": _peak_gb_of_kernel(),
        }
    nbformat.write(notebook, kept)
    print(f"{job.name}: done in {time.time() - started:.0f} s", flush=True)
    return notebook


def executed(
    jobs: list[Job], book: Path, build: Path, side_by_side: bool = False
) -> dict[str, nbformat.NotebookNode]:
    """The notebooks with their outputs, by name. A failing cell raises `BuildError`.

    Small jobs are mostly imports and plots, which use one core, and so gain from `side_by_side`.
    """
    done = {job.name: kept for job in jobs if (kept := _cached(job, *job.places(build)))}
    for name in done:
        print(f"{name}: up to date", flush=True)
    if not (stale := [job for job in jobs if job.name not in done]):
        return done
    workers = min(cpu_count(), len(stale), MOST_AT_ONCE) if side_by_side else 1
    threads = cpu_count() // workers if workers > 1 else None
    pool = ProcessPoolExecutor(workers, max_tasks_per_child=1)
    try:
        running = {job.name: pool.submit(_execute, job, book, build, threads) for job in stale}
        return done | {name: future.result() for name, future in running.items()}
    finally:
        pool.shutdown(cancel_futures=True)
