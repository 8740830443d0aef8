"""Find the inputs from which a model could rebuild the label, or the variable that defines it."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd
from sklearn.metrics import r2_score
from xgboost import XGBClassifier, XGBRegressor

from hepnb.evaluate.roc import Curve
from hepnb.evaluate.verdicts import Check
from hepnb.methods.training import Training
from hepnb.ties import rank_descending

MOST_ROWS = 10_000
SUSPECTS = 6
MOST_EXPLAINED = 0.4


def _explained(table: pd.DataFrame, target: np.ndarray) -> tuple[float, pd.Series]:
    """R² on the second half of the rows, of trees fitted to the first; and the features' use."""
    x, half = table.to_numpy(np.float32), len(table) // 2
    model = XGBRegressor(n_estimators=60, max_depth=7, importance_type="total_gain")
    model.fit(x[:half], target[:half])
    use = pd.Series(model.feature_importances_, table.columns)
    return max(float(r2_score(target[half:], model.predict(x[half:]))), 0.0), use


def rebuilding_inputs(
    table: pd.DataFrame,
    hidden: pd.Series,
    max_explained: float = MOST_EXPLAINED,
    fixed: Sequence[str] = (),
) -> pd.DataFrame:
    """Drop features until the rest explain little of `hidden`.

    Each step drops the feature that is hardest to replace, with any that are functions of it.

    Parameters
    ----------
    table : pandas.DataFrame
        Rows of one class: across classes, every good feature says something about `hidden`.
    hidden : pandas.Series
    max_explained : float
        The R² at which to stop.
    fixed : sequence of str
        Columns of `table` that the model sees in any case, and that are never dropped.

    Returns
    -------
    pandas.DataFrame
        A row for each step, with the list ``dropped`` and the ``R²`` after it.
    """
    step = len(table) // MOST_ROWS + 1
    table, target = table.iloc[::step], hidden.iloc[::step].rank(pct=True).fillna(0.5).to_numpy()
    explained, use = _explained(table, target)
    steps: list[tuple[list[str], float]] = [([], explained)]
    while explained > max_explained:
        ranks, options = table.rank(pct=True).fillna(0), []
        ranks = ranks.loc[:, (ranks.nunique() > 1) & ~ranks.columns.isin(fixed)]
        for name in use.drop(list(fixed)).nlargest(SUSPECTS).index.intersection(ranks.columns):
            alike = list(ranks.columns[ranks.corrwith(ranks[name]).abs() > 0.9999])
            if len(alike) < table.shape[1]:
                options.append((*_explained(table.drop(columns=alike), target), alike))
        if not options:
            break
        explained, use, dropped = min(options, key=lambda option: round(option[0], 6))
        table = table.drop(columns=dropped)
        steps.append((dropped, explained))
    return pd.DataFrame(steps, columns=["dropped", "R²"])


def check_label_leakage(training: Training) -> Check:
    """Warns if one feature or two separate the classes almost perfectly."""
    part = training.at_most(MOST_ROWS)
    fit, valid = part.folds[0]

    def trained(columns: list[int]) -> tuple[float, np.ndarray]:
        model = XGBClassifier(n_estimators=40, importance_type="total_gain")
        model.fit(part.x[:, columns][fit], part.y[fit], sample_weight=part.w[fit])
        score = model.predict(part.x[:, columns][valid], output_margin=True)
        return float(
            Curve.of(part.y[valid], score, part.w[valid]).auc()
        ), model.feature_importances_

    suspects = rank_descending(trained(list(range(len(part.features))))[1])[:SUSPECTS]
    areas = {s: trained(list(s))[0] for k in (1, 2) for s in combinations(suspects, k)}
    giveaways = [subset for subset, auc in areas.items() if auc > 0.995]
    worst = giveaways[0] if giveaways else max(areas, key=areas.__getitem__)
    names = " with ".join(part.features[i] for i in worst)
    return Check.from_condition(
        not giveaways, areas[worst], f"best AUC of one feature or two ({names})"
    )
