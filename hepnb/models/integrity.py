"""Validate a model file before XGBoost reads it, because XGBoost can crash on a damaged one."""

import struct
from pathlib import Path
from typing import Any

import numpy as np

from hepnb.errors import InputError

NUMBER_FORMATS = {"i": ">b", "U": ">B", "I": ">h", "l": ">i", "L": ">q", "d": ">f", "D": ">d"}
MAX_DEPTH = 16
NO_INDEX = 2**31 - 1
"""The parent of a root node, and the feature of a node that pruning deleted."""
NODE_ARRAY_TYPES = {
    "base_weights": ">f4",
    "default_left": "u1",
    "left_children": ">i4",
    "loss_changes": ">f4",
    "parents": ">i4",
    "right_children": ">i4",
    "split_conditions": ">f4",
    "split_indices": ">i4",
    "split_type": "u1",
    "sum_hessian": ">f4",
}
CATEGORY_ARRAYS = ("categories", "categories_nodes", "categories_segments", "categories_sizes")


def _require(condition: Any, reason: str) -> None:
    if not condition:
        raise ValueError(reason)


class _UbjsonReader:
    """Decodes the part of Universal Binary JSON that XGBoost writes, with every length checked."""

    def __init__(self, content: bytes) -> None:
        self.content = content
        self.offset = 0

    def _read_bytes(self, count: int) -> bytes:
        start = self.offset
        self.offset += count
        _require(start <= self.offset <= len(self.content), "it is truncated, or a length is wrong")
        return self.content[start : self.offset]

    def _skip_marker(self, marker: bytes) -> bool:
        is_present = self.content.startswith(marker, self.offset)
        self.offset += is_present
        return is_present

    def _read_length(self) -> int:
        marker, length = struct.unpack(">cq", self._read_bytes(9))
        _require(marker == b"L" and length >= 0, "a length is invalid")
        return length

    def _read_string(self) -> str:
        return self._read_bytes(self._read_length()).decode()

    def _read_array(self, depth: int) -> Any:
        element_marker = self._read_bytes(1).decode("latin-1") if self._skip_marker(b"$") else None
        _require(self._skip_marker(b"#"), "an array has no length")
        length = self._read_length()
        if element_marker is None:
            return [self.read_value(depth + 1) for _ in range(length)]
        _require(element_marker in NUMBER_FORMATS, "an array has an unknown type")
        data_type = np.dtype(NUMBER_FORMATS[element_marker])
        return np.frombuffer(self._read_bytes(length * data_type.itemsize), data_type)

    def read_value(self, depth: int = 0) -> Any:
        _require(depth < MAX_DEPTH, "it is nested too deeply")
        marker = self._read_bytes(1).decode("latin-1")
        if marker == "S":
            return self._read_string()
        if marker == "[":
            return self._read_array(depth)
        if marker == "{":
            members = {}
            while not self._skip_marker(b"}"):
                key = self._read_string()
                members[key] = self.read_value(depth + 1)
            return members
        _require(marker in NUMBER_FORMATS, f"byte {self.offset - 1} is not a UBJSON type")
        number_format = NUMBER_FORMATS[marker]
        return struct.unpack(number_format, self._read_bytes(struct.calcsize(number_format)))[0]


def _parse_count(text: str) -> int:
    _require(text.isascii() and text.isdigit(), f"{text!r} is not a count")
    return int(text)


def _validate_tree_header(tree: dict[str, Any], index: int, feature_count: int) -> int:
    """Return the node count of a tree whose arrays all have that length."""
    parameters = tree["tree_param"]
    node_count = _parse_count(parameters["num_nodes"])
    _require(tree["id"] == index and isinstance(tree["id"], int), f"tree {index} has a wrong id")
    _require(
        node_count > _parse_count(parameters["num_deleted"])
        and _parse_count(parameters["num_feature"]) == feature_count
        and parameters["size_leaf_vector"] == "1",
        f"tree {index} has invalid parameters",
    )
    for name, data_type in NODE_ARRAY_TYPES.items():
        is_valid = tree[name].dtype == data_type and len(tree[name]) == node_count
        _require(is_valid, f"{name} of tree {index} does not describe {node_count} nodes")
    _require(not any(tree[name].size for name in CATEGORY_ARRAYS), "it has categorical splits")
    return node_count


def _validate_trees(trees: list[dict[str, Any]], feature_count: int) -> None:
    node_counts = [_validate_tree_header(tree, i, feature_count) for i, tree in enumerate(trees)]
    nodes = {name: np.concatenate([tree[name] for tree in trees]) for name in NODE_ARRAY_TYPES}
    for name in ("base_weights", "loss_changes", "split_conditions", "sum_hessian"):
        _require(np.isfinite(nodes[name]).all(), f"{name} has a value that is not finite")
    _require(not nodes["split_type"].any(), "it has categorical splits")
    _require((nodes["default_left"] <= 1).all(), "default_left has an invalid value")

    root_rows = np.cumsum([0, *node_counts[:-1]])
    tree_offsets = np.repeat(root_rows, node_counts)
    tree_sizes = np.repeat(node_counts, node_counts)
    node_ids = np.arange(len(tree_offsets)) - tree_offsets
    features = nodes["split_indices"]
    is_deleted = (features == NO_INDEX) & (nodes["default_left"] == 1) & (node_ids > 0)
    deleted_counts = [int(tree["tree_param"]["num_deleted"]) for tree in trees]
    _require(
        np.array_equal(np.add.reduceat(is_deleted.astype(int), root_rows), deleted_counts),
        "num_deleted is wrong",
    )
    is_known_feature = (features >= 0) & (features < feature_count)
    _require((is_known_feature | is_deleted).all(), "a feature index is out of range")
    parents = nodes["parents"]
    is_valid_parent = np.where(
        node_ids == 0, parents == NO_INDEX, (parents >= 0) & (parents < node_ids)
    )
    _require(is_valid_parent.all(), "a parent index is out of range")

    left, right = nodes["left_children"], nodes["right_children"]
    is_split = left != -1
    # XGBoost's predictor takes the right child to be the node after the left one.
    _require((right == np.where(is_split, left + 1, -1)).all(), "a child index is wrong")
    is_in_range = (left > node_ids) & (left < tree_sizes - 1) & ~is_deleted
    _require(is_in_range[is_split].all(), "a child index is out of range")
    child_rows = np.concatenate([(side + tree_offsets)[is_split] for side in (left, right)])
    _require(
        np.array_equal(np.sort(child_rows), np.flatnonzero((node_ids > 0) & ~is_deleted))
        and np.array_equal(parents[child_rows], np.tile(node_ids[is_split], 2)),
        "the child and parent indices do not form trees",
    )


def _validate_learner(learner: dict[str, Any]) -> None:
    parameters = learner["learner_model_param"]
    feature_count = _parse_count(parameters["num_feature"])
    class_count = _parse_count(parameters["num_class"])
    output_count = max(class_count, _parse_count(parameters["num_target"]))
    _require(feature_count and output_count, "it has no features or no outputs")
    base_scores = [float(text) for text in parameters["base_score"].strip("[]").split(",")]
    _require(len(base_scores) in (1, output_count), "base_score has a wrong length")
    _require(np.isfinite(base_scores).all(), "base_score is not finite")
    objective = learner["objective"]
    if objective["name"].startswith("multi:"):
        objective_classes = _parse_count(objective["softmax_multiclass_param"]["num_class"])
        _require(objective_classes == class_count, "its class counts differ")
    for name in ("feature_names", "feature_types"):
        _require(len(learner[name]) in (0, feature_count), f"{name} has a wrong length")

    _require(learner["gradient_booster"]["name"] == "gbtree", "it is not a tree model")
    model = learner["gradient_booster"]["model"]
    _require(not any(map(len, model.get("cats", {}).values())), "it has categorical features")
    trees = model["trees"]
    tree_count = _parse_count(model["gbtree_model_param"]["num_trees"])
    _require(len(trees) == tree_count, "num_trees is wrong")
    parallel_count = _parse_count(model["gbtree_model_param"]["num_parallel_tree"])
    trees_per_round = parallel_count * output_count
    _require(trees_per_round and tree_count % trees_per_round == 0, "num_parallel_tree is wrong")
    _require(
        list(model["iteration_indptr"]) == list(range(0, tree_count + 1, trees_per_round)),
        "iteration_indptr is wrong",
    )
    expected_outputs = [index // parallel_count % output_count for index in range(tree_count)]
    _require(list(model["tree_info"]) == expected_outputs, "tree_info is wrong")
    if trees:
        _validate_trees(trees, feature_count)


def validate_booster_file(content: bytes, path: Path) -> None:
    """Check that an XGBoost UBJSON file is complete and describes valid trees.

    A changed threshold or leaf value that is still finite cannot be detected without a checksum.

    Parameters
    ----------
    content : bytes
        The file's content.
    path : Path
        The file, for error messages.

    Raises
    ------
    InputError
        If the file is empty, truncated or structurally damaged.
    """
    try:
        _require(content, "it is empty")
        reader = _UbjsonReader(content)
        document = reader.read_value()
        _require(reader.offset == len(content), "it has bytes after its end")
        _require(len(document["version"]) == 3, "its version is invalid")
        _validate_learner(document["learner"])
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        reason = str(error) if type(error) is ValueError else f"a field is invalid ({error!r})"
        raise InputError(
            f"The model file {path} is damaged: {reason}. Restore it, or train the model again."
        ) from None
