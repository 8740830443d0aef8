"""The input checks that the package's scikit-learn classifiers share."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import check_array
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from hepnb.errors import InputError


def _named(estimator: Any, x: np.ndarray) -> pd.DataFrame:
    names = getattr(estimator, "feature_names_in_", [f"x{i}" for i in range(x.shape[1])])
    return pd.DataFrame(x, columns=list(names), copy=False)


def fit_inputs(
    estimator: Any, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None
) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """Set `classes_`; return the table, class numbers and weights, none of them negative."""
    x, y = validate_data(estimator, X, y, dtype=np.float64, ensure_all_finite="allow-nan")
    check_classification_targets(y)
    weight = np.ones(len(x))
    if sample_weight is not None:
        weight = check_array(
            sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight"
        )
    if weight.shape != (len(x),):
        raise InputError(f"`sample_weight` has the shape {weight.shape}, for {len(x)} rows.")
    if not weight.any():
        raise InputError("Every sample weight is zero.")
    estimator.classes_ = np.unique(np.asarray(y)[weight != 0])
    if len(estimator.classes_) < 2:
        raise InputError("The rows hold only one class; a classifier needs two.")
    codes = np.searchsorted(estimator.classes_, y).clip(max=len(estimator.classes_) - 1)
    if (weight < 0).any():
        from hepnb.methods.training import natural_weights  # It loads XGBoost.

        totals = np.bincount(codes, weight)
        if (totals <= 0).any():
            raise InputError("The weights of each class must add up to more than zero.")
        weight = natural_weights(x, codes, weight)
    return _named(estimator, x), codes, weight.astype(float)


def predict_inputs(estimator: Any, X: ArrayLike, dtype: Any = np.float64) -> pd.DataFrame:
    check_is_fitted(estimator)
    x = validate_data(estimator, X, dtype=dtype, ensure_all_finite="allow-nan", reset=False)
    return _named(estimator, x)
