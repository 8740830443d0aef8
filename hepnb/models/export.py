"""A whole model as one ONNX file, whose inputs are its columns by name."""

import json
from collections.abc import Sequence

import numpy as np
import onnx
import pandas as pd
import pyarrow as pa
import torch
from onnx import TensorProto, helper, numpy_helper

from hepnb.data.columns import model_inputs
from hepnb.errors import ExportError
from hepnb.models import tracing
from hepnb.models.runtime import PASSES, PROBABILITIES, ArrowModel
from hepnb.models.scorers import Blend, Scorer
from hepnb.models.store import Model
from hepnb.models.v0 import V0Network
from hepnb.seeds import stream

TOLERANCE = 1e-4


def _by_column(inner: onnx.ModelProto, model: Model) -> onnx.ModelProto:
    """Put a named input for each column before the matrix, and the cuts after the output."""
    graph = onnx.compose.add_prefix_graph(inner.graph, "hepnb/")
    names, node = model.features, helper.make_node
    columns = [f"hepnb/column/{i}" for i in range(len(names))]
    nodes = [
        *(node("Unsqueeze", [n, "hepnb/axis"], [c]) for n, c in zip(names, columns, strict=True)),
        node("Concat", columns, ["hepnb/columns"], axis=0),
        node("Transpose", ["hepnb/columns"], ["hepnb/input"], perm=[1, 0]),
        *graph.node,
        node("Identity", ["hepnb/output"], [PROBABILITIES]),
        node("GreaterOrEqual", [PROBABILITIES, "hepnb/cuts"], [PASSES]),
    ]
    cuts = np.array([model.thresholds.get(name, np.inf) for name in model.classes], np.float32)
    constants = {"hepnb/axis": np.array([0]), "hepnb/cuts": cuts}
    tensor, shape = helper.make_tensor_value_info, ("rows", len(model.classes))
    whole = helper.make_graph(
        nodes,
        model.method,
        [tensor(name, TensorProto.FLOAT, ["rows"]) for name in names],
        [tensor(PROBABILITIES, TensorProto.FLOAT, shape), tensor(PASSES, TensorProto.BOOL, shape)],
        [*graph.initializer, *(numpy_helper.from_array(v, k) for k, v in constants.items())],
    )
    built = helper.make_model(whole, opset_imports=inner.opset_import, ir_version=inner.ir_version)
    facts = {"features": names, "classes": model.classes, "thresholds": model.thresholds}
    helper.set_model_props(built, {key: json.dumps(value) for key, value in facts.items()})
    return built


def is_exportable(scorer: Scorer) -> bool:
    """Return whether `scorer` has an ONNX form. A kernel model has none."""
    if isinstance(scorer, Blend):
        return all(map(is_exportable, scorer.members))
    return type(scorer).__name__ != "Densities"  # By name, because importing it loads numba.


def to_onnx(model: Model) -> bytes:
    log_odds, names = tracing.traceable(model.scorer), model.features
    selector = isinstance(model.scorer, V0Network) and tracing.frozen(model.scorer.module)

    def probabilities(x: torch.Tensor) -> torch.Tensor:
        x = tracing.with_gaps(x, names, model.missing, model.placeholders)

        def columns(some: Sequence[str]) -> torch.Tensor:
            return x if list(some) == names else x[:, [names.index(name) for name in some]]

        if selector:  # It ends in probabilities; a logarithm and a softmax would only be slow.
            return selector.probabilities(x)
        scores = log_odds(columns)
        if scores.shape[1] == 1:
            scores = torch.cat([torch.zeros_like(scores), scores], dim=1)
        return scores.softmax(1)

    return _by_column(tracing.graph_of(probabilities, len(names)), model).SerializeToString()


def examples(table: pd.DataFrame, missing: Sequence[float | str] = ()) -> pd.DataFrame:
    """Some rows as they are, the same with gaps of each kind, and one that is all gaps."""
    rows = table.iloc[:: len(table) // 200 + 1].astype(np.float32)
    marks = [np.nan, *(x for x in missing if not isinstance(x, str))]
    rng = stream(0, "test vectors")
    holed = [rows.mask(rng.random(rows.shape) < 0.2, np.float32(mark)) for mark in marks]
    return pd.concat([rows, *holed, rows.iloc[:1] * np.nan], ignore_index=True)


def require_equal(exported: np.ndarray, native: np.ndarray, tolerance: float) -> float:
    difference = float(np.abs(exported - native).max())
    if not difference <= tolerance:
        raise ExportError(f"the export's probabilities are up to {difference:.2g} from the model's")
    return difference


def checked_export(model: Model, table: pd.DataFrame) -> tuple[dict[str, bytes], float]:
    """The ONNX file and test vectors by file name, and their largest difference from the model."""
    content = to_onnx(model)
    columns = model_inputs(table, model.features, model.missing, "the data", model.placeholders)
    placeholders = [] if model.placeholders is None else [-999.0, float(np.finfo(np.float32).min)]
    inputs = examples(columns, list(dict.fromkeys([*model.missing, *placeholders])))
    native = model.predict_proba(inputs)
    exported = ArrowModel(content).predict_proba(pa.table(inputs))
    difference = require_equal(exported, native.to_numpy(), TOLERANCE)
    vectors = {"test_inputs": inputs, "test_outputs": native}
    files = {f"{name}.parquet": part.to_parquet(index=False) for name, part in vectors.items()}
    return files | {"model.onnx": content}, difference


def count_changed_decisions(content: bytes, model: Model, table: pd.DataFrame) -> int:
    """Count the rows of `table` on which an ONNX file and its model disagree about a cut.

    Parameters
    ----------
    content : bytes
        The ONNX file.
    model : Model
    table : pandas.DataFrame

    Returns
    -------
    int
    """
    inputs = model_inputs(table, model.features, model.missing, "the data", model.placeholders)
    exported = ArrowModel(content).predict_proba(pa.table(inputs))
    cuts = np.array([model.thresholds.get(name, np.inf) for name in model.classes])
    is_changed = (exported >= cuts.astype(np.float32)) != (model.predict_proba(inputs) >= cuts)
    return int(is_changed.any(axis=1).sum())
