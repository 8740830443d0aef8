"""Save and open a model: one JSON description, XGBoost's own files and plain arrays."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xgboost as xgb
from scipy.special import softmax

from hepnb.data.columns import model_inputs
from hepnb.data.placeholders import Placeholders
from hepnb.errors import InputError
from hepnb.io.journal import complete_pending_write
from hepnb.models.conditional import ConditionalScorer
from hepnb.models.integrity import validate_booster_file
from hepnb.models.scorers import Blend, Offset, Scorer, Trees

FORMAT = 2
"""Format 2 adds `checksums`, `placeholders` and the kind "conditional quantiles" to format 1."""
CHUNK = 100_000
SLOW_TO_IMPORT = {
    "densities": ("densities", "Densities"),
    "networks": ("network", "Networks"),
    "gap network": ("attention", "GapNetwork"),
    "V0 network": ("v0", "V0Network"),
}


@dataclass
class Model:
    """The best method of a run."""

    method: str
    scorer: Scorer
    missing: list[float | str]
    thresholds: dict[str, float]
    """The run's working points: accept a row as a class if its probability reaches this."""
    classes: list[str] = field(default_factory=lambda: ["background", "signal"])
    placeholders: Placeholders | None = None
    """The values that the run took for missing in each column, beyond `missing`."""

    @property
    def threshold(self) -> float | None:
        return self.thresholds.get("signal")

    @property
    def features(self) -> list[str]:
        return self.scorer.inputs

    def compiled(self) -> Model:
        """The same model with faster trees. That takes a second, and so pays on large tables."""
        from hepnb.models.compiled import compiled

        return replace(self, scorer=compiled(self.scorer))

    def predict_log_odds(
        self, frame: pd.DataFrame, where: str = "the table to score"
    ) -> np.ndarray:
        """Return scores of rows by classes, whose softmax is `predict_proba`."""
        if not isinstance(frame, pd.DataFrame):
            raise InputError("Pass a DataFrame: the model finds its columns by name.")
        inputs = model_inputs(frame, self.features, self.missing, where, self.placeholders)
        log_odds = np.zeros((len(frame), len(self.classes)))
        for start in range(0, len(frame), CHUNK):
            rows = slice(start, start + CHUNK)
            scores = self.scorer.log_odds(inputs.iloc[rows])
            log_odds[rows, 1 if scores.ndim == 1 else slice(None)] = scores
        return log_odds

    def predict_proba(self, frame: pd.DataFrame, where: str = "the table to score") -> pd.DataFrame:
        """Return the probability of each class.

        Parameters
        ----------
        frame : pandas.DataFrame
            The inputs are found by name, and other columns are ignored.
        where : str
            The name of `frame` in error messages.

        Returns
        -------
        pandas.DataFrame
            A column for each class, with the index of `frame`.
        """
        probabilities = softmax(self.predict_log_odds(frame, where), axis=1)
        return pd.DataFrame(probabilities, frame.index, self.classes)

    def _serialize_placeholders(self) -> dict[str, list[float]] | None:
        if self.placeholders is None:
            return None
        by_column = self.placeholders.by_column
        return {name: by_column[name] for name in self.features if name in by_column}

    def files(self) -> dict[str, bytes]:
        """The content of the `model` folder, by file name."""
        files: dict[str, bytes] = {}

        def store(ending: str, content: bytes) -> str:
            name = f"part_{len(files)}.{ending}"
            files[name] = content
            return name

        description = {
            "format": FORMAT,
            "method": self.method,
            "features": self.features,
            # As text, because JSON has no infinity.
            "missing": {
                "numbers": [repr(x) for x in self.missing if not isinstance(x, str)],
                "words": [x for x in self.missing if isinstance(x, str)],
            },
            "classes": self.classes,
            "thresholds": self.thresholds,
            "scorer": self.scorer.describe(store),
            "placeholders": self._serialize_placeholders(),
        }
        checked = files | {"model.json": _serialize_checked_keys(description)}
        description["checksums"] = {name: _compute_checksum(part) for name, part in checked.items()}
        return files | {"model.json": json.dumps(description).encode()}


def _compute_checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _serialize_checked_keys(description: dict[str, Any]) -> bytes:
    """All that sets a probability. The thresholds are left out, so that users can edit them."""
    keys = ("scorer", "missing", "placeholders", "classes")
    return json.dumps([description[key] for key in keys], sort_keys=True).encode()


def _verify_checksum(content: bytes, path: Path, checksums: dict[str, str] | None) -> None:
    if checksums is not None and _compute_checksum(content) != checksums.get(path.name):
        raise InputError(
            f"{path} is damaged: it does not have the checksum that it was saved with."
        )


def _restore(
    description: dict[str, Any], directory: Path, checksums: dict[str, str] | None
) -> Scorer:
    kind = description["kind"]
    if kind == "blend":
        members = [_restore(member, directory, checksums) for member in description["members"]]
        return Blend(members, description["weights"], description["offset"])
    if kind == "conditional quantiles":
        member = _restore(description["member"], directory, checksums)
        return ConditionalScorer.restore(description, member)
    if kind == "offset":
        return Offset(**description["settings"])
    path = directory / Path(description["file"]).name
    with _report_damaged_file(path):
        content = path.read_bytes()
        _verify_checksum(content, path, checksums)
        if kind == "trees":
            if checksums is None:  # XGBoost can crash on a damaged file.
                validate_booster_file(content, path)
            booster = xgb.Booster(model_file=bytearray(content))
            return Trees(booster, description["inputs"], description["is_forest"])
        module, name = SLOW_TO_IMPORT[kind]
        return getattr(import_module(f"hepnb.models.{module}"), name).restore(description, content)


@contextmanager
def _report_damaged_file(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # JSON, zip, XGBoost and PyTorch each raise their own.
        raise InputError(f"{path} is damaged: {error!r}") from error


def load_model(output: str | os.PathLike) -> Model:
    """Open the model of a run. This executes no code from the files.

    Parameters
    ----------
    output : path
        The run's output directory, or the ``model`` directory in it.

    Returns
    -------
    Model

    Raises
    ------
    InputError
        If a file is absent or damaged, or a later release wrote it. The message names the file.
    """
    directory = Path(output).expanduser()
    for output_directory in (directory, *directory.absolute().parents[:2]):
        complete_pending_write(output_directory)
    if (directory / "model").is_dir():
        directory /= "model"
    path = directory / "model.json"
    if not path.is_file():
        raise InputError(f"{output} holds no model. Give the `output` folder of a finished run.")
    with _report_damaged_file(path):
        description = json.loads(path.read_bytes())
        if description["format"] > FORMAT:
            raise InputError(
                f"{directory} has model format {description['format']}. Upgrade hepnb."
            )
        checksums = None
        if description["format"] > 1:
            checksums = description["checksums"]
            _verify_checksum(_serialize_checked_keys(description), path, checksums)
        missing = description["missing"]
        by_column = description.get("placeholders")
        return Model(
            description["method"],
            _restore(description["scorer"], directory, checksums),
            [*map(float, missing["numbers"]), *missing["words"]],
            description["thresholds"],
            description["classes"],
            None if by_column is None else Placeholders(by_column),
        )
