"""The RICH chapter's AdaBoost, RFECV and forest against scikit-learn's, on 23,000 × 130."""

import numpy as np
from scipy.stats import spearmanr
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.feature_selection import RFECV
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold
from timing import report, timed

import hepnb
from hepnb.methods import selectors

rng = np.random.default_rng(0)
x = rng.normal(size=(43_000, 130))
y = (
    np.sin(2 * x[:, :8]).sum(1) + x[:, 8:30] @ rng.normal(0, 0.4, 22) > rng.normal(size=len(x))
) * 1
(x, x_test), (y, y_test) = np.split(x, [23_000]), np.split(y, [23_000])
ones = np.ones(len(y))

hepnb.StumpBoostClassifier().fit(x[:100], y[:100])
(a, theirs), (b, ours) = (
    timed(lambda model=model: model.fit(x, y))
    for model in (AdaBoostClassifier(n_estimators=100), hepnb.StumpBoostClassifier())
)
report("AdaBoost", theirs, ours, f"accuracy {a.score(x_test, y_test)}, {b.score(x_test, y_test)}")

folds = list(KFold(10).split(x))
a, theirs = timed(lambda: RFECV(LinearRegression(), cv=folds, n_jobs=-1).fit(x, y))
b, ours = timed(lambda: selectors.linear_rfecv(x, y, ones, folds))
report("RFECV", theirs, ours, f"same features: {np.array_equal(a.get_support(True), b)}")

a, theirs = timed(lambda: RandomForestClassifier(n_jobs=-1).fit(x, y).feature_importances_)
b, ours = timed(lambda: selectors.forest_importance(x, y, ones))
report(
    "forest", theirs, ours, f"rank correlation of real features {spearmanr(a[:30], b[:30])[0]:.3f}"
)
