"""The paper's staged GridSearchCV against the halving search: time and test AUC, in one run."""

from functools import partial

from sklearn.metrics import roc_auc_score
from timing import report, timed
from xgboost import XGBClassifier

import hepnb
from hepnb.data.loader import Loader
from hepnb.data.parameters import Parameters
from hepnb.methods import boosting
from hepnb.methods.training import Training


def grid(training, test):
    model = XGBClassifier(reg_alpha=1)
    tuned, _ = boosting.staged_grid_search(model, boosting.PAPER_STAGES, training)
    model.set_params(**tuned).fit(training.x, training.y, sample_weight=training.w)
    return model.predict(test.matrix(training.features), output_margin=True)


def halving(training, test):
    settings, _ = boosting.halving_search(training)
    return boosting.fit_boosted(training, settings).model.log_odds(test.table)


inputs = {
    "MAGIC": {
        "data": "$HEPNB_DATA/magic04/magic04.data",
        "label": "column_10",
        "signal": "g",
        "test": "index % 3 == 2",
    },
    "DEAP": {"data": hepnb.simulate("deap", 80_000, seed=1).iloc[:, :33], "label": "label"},
}
for name, values in inputs.items():
    loader = Loader(Parameters.checked(values | {"output": "unused"}))
    train, test = loader.train_and_test()
    training = Training.of(train, loader.features, seed=0)
    (a, theirs), (b, ours) = (timed(partial(s, training, test)) for s in (grid, halving))
    areas = " and ".join(f"{roc_auc_score(test.y, score):.4f}" for score in (a, b))
    report(f"search on {name}", theirs, ours, f"AUC {areas}")
