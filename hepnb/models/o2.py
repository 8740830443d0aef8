"""Write an attention network as the files that ALICE's O2 loads, and read them as it does."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import softmax

from hepnb.data import o2
from hepnb.data.columns import model_inputs
from hepnb.errors import unknown_name
from hepnb.models import export, tracing
from hepnb.models.attention import GapNetwork
from hepnb.models.encoding import Standardised
from hepnb.models.runtime import session

TOLERANCE = 1e-5


def is_pdg_code(name: str) -> bool:
    return bool(re.fullmatch(r"-?[1-9]\d{1,9}", name))


def file_name(code: int | str) -> str:
    return f"attention_model_{str(code).replace('-', '0')}.onnx"


def _one_species(network: GapNetwork, place: int) -> bytes:
    log_odds = tracing.traceable(network)
    graph = tracing.graph_of(
        lambda x: log_odds(lambda _names: x).softmax(1)[:, place : place + 1], len(network.inputs)
    )
    return graph.SerializeToString()


def o2_files(
    network: GapNetwork, classes: list[str], thresholds: Mapping[str, float], table: pd.DataFrame
) -> dict[str, bytes]:
    """A model for each species in `thresholds`, checked against PyTorch on rows of `table`."""
    names, scaling = network.inputs, network.scaling
    outside = np.isin(names, o2.SCALED)
    # O2 scales only some columns. The graph does the rest.
    mean, spread = np.where(outside, 0, scaling.mean), np.where(outside, 1, scaling.spread)
    inner = replace(network, scaling=Standardised(names, mean.tolist(), spread.tolist()))
    rows = [
        row for row in zip(names, scaling.mean, scaling.spread, strict=True) if row[0] in o2.SCALED
    ]
    texts = {
        "columns_for_training.json": json.dumps({"columns_for_training": names}),
        "scaling_params.json": json.dumps({"columns": ["column", "mean", "std"], "data": rows}),
        "thresholds.json": json.dumps(thresholds),
    }
    files = {name: text.encode() for name, text in texts.items()}
    files |= {file_name(code): _one_species(inner, classes.index(code)) for code in thresholds}
    inputs = o2.blank_absent_detectors(export.examples(table[names]))
    native = pd.DataFrame(softmax(network.log_odds(inputs), axis=1), columns=classes)[[*thresholds]]
    exported = O2Models(files).certainties(inputs)
    export.require_equal(exported.to_numpy(), native.to_numpy(), TOLERANCE)
    vectors = inputs.astype(float).join(native.add_prefix("certainty_"))
    return files | {"test_vectors.csv": vectors.to_csv(index=False, na_rep="nan").encode()}


class O2Models:
    """All species' models behind one interface, each with its own least certainty.

    `source` is the `o2` folder of a run, or its files by name. `thresholds` replace its own.
    """

    def __init__(
        self,
        source: str | os.PathLike | Mapping[str, bytes],
        thresholds: Mapping[int | str, float] | None = None,
    ) -> None:
        def read(name: str) -> bytes:
            return source[name] if isinstance(source, Mapping) else Path(source, name).read_bytes()

        self.columns = json.loads(read("columns_for_training.json"))["columns_for_training"]
        listed = {row[0]: row[1:] for row in json.loads(read("scaling_params.json"))["data"]}
        mean, spread = zip(*(listed.get(name, (0, 1)) for name in self.columns), strict=True)
        self.scaling = Standardised(self.columns, list(mean), list(spread))
        self.thresholds: dict[str, float] = json.loads(read("thresholds.json"))
        for code, threshold in (thresholds or {}).items():
            if str(code) not in self.thresholds:
                raise unknown_name("species", code, self.thresholds)
            self.thresholds[str(code)] = threshold
        self.sessions = {code: session(read(file_name(code))) for code in self.thresholds}

    def certainties(self, tracks: pd.DataFrame) -> pd.DataFrame:
        """A column for each PDG code."""
        inputs = model_inputs(tracks, self.columns, [o2.RULES], "the tracks")
        x = self.scaling.with_gaps(inputs).astype(np.float32)
        batches = np.array_split(x, len(x) // 4096 + 1)
        columns = {
            code: np.concatenate([model.run(None, {"input": batch})[0][:, 0] for batch in batches])
            for code, model in self.sessions.items()
        }
        return pd.DataFrame(columns, tracks.index)

    def accepted(self, tracks: pd.DataFrame) -> pd.DataFrame:
        return self.certainties(tracks) >= pd.Series(self.thresholds)
