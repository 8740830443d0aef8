"""XGBoost's trees as flat arrays, for predictors other than its own."""

import json
from dataclasses import dataclass

import numpy as np
import xgboost as xgb


@dataclass
class TreeTable:
    """A row for each node. A value goes left if it is below `value`, which in a leaf is the score.

    Children are numbered within their tree, after their parent, and are -1 in a leaf.
    """

    left: np.ndarray
    right: np.ndarray
    feature: np.ndarray
    value: np.ndarray
    gap_goes_left: np.ndarray
    cover: np.ndarray
    """The training weight that reached the node."""
    starts: np.ndarray
    """The first row of each tree, and then the number of rows."""
    output: np.ndarray
    """The class to whose score each tree adds."""
    base: np.ndarray

    @classmethod
    def of(cls, booster: xgb.Booster) -> TreeTable:
        model = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]
        trees, output = model["trees"], np.array(model["tree_info"])
        fields = "left_children right_children split_indices split_conditions default_left".split()
        left, right, feature, value, gap = (np.concatenate([t[f] for t in trees]) for f in fields)
        starts = np.cumsum([0, *(len(tree["left_children"]) for tree in trees)])
        value = value.astype(np.float32)
        # The stored base score is in the objective's own units; a prediction shows it as a margin.
        row = xgb.DMatrix(np.zeros((1, booster.num_features())))
        leaves = starts[:-1] + booster.predict(row, pred_leaf=True).ravel().astype(int)
        base = booster.predict(row, output_margin=True).ravel() - np.bincount(output, value[leaves])
        cover = np.concatenate([tree["sum_hessian"] for tree in trees])
        return cls(left, right, feature, value, gap.astype(bool), cover, starts, output, base)
