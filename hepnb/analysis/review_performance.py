"""The review's steps on what a model and its cut achieve on the test rows."""

from functools import partial

import numpy as np
import pandas as pd

from hepnb import plots
from hepnb.analysis.findings import FigureEvidence, Findings, TableEvidence
from hepnb.analysis.subject import ReviewSubject
from hepnb.evaluate import checks, working_points
from hepnb.evaluate.comparison import Comparison
from hepnb.evaluate.intervals import complement

MERIT_LABELS = {"punzi": "Punzi's ε / (3/2 + √B)"}


def review_working_point(subject: ReviewSubject) -> Findings:
    """Give the cut's efficiencies and yields, and check that enough background measures them."""
    point = subject.working_point
    signal_yield, background_yield = subject.rule.yields
    yields = {
        "signal": point["acceptance"].times(signal_yield),
        "background": complement(point["rejection"]).times(background_yield),
    }
    table = pd.DataFrame({"the saved cut": point | yields}).T
    draw = partial(
        plots.review.merit,
        subject.rule.compute_merit_curve(subject.candidate),
        subject.candidate.threshold,
        MERIT_LABELS.get(subject.rule.merit or "", "S / √(S + B)"),
    )
    mask = subject.passed & (subject.test.y == 0)
    check = checks.check_passing_background(subject.test.weight[mask], subject.test.group[mask])
    evidence = (
        TableEvidence("working_point", table, "On the test rows, with the expected yields."),
        FigureEvidence("merit", draw, "The figure of merit on validation rows, and the saved cut."),
    )
    return Findings({"working point": check}, evidence)


def review_overtraining(subject: ReviewSubject) -> Findings:
    """Compare the scores of training and test rows."""
    samples = [subject.training_subsample, subject.test]
    scores = [subject.predict(samples[0].table)[0], subject.test_score]
    histograms = {
        f"{name}, {side}": (score[rows.y == index], rows.weight[rows.y == index])
        for side, rows, score in zip(["train", "test"], samples, scores, strict=True)
        for index, name in enumerate(["rest", subject.candidate.target])
    }
    draw = partial(plots.review.shapes, {"score (log-odds)": histograms}, 40, log=True)
    figure = FigureEvidence("overtraining", draw, "Scores of training and test rows.")
    return Findings({"overtraining": checks.check_overtraining(scores, samples)}, [figure])


def review_cuts(subject: ReviewSubject) -> Findings:
    """Compare the model with the user's `cuts`, at their acceptance."""
    name = "better than the cuts"
    test = subject.test
    if not subject.parameters.cuts:
        return Findings.from_reason(name, "no `cuts` were given")
    passed = np.all([test.get_mask(cut) for cut in subject.parameters.cuts.values()], axis=0)
    if test.weight[passed & (test.y == 1)].sum() <= 0:
        return Findings.from_reason(name, "no signal passes the `cuts`")
    comparison = Comparison(test.y, test.weight, test.group, subject.parameters.seed)
    comparison.add("model", subject.test_score)
    comparison.add_cuts("cuts", passed)
    gain = comparison.gain_over_cuts("model", "cuts")
    draw = partial(plots.classifiers.roc, comparison, ["model", "cuts"])
    figure = FigureEvidence("against_cuts", draw, f"At the cuts' acceptance the gain is {gain}.")
    return Findings({name: checks.check_gain_over_cuts(gain)}, [figure])


def review_binned_efficiency(subject: ReviewSubject) -> Findings:
    """Give efficiency and purity in bins of the column `binning`."""
    name = "even efficiency"
    test = subject.test
    column = subject.parameters.binning
    if not column:
        return Findings.from_reason(name, "no `binning` column was given")
    scale = np.divide(subject.rule.yields[::-1], np.bincount(test.y, test.weight))
    values = test.values(column, subject.parameters.missing)
    weight = test.weight * scale[test.y]
    binned = working_points.along(values, subject.passed, test.y, weight, test.group)
    if not all(binned.values()):
        return Findings.from_reason(name, f"no row with a value of {column} passes")
    mean = subject.working_point["acceptance"].value
    check = checks.check_even_efficiency(list(binned["efficiency"].values()), mean, column)
    table = pd.DataFrame(binned).rename(index="{:.4g}".format)
    caption = "The saved cut's efficiency, and its purity at the expected yields."
    evidence = (
        TableEvidence("bins", table, f"By median {column}."),
        FigureEvidence("bins", partial(plots.tables.trends, binned, column, "fraction"), caption),
    )
    return Findings({name: check}, evidence)
