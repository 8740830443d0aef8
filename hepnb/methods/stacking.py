"""Combine trained models by logistic regression on their held-out log-odds."""

import numpy as np
from sklearn.linear_model import LogisticRegression

from hepnb.data.splits import shuffled_positions
from hepnb.methods.training import Fitted, Training
from hepnb.models.scorers import Blend


def stack(members: list[Fitted], training: Training) -> Fitted:
    """The stack's own held-out scores are cross-validated, so it competes on equal terms."""
    rows = training.validated
    x = np.column_stack([member.held_out for member in members])
    y, w = training.y[rows], training.w[rows]

    def combiner(used: np.ndarray) -> LogisticRegression:
        return LogisticRegression(max_iter=1000).fit(x[used], y[used], sample_weight=w[used])

    final = combiner(np.ones(len(y), bool))
    held_out = final.decision_function(x)
    fifth = (5 * shuffled_positions(y, training.sample.group[rows], training.seed, "stack")).astype(
        int
    )
    for left_out in (fifth == k for k in np.unique(fifth)):
        if len(np.unique(y[~left_out])) == 2:
            held_out[left_out] = combiner(~left_out).decision_function(x[left_out])
    models = [member.model for member in members]
    return Fitted(Blend(models, final.coef_[0].tolist(), float(final.intercept_[0])), held_out)
