"""One execution of a chapter: its checked parameters, and what it will save."""

import json
import platform
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import asdict
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from hepnb.analysis.findings import FigureEvidence
from hepnb.analysis.review import STEPS, Review
from hepnb.data.chapters import Chapter
from hepnb.data.loader import Loader
from hepnb.data.parameters import Parameters
from hepnb.data.sample import Sample
from hepnb.errors import InputError
from hepnb.evaluate.intervals import Estimate
from hepnb.evaluate.verdicts import Check
from hepnb.io.column_names import rename_copied_columns
from hepnb.models.store import Model
from hepnb.notebook import install_cell_guard
from hepnb.plots import style
from hepnb.report import folder, page, show, tables
from hepnb.report.rendering import format_evidence, render_evidence, render_figure, render_table

FORMAT = 1
LIBRARIES = "hepnb numpy pandas scipy scikit-learn xgboost torch numba uproot pyarrow".split()


def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in LIBRARIES}


def _plain(value: Any) -> Any:
    """Something that JSON can hold."""
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, Estimate):
        return _plain(value.as_json())
    if isinstance(value, pd.DataFrame) or callable(value):
        return "a table in memory"
    if isinstance(value, np.generic):
        return _plain(value.item())
    if isinstance(value, float):
        return value if np.isfinite(value) else str(value)
    return value if isinstance(value, int | str | None) else str(value)


def _tabulate_checks(checks: Mapping[str, Check]) -> pd.DataFrame:
    table = pd.DataFrame({name: asdict(check) for name, check in checks.items()}).T
    return table.drop(columns="sensitivity")  # Each `meaning` states it.


def _has_scores_of(model: Model, test: Sample, scores: Mapping[str, np.ndarray]) -> bool:
    if model.method not in scores:
        return False
    rows = slice(None, None, len(test) // 500 + 1)
    stored = scores[model.method][rows].reshape(len(test.y[rows]), -1)
    expected = model.predict_proba(test.table.iloc[rows]).to_numpy()[:, -stored.shape[1] :]
    return bool(np.allclose(stored, expected, rtol=0, atol=1e-3))


class Run[P: Parameters]:
    """Collects figures, tables and checks. Nothing is written before `save`.

    `simulation(size, seed)` gives the parameters that apply where `data` is not set.
    """

    def __init__(
        self,
        kind: type[P],
        namespace: Mapping[str, Any],
        simulation: Callable[[str, int], dict[str, Any]],
    ) -> None:
        self._started = time.monotonic()
        install_cell_guard(namespace)
        style.use()
        given = kind.from_notebook(namespace)
        self.is_simulated = given.data is None
        self.parameters = given
        if self.is_simulated:
            self.parameters = kind.checked(simulation(given.size, given.seed) | given.given())
        folder.check_writable(given.output)
        self.loader = Loader(self.parameters)
        self.checks: dict[str, Check] = {}
        self._files: dict[str, bytes] = {}
        self._attachments: dict[str, Mapping[str, bytes]] = {}
        self._namespace = namespace
        self._parameter_values = {name: namespace.get(name) for name in kind.accepted()}

    def load(self) -> tuple[Sample, Sample]:
        """The training and the test rows, after showing where all the rows went."""
        train, test = self.loader.train_and_test()
        if isinstance(p := self.parameters, Chapter):
            # Faults in what the review needs should cost seconds, and not a whole training.
            if p.control is not None and not callable(p.control):
                self.loader.unlabelled(p.control)
            self.loader.look_over(p.variations.values())
            for rows in (train, test):
                p.check_review_columns(rows.table, self.loader.origin())
        self._show_rows()
        return train, test

    def load_everything(self) -> Sample:
        sample = self.loader.everything()
        self._show_rows()
        return sample

    def _origin(self) -> str:
        return "the chapter's simulation" if self.is_simulated else self.loader.origin()

    def _show_rows(self) -> None:
        flow = pd.Series(self.loader.rows).to_frame("rows")
        self.table("cut_flow", flow, f"Where the rows of {self._origin()} went.")
        features = self.loader.features
        listed = features if len(features) <= 40 else [*features[:30], "and more"]
        show.say(f"The {len(features)} features: {', '.join(listed)}.")
        self._files["tables/features.csv"] = tables.as_csv(pd.DataFrame(index=features)).encode()
        for name, reason in self.loader.left_out.items():
            show.say(f"Column {name} is no feature, because it {reason}.")
        for note in self.loader.notes:
            show.say(note)

    def figure(self, name: str, fig: Figure, caption: str) -> None:
        """Show `fig`, and keep it for ``figures/`` under `name`."""
        self._files |= render_figure(name, fig)
        show.figure(fig, caption, self._files[f"figures/{name}.png"])

    def table(self, name: str, frame: pd.DataFrame, caption: str, rows: int | None = None) -> None:
        """Keep the whole table for ``tables/`` under `name`, and show its first `rows`."""
        self._files |= render_table(name, frame)
        if rows != 0:
            show.table(frame.iloc[:rows], caption)

    def attach(self, directory: str, files: Mapping[str, bytes]) -> None:
        """Set the `files` of a `directory` in the output, in place of any set earlier."""
        self._attachments[directory] = files

    def not_run(self, name: str, reason: str) -> None:
        """Say that a step was skipped, here and among the checks."""
        self.checks[name] = Check.from_reason(reason)
        show.say(f"Not run: {reason}.")

    def show_findings(self, review: Review, step: str) -> None:
        """Show the figures and tables of one `step` of `review`."""
        for item in review.get_findings(step).evidence:
            if isinstance(item, FigureEvidence):
                show.display_png(render_evidence(item)[f"figures/{item.name}.png"], item.caption)
            elif item.shown_row_count != 0:
                show.table(item.frame.iloc[: item.shown_row_count], item.caption)

    def show_review(self, review: Review, shown_steps: Collection[str] = ()) -> None:
        """Run every step of `review`, show those not in `shown_steps`, and then all verdicts."""
        self._require_current_parameters()
        for step in STEPS:
            findings = review.get_findings(step)
            if findings.evidence and step not in shown_steps:
                show.say(f"Check: {step}. {findings.checks[step]}")
                self.show_findings(review, step)
        show.table(_tabulate_checks(self._collect_checks(review)), "The checks of this run.")

    def _collect_checks(self, review: Review) -> dict[str, Check]:
        by_step = [review.get_findings(step).checks for step in STEPS]
        return self.checks | {name: check for checks in by_step for name, check in checks.items()}

    def _require_current_parameters(self) -> None:
        for name, value in self._parameter_values.items():
            current = self._namespace.get(name)
            if current is not value and repr(current) != repr(value):
                raise InputError(
                    f"Parameter `{name}` has changed since the `Run(...)` cell. Run that cell and "
                    "all below it."
                )

    def _scores(self, test: Sample, scores: Mapping[str, np.ndarray]) -> bytes:
        classes = self.loader.classes
        own: dict[str, Any] = {"row": test.table.index}
        if classes:
            label = test.y if classes == ["background", "signal"] else np.array(classes)[test.y]
            own |= {"label": label, "weight": test.weight}
        for method, score in scores.items():
            if score.ndim == 1 or len(classes) == 2:
                own[method] = score.reshape(len(score), -1)[:, -1]
            else:
                own |= {f"{method}: {c}": each for c, each in zip(classes, score.T, strict=False)}
        output_names = rename_copied_columns(self.loader.passthrough_columns, own)
        spectators = {new: test.table[name].array for name, new in output_names.items()}
        return pd.DataFrame(own | spectators).to_parquet(index=False)

    def save(
        self,
        review: Review,
        *,
        test: Sample,
        scores: Mapping[str, np.ndarray],
        methods: Mapping[str, Mapping[str, Estimate]],
        paper: str,
        gain: Estimate,
        meaning: str,
    ) -> None:
        """Write the output directory. The model, its ONNX file and its checks come from `review`.

        Parameters
        ----------
        review : Review
        test : Sample
        scores : mapping of str to numpy.ndarray
            Each method's probabilities on `test`, those of the saved model among them.
        methods : mapping of str to mapping
            Each method's metrics.
        paper : str
            The method that stands for the paper.
        gain : Estimate
            The chapter's headline ratio.
        meaning : str
            What `gain` compares.
        """
        model = review.model
        if review.subject.loader is not self.loader or not _has_scores_of(model, test, scores):
            raise InputError(
                f"The review or the scores of {model.method!r} are from an earlier training. Run "
                "the cell that you changed and all below it."
            )
        files = {f"model/{name}": content for name, content in model.files().items()}
        markup = {}
        for step in STEPS:
            findings = review.get_findings(step)
            files |= findings.files
            markup[step] = [format_evidence(item) for item in findings.evidence]
            for item in findings.evidence:
                files |= render_evidence(item)
        if review.subject.candidate.remedy:
            meaning += "; only the saved model is decorrelated from the mass"
            model_files = [name for name in files if name.startswith("model/")]
            files |= {name.replace("model/", "model/flat/", 1): files[name] for name in model_files}
        checks = self._collect_checks(review)
        summary = f"{review.format_summary()} Its gain is {gain}: {meaning}."
        title = f"Review of {self.parameters.notebook} on {self._origin()}"
        files["report.html"] = page.report(title, summary, checks, markup)
        files |= render_table("checks", _tabulate_checks(checks))
        results = {
            "classes": model.classes,
            "features": model.features,
            "methods": methods,
            "paper": paper,
            "best": model.method,
            "gain": gain.as_json() | {"meaning": meaning},
        }
        self._write(test, scores, results, checks, files)

    def save_findings(
        self, rows: Sample, scores: Mapping[str, np.ndarray], findings: Mapping[str, Any]
    ) -> None:
        """Write the output directory of a study that trains no model."""
        self._write(rows, scores, findings, self.checks, {})

    def _write(
        self,
        rows: Sample,
        scores: Mapping[str, np.ndarray],
        findings: Mapping[str, Any],
        checks: Mapping[str, Check],
        review_files: Mapping[str, bytes],
    ) -> None:
        self._require_current_parameters()
        p = self.parameters
        files = {**self._files, **review_files, "scores.parquet": self._scores(rows, scores)}
        for directory, attached in self._attachments.items():
            files |= {f"{directory}/{name}": content for name, content in attached.items()}
        parameters = {name: getattr(p, name) for name in p.accepted()}
        summary = {
            "format": FORMAT,
            "notebook": p.notebook,
            "rows": self.loader.rows,
            **findings,
            "checks": {name: asdict(check) for name, check in checks.items()},
            "excluded_columns": self.loader.left_out,
            "provenance": {
                "parameters": parameters | {"source": p.source.title if p.source else None},
                "simulated": self.is_simulated,
                "checksums": self.loader.checksums,
                "versions": versions(),
                "seed": p.seed,
                "seconds": round(time.monotonic() - self._started, 1),
            },
            "files": [*sorted(files), folder.SUMMARY],
        }
        files[folder.SUMMARY] = json.dumps(_plain(summary), indent=1, allow_nan=False).encode()
        folder.write(p.output, files)
        show.say(f"Saved {len(files)} files in the output folder.")
