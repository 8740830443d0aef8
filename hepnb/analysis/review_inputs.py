"""The review's steps on the rows and columns that a model was given."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from hepnb import plots
from hepnb.analysis.findings import FigureEvidence, Findings, TableEvidence
from hepnb.analysis.subject import ReviewSubject
from hepnb.data.splits import compute_near_copy_fraction, identical_rows
from hepnb.evaluate import checks
from hepnb.evaluate.intervals import effective_size
from hepnb.methods import leaks, probes
from hepnb.methods.training import Training
from hepnb.ties import rank_descending


def _create_training(subject: ReviewSubject) -> Training:
    seed = subject.parameters.seed
    return Training.of(subject.training_subsample, subject.features, seed, most_folds=1)


def review_label_leakage(subject: ReviewSubject) -> Findings:
    """Look for one feature, or a pair, that separates the classes almost perfectly."""
    training = _create_training(subject)
    table = training.table[subject.features]
    areas = checks.compute_single_feature_aucs(table, training.y, training.w)
    leading = areas.iloc[rank_descending(areas.to_numpy())[:8]]
    draw = partial(plots.tables.bars, leading, "AUC of the feature alone")
    figure = FigureEvidence("giveaways", draw, "A feature near 1 is usually truth or an index.")
    return Findings({"label giveaway": leaks.check_label_leakage(training)}, [figure])


def review_duplicates(subject: ReviewSubject) -> Findings:
    """Look for test rows that have a copy, or a near copy, among the training rows."""
    train = subject.labelled_train
    test = subject.labelled_test
    tables = [rows.table[subject.features] for rows in (train, test)]
    copy_group = identical_rows(pd.concat(tables), np.concatenate([train.y, test.y]))
    is_copy = np.isin(copy_group[len(train) :], copy_group[: len(train)])
    near_fraction = compute_near_copy_fraction(tables[1], tables[0], subject.parameters.seed)
    check = checks.check_duplicates(is_copy.mean(), near_fraction)
    counts = pd.Series({"new": np.sum(~is_copy), "also in training": is_copy.sum()})
    draw = partial(plots.tables.bars, counts, "test rows")
    figure = FigureEvidence("duplicates", draw, "Copies across the split.")
    return Findings({"duplicates": check}, [figure])


def review_weights(subject: ReviewSubject) -> Findings:
    """Compare each class's effective size with its row count."""
    rows = subject.train
    sizes: dict[str, float] = {}
    for index, name in enumerate(["rest", subject.candidate.target]):
        weight = rows.weight[rows.y == index]
        sizes |= {f"{name}: rows": len(weight), f"{name}: effective": effective_size(weight)}
    draw = partial(plots.tables.bars, pd.Series(sizes), "training rows")
    figure = FigureEvidence("weights", draw, "Rows, and the unweighted rows that they are worth.")
    return Findings({"weights": checks.check_weights(rows.y, rows.weight)}, [figure])


def review_importance(subject: ReviewSubject) -> Findings:
    """Rank the features by SHAP value, and check that the ranking does not depend on the seed."""
    by_seed, correlation = probes.shap_importance(_create_training(subject))
    by_seed = by_seed.iloc[rank_descending(by_seed.mean(axis=1).to_numpy())]

    def draw_importance() -> Figure:
        leading = by_seed.iloc[:12]
        fig = plots.tables.bars(leading.mean(axis=1), "mean |SHAP value| [log-odds]")
        fig.axes[0].plot(leading.to_numpy(), range(len(leading)), "k|")
        return fig

    caption = "What small BDTs on these inputs use. Ticks mark the seeds."
    evidence = (
        FigureEvidence("importance", draw_importance, caption),
        TableEvidence("importance", by_seed.add_prefix("seed "), "", shown_row_count=0),
    )
    check = checks.check_importance(correlation)
    return Findings({"importance": check}, evidence)


def review_placeholders(subject: ReviewSubject) -> Findings:
    """Look for a value that stands for "not measured" and was taken for a measurement."""
    table = subject.training_subsample.table[subject.features]
    return Findings({"placeholders": checks.check_placeholders(table)})
