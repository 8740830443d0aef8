"""Train a small BDT on a toy table and review it, as a chapter does."""

import numpy as np
import pandas as pd

from hepnb.analysis.candidate import Candidate
from hepnb.analysis.review import create_review
from hepnb.data.chapters import BayesParameters, NeckAlphaParameters
from hepnb.evaluate.intervals import Estimate
from hepnb.methods import boosting
from hepnb.methods.training import Training
from hepnb.models.scorers import compute_margin
from hepnb.models.store import Model
from hepnb.report.run import Run


def generate_events(count=12_000, seed=0, shift=1.5):
    """Return two unit Gaussians that are `shift` apart in `a`. No other column separates them."""
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=count)
    table = pd.DataFrame({"a": rng.normal(shift * y), "b": rng.normal(size=count), "y": y})
    event = np.arange(count) + 10**6 * seed
    return table.assign(mass=rng.uniform(1, 2, count), w=1.0, event=event)


def train_and_review(output_directory, table, fit=None, target="signal", mass=None, **parameters):
    """Return the run and its review. `fit` maps a `Training` to a `Fitted`."""
    is_binary = target == "signal"
    namespace = {"data": table, "label": "y", "output": output_directory} | parameters
    run = Run(NeckAlphaParameters if is_binary else BayesParameters, namespace, simulation=None)
    train_rows, test_rows = run.load()
    features = run.loader.features

    def fit_default(training):
        if is_binary:
            return boosting.fit_boosted(training, {"max_depth": 4, "min_child_weight": 20})
        return boosting.fit_multiclass(training)

    def refit(rows):
        return fit_default(Training.of(rows, features, 0, most_folds=1)).model

    training = Training.of(train_rows, features, 0, most_folds=3)
    fitted = (fit or fit_default)(training)
    model = Model("BDT", fitted.model, run.parameters.missing, {}, run.loader.classes)
    held_out = compute_margin(fitted.held_out, model.classes.index(target))
    candidate = Candidate(model, train_rows[training.validated], held_out, target)
    review = create_review(
        run.loader, candidate, training, test_rows, refit, default_merit="rejection", mass=mass
    )
    return run, review


def save_results(run, review, scored_model=None):
    test_rows = review.subject.labelled_test
    scores = (scored_model or review.model).predict_proba(test_rows.table).to_numpy()
    run.save(
        review,
        test=test_rows,
        scores={review.model.method: scores},
        methods={},
        paper="BDT",
        gain=Estimate(1, 1, 1),
        meaning="<b>none</b>",
    )


def get_check(review, name):
    return review.get_findings(name).checks[name]
