"""Models and their preprocessing in operations that PyTorch can trace into an ONNX graph."""

import io
import warnings
from collections.abc import Callable, Sequence
from copy import deepcopy
from itertools import zip_longest
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from hepnb.data import o2
from hepnb.data.placeholders import MAX_MAGNITUDE, Placeholders
from hepnb.models import encoding
from hepnb.models.attention import LARGEST_INPUT, GapNetwork
from hepnb.models.conditional import ConditionalQuantiles, ConditionalScorer
from hepnb.models.network import Networks
from hepnb.models.scorers import Blend, Offset, Scorer, Trees
from hepnb.models.tree_table import TreeTable
from hepnb.models.v0 import V0Network

Columns = Callable[[Sequence[str]], Tensor]
"""Gives the named columns as one matrix."""


def graph_of(function: Callable[[Tensor], Tensor], columns: int) -> onnx.ModelProto:
    """From a float matrix `input` with any number of rows to `output`, in opset 14 as O2 needs."""

    class Traced(nn.Module):
        def forward(self, x: Tensor) -> Tensor:
            return function(x)

    buffer: Any = io.BytesIO()
    with warnings.catch_warnings():
        # Only this older exporter writes opset 14. Each export is compared with its model.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            Traced(),
            (torch.ones(3, columns),),
            buffer,
            input_names=["input"],
            output_names=["output"],
            dynamic_axes={"input": {0: "rows"}, "output": {0: "rows"}},
            opset_version=14,
            dynamo=False,
        )
    return onnx.load_from_string(buffer.getvalue())


def frozen[M: nn.Module](module: M) -> M:
    """A copy whose weights the tracer takes for constants."""
    return deepcopy(module).eval().requires_grad_(False)


def _constant(values: Any) -> Tensor:
    return torch.tensor(np.asarray(values, np.float64))


def _filled(x: Tensor, value: float = 0.0) -> Tensor:
    return x.masked_fill(x.float().isnan(), value)


def with_gaps(
    x: Tensor, names: list[str], missing: Sequence[float | str], placeholders: Placeholders | None
) -> Tensor:
    """`data.columns.model_inputs` for a matrix."""
    if placeholders is not None:
        is_placeholder = x.abs() >= MAX_MAGNITUDE
        values_by_column = [placeholders.by_column.get(name, []) for name in names]
        for values in zip_longest(*values_by_column, fillvalue=np.nan):
            is_placeholder = is_placeholder | (x == torch.tensor(values, dtype=torch.float32))
        x = x.masked_fill(is_placeholder, np.nan)
    for value in missing:
        if not isinstance(value, str):
            x = x.masked_fill(x == value, np.nan)
    for detector in o2.ABSENT if o2.RULES in missing else []:
        marks = torch.tensor([float(detector.get(name, np.nan)) for name in names])
        own = ~marks.isnan()
        says_absent = (~(x > marks) & own).float().sum(1, keepdim=True) > 0
        x = x.masked_fill(says_absent & own, np.nan)
    return x


def _scaled(scaling: encoding.Standardised, columns: Columns) -> Tensor:
    x = columns(scaling.inputs).double()
    return ((x - _constant(scaling.mean)) / _constant(scaling.spread)).float()


def _curves(encoder: encoding.Curves, columns: Columns) -> Tensor:
    parts = []
    for name, knots, heights in encoder.curves:
        x, steps = columns([name]).double(), np.diff(knots, append=np.inf)
        ramps = ((x - _constant(knots)) / _constant(steps)).float().clamp(0, 1)
        rises = _constant(np.diff(heights, append=heights[-1])).float()
        parts.append(_filled(ramps @ rises[:, None] + heights[0]))
    parts += [columns([name]).isnan().float() for name in encoder.with_gaps]
    return torch.cat(parts, dim=1)


def _moments(encoder: encoding.SphericalMoments, columns: Columns) -> Tensor:
    charge = _filled(columns(encoder.charges)).clamp(min=0)
    maps = [charge / charge.mean(1, keepdim=True).clamp(min=1e-30)]
    if encoder.times:
        times = columns(encoder.times)
        delays = times - _filled(times, np.inf).amin(1, keepdim=True)
        decays = [-1 / (scale * encoder.time_unit) for scale in encoding.TIME_SCALES]
        maps += [*(_filled((delays * decay).exp()) for decay in decays), 1 - times.isnan().float()]
    moments = [weights @ torch.tensor(encoder.basis) for weights in maps]
    orders = torch.tensor([float(order) for _, order in encoding.AZIMUTHAL])
    angle = _filled(torch.atan2(moments[0][:, 1:2], moments[0][:, :1])) * orders
    cos, sin, end, turned = angle.cos(), angle.sin(), 2 * len(encoding.AZIMUTHAL), []
    for real, imaginary in ((each[:, 0:end:2], each[:, 1:end:2]) for each in moments):
        pair = real * cos + imaginary * sin, imaginary * cos - real * sin
        turned.append(torch.stack(pair, dim=2).flatten(1))
    raw = torch.cat(turned + [each[:, end::2] for each in moments], dim=1)
    return (raw - _constant(encoder.mean).float()) / _constant(encoder.spread).float()


def _encoded(encoder: encoding.Encoder, columns: Columns) -> Tensor:
    if isinstance(encoder, encoding.Standardised):
        return _filled(_scaled(encoder, columns))
    if isinstance(encoder, encoding.Curves):
        return _curves(encoder, columns)
    return _moments(encoder, columns)


def _apply_quantile_map(quantile_map: ConditionalQuantiles, columns: Columns) -> Columns:
    """In double precision, because a tree turns a rounding error into another leaf."""
    mass = _filled(columns([quantile_map.column]).double(), quantile_map.fill_value)
    knots = np.array(quantile_map.knots)
    ramps = ((mass - _constant(knots[:-1])) / _constant(np.diff(knots))).clamp(0, 1)
    rises = np.diff(quantile_map.outputs)
    lowest = _constant([-np.inf] + [0] * (len(rises) - 1))
    highest = _constant([1] * (len(rises) - 1) + [np.inf])
    transformed = {}
    for name, quantiles in quantile_map.quantiles.items():
        edges = ramps @ _constant(np.diff(quantiles, axis=0)) + _constant(quantiles[0])
        values = columns([name])
        steps = (values.double() - edges[:, :-1]) / (edges[:, 1:] - edges[:, :-1])
        output = steps.maximum(lowest).minimum(highest) @ _constant(rises[:, None])
        output = (output + _constant(quantile_map.outputs[0])).float().clamp(-1e6, 1e6)
        transformed[name] = output.masked_fill(values.isnan(), np.nan)
    return lambda names: torch.cat(
        [transformed[name] if name in transformed else columns([name]) for name in names], dim=1
    )


def _tree_sums(table: TreeTable, x: Tensor) -> Tensor:
    sizes, is_leaf = np.diff(table.starts), table.left < 0
    tree = np.repeat(np.arange(len(sizes)), sizes)
    node = np.arange(len(tree)) - table.starts[tree]
    attributes = {
        "nodes_treeids_i": tree,
        "nodes_nodeids_i": node,
        "nodes_featureids_i": table.feature,
        "nodes_values_f": table.value,
        "nodes_modes_s": np.where(is_leaf, "LEAF", "BRANCH_LT"),
        "nodes_truenodeids_i": table.left.clip(min=0),
        "nodes_falsenodeids_i": table.right.clip(min=0),
        "nodes_missing_value_tracks_true_i": table.gap_goes_left.astype(int),
        "target_treeids_i": tree[is_leaf],
        "target_nodeids_i": node[is_leaf],
        "target_ids_i": table.output[tree[is_leaf]],
        "target_weights_f": table.value[is_leaf],
        "base_values_f": table.base,
    }

    class Ensemble(torch.autograd.Function):
        @staticmethod
        def forward(_context: Any, x: Tensor) -> Tensor:
            return x.new_zeros(x.shape[0], len(table.base))  # The tracer needs only the shape.

        @staticmethod
        def symbolic(graph: Any, x: Any) -> Any:
            lists = {name: values.tolist() for name, values in attributes.items()}
            kind, count = "ai.onnx.ml::TreeEnsembleRegressor", len(table.base)
            sums = graph.op(kind, x, n_targets_i=count, **lists)
            return sums.setType(x.type().with_sizes([None, count]))

    return Ensemble.apply(x)


def traceable(scorer: Scorer) -> Callable[[Columns], Tensor]:
    """`scorer.log_odds`, always with two axes."""
    if isinstance(scorer, Blend):
        members = list(zip(map(traceable, scorer.members), scorer.weights, strict=True))
        return lambda columns: (
            sum(w * member(columns) for member, w in members) + _constant(scorer.offset).float()
        )
    if isinstance(scorer, ConditionalScorer):
        conditional = traceable(scorer.member)
        return lambda columns: conditional(_apply_quantile_map(scorer.quantile_map, columns))
    if isinstance(scorer, Offset):
        curve = encoding.Curves([(scorer.column, scorer.knots, scorer.heights)], [])
        return lambda columns: _curves(curve, columns) * _constant(scorer.direction).float()
    if isinstance(scorer, Trees):
        table = TreeTable.of(scorer.booster)

        def trees(columns: Columns) -> Tensor:
            total = _tree_sums(table, columns(scorer.inputs))
            return total.logit(eps=1e-4) if scorer.is_forest else total

        return trees
    if isinstance(scorer, Networks):
        networks = [frozen(member) for member in scorer.members]

        def mean_of_networks(columns: Columns) -> Tensor:
            x = torch.cat([_encoded(encoder, columns) for encoder in scorer.encoders], dim=1)
            return torch.stack([network(x) for network in networks], 1).mean(1, keepdim=True)

        return mean_of_networks
    if isinstance(scorer, V0Network):
        selector = frozen(scorer.module)
        return lambda columns: selector(columns(scorer.inputs))
    assert isinstance(scorer, GapNetwork)
    module = frozen(scorer.module)
    return lambda columns: module(
        _scaled(scorer.scaling, columns).clamp(-LARGEST_INPUT, LARGEST_INPUT)
    )
