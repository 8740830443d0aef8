"""Run an exported model on an Arrow table, with ONNX Runtime reading the table's own memory."""

import json
import os
from pathlib import Path

import numpy as np
import onnxruntime as ort
import pyarrow as pa

from hepnb.io.column_names import match_columns

PROBABILITIES, PASSES = "class_probabilities", "passes_cut"
BATCH = 4096


def session(model: bytes | str | os.PathLike, threads: int = 0) -> ort.InferenceSession:
    """`threads` of zero means one for each core."""
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads or pa.cpu_count()
    options.log_severity_level = 3
    content = model if isinstance(model, bytes) else Path(model).read_bytes()
    return ort.InferenceSession(content, options, providers=["CPUExecutionProvider"])


class ArrowModel:
    """Knows no column: it binds those that the JSON list inside the model names.

    A float32 column without nulls is not copied. Any other is converted, a batch at a time.
    """

    def __init__(self, model: bytes | str | os.PathLike, threads: int = 0) -> None:
        self.session = session(model, threads)
        facts = self.session.get_modelmeta().custom_metadata_map
        self.features, self.classes = (json.loads(facts[key]) for key in ("features", "classes"))

    def predict_matrix(self, x: np.ndarray) -> np.ndarray:
        """For rows that are in one matrix already, with the columns in the order of `features`."""
        batches = np.array_split(x.astype(np.float32, copy=False), len(x) // BATCH + 1)
        feeds = (dict(zip(self.features, batch.T, strict=True)) for batch in batches)
        return np.concatenate([self.session.run([PROBABILITIES], feed)[0] for feed in feeds])

    def predict_proba(self, table: pa.Table, batch: int = BATCH) -> np.ndarray:
        spelling = match_columns(self.features, table.column_names, "the table to score")
        result = np.empty((len(table), len(self.classes)), np.float32)
        binding, start = self.session.io_binding(), 0
        for rows in filter(len, table.select(list(spelling.values())).to_batches(batch)):
            columns = [column.cast(pa.float32(), safe=False) for column in rows.columns]
            columns = [c.fill_null(np.nan) if c.null_count else c for c in columns]
            for name, column in zip(self.features, columns, strict=True):
                address = column.buffers()[1].address + 4 * column.offset
                binding.bind_input(name, "cpu", 0, np.float32, [len(rows)], address)
            target = result[start : start + len(rows)]
            binding.bind_output(
                PROBABILITIES, "cpu", 0, np.float32, target.shape, target.ctypes.data
            )
            self.session.run_with_iobinding(binding)
            start += len(rows)
        return result
