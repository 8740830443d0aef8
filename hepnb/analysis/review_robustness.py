"""The review's steps on a frozen model elsewhere: along a mass, on data, in production."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit

from hepnb import plots
from hepnb.analysis.findings import FigureEvidence, Findings, TableEvidence
from hepnb.analysis.subject import ReviewSubject
from hepnb.data.sample import Sample
from hepnb.errors import ExportError
from hepnb.evaluate import checks
from hepnb.evaluate.comparison import working_point
from hepnb.evaluate.intervals import efficiency
from hepnb.evaluate.sculpting import check_sculpting
from hepnb.evaluate.two_sample import compute_ks_test
from hepnb.evaluate.verdicts import Check
from hepnb.methods import probes
from hepnb.models.scorers import compute_margin

FOLD_COUNT = 3
MAX_COMPARED_ROWS = 20_000
MAX_CHANGED_DECISIONS = 0.001


def review_sculpting(subject: ReviewSubject) -> Findings:
    """Test the background's shape in the mass after the cut."""
    spectrum = subject.spectrum
    if spectrum is None:
        return Findings.from_reason("sculpting", "no `sculpting` column was given")
    test = subject.labelled_test
    mask, mass = spectrum.select_background(test)
    rows = (mass, subject.passed[mask], test.weight[mask], test.group[mask])
    check = check_sculpting(*rows, spectrum.resonance, spectrum.column)
    draw = partial(plots.review.draw_sculpting, *rows, spectrum.resonance, spectrum.column)
    names = ", ".join(subject.model.classes[index] for index in spectrum.background_classes)
    caption = (
        f"The cut's efficiency along {spectrum.column} for the test rows of: {names}. The band is "
        f"two widths to each side of the signal's peak. {subject.candidate.remedy}"
    )
    table = pd.DataFrame({"after the cut": subject.working_point}).T
    evidence = (
        FigureEvidence("sculpting", draw, caption.strip()),
        TableEvidence("sculpting", table, "What the cut keeps."),
    )
    return Findings({"sculpting": check}, evidence if len(mass) else ())


def review_control_sample(subject: ReviewSubject) -> Findings:
    """Compare the score and each input between simulated signal and the `control` sample."""
    parameters = subject.parameters
    if parameters.control is None:
        return Findings.from_reason("control", "no `control` sample was given")
    control = subject.control
    if control is None:
        reason = "the `control` sample lacks the mass, which the decorrelated model needs"
        return Findings.from_reason("control", reason)
    control = control.iloc[:: len(control) // MAX_COMPARED_ROWS + 1]
    indices = np.flatnonzero(subject.test.y == 1)
    indices = indices[:: len(indices) // MAX_COMPARED_ROWS + 1]
    simulated = subject.test[indices]
    control_score, control_passed = subject.predict(control)
    x = simulated.matrix(subject.features)
    control_x = control[subject.features].to_numpy(np.float32)
    factors = probes.reweighting_factors(x, simulated.weight, control_x, parameters.seed)
    weights = {"simulation": simulated.weight, "reweighted": simulated.weight * factors}
    ones = np.ones(len(control))
    pairs = {"the score": (subject.test_score[indices], control_score)}
    pairs |= {name: (x[:, i], control_x[:, i]) for i, name in enumerate(subject.features)}
    # A missing value counts as the lowest, so that a different missing fraction shows too.
    filled = {name: [np.fmax(values, -1e38) for values in pair] for name, pair in pairs.items()}
    tests = {
        kind: {
            name: compute_ks_test(simulation, data, weight, ones, simulated.group)
            for name, (simulation, data) in filled.items()
        }
        for kind, weight in weights.items()
    }
    distances = pd.DataFrame(
        {kind: {name: test.distance for name, test in own.items()} for kind, own in tests.items()}
    ).sort_values("simulation", ascending=False, kind="stable")
    acceptances = {
        kind: efficiency(subject.passed[indices], weight, simulated.group)
        for kind, weight in weights.items()
    } | {"control": efficiency(control_passed)}
    histograms = {
        name: {"control": (pairs[name][1], ones)}
        | {kind: (pairs[name][0], weight) for kind, weight in weights.items()}
        for name in dict.fromkeys(["the score", *distances.index[:2]])
    }
    draw = partial(plots.review.shapes, histograms)
    acceptance_table = pd.DataFrame({"acceptance": acceptances}).T
    evidence = (
        FigureEvidence("control", draw, "The score, and the inputs that differ most."),
        TableEvidence("control", distances, "Kolmogorov-Smirnov distances from the control.", 6),
        TableEvidence("control_cut", acceptance_table, "The saved cut on each."),
    )
    verdicts = {
        "control": checks.check_control_sample(
            tests["simulation"], acceptances["control"], acceptances["simulation"]
        ),
        "reweighting": checks.check_reweighting(simulated.weight, weights["reweighted"]),
    }
    return Findings(verdicts, evidence)


def review_systematics(subject: ReviewSubject) -> Findings:
    """Apply the frozen model and cut to each variation."""
    test = subject.test
    points = {"nominal": subject.working_point}
    for name, data in subject.parameters.variations.items():
        rows = subject.merge_other_classes(subject.loader.variation(data))
        passed = subject.predict(rows.table)[1]
        points[name] = working_point(passed, rows.y, rows.weight, rows.group)
    for name in subject.loader.weight_variations:
        weight = test.table[name].to_numpy(float)
        points[name] = working_point(subject.passed, test.y, weight, test.group)
    if len(points) == 1:
        reason = "no `variations` or `weight_variations` were given"
        return Findings.from_reason("systematics", reason)
    table = pd.DataFrame(points).T
    draw = partial(plots.review.forest, table.to_dict())
    evidence = (
        TableEvidence("systematics", table, "The frozen model and cut on each variation."),
        FigureEvidence("systematics", draw, "The same, with intervals."),
    )
    return Findings({"systematics": checks.check_systematic_variations(table)}, evidence)


def review_folds(subject: ReviewSubject) -> Findings:
    """Score every row with a model that was trained on the other folds of `event`."""
    name = "out of fold"
    if not subject.parameters.event:
        return Findings.from_reason(name, "no `event` column was given")
    rows = Sample.joined(subject.labelled_train, subject.labelled_test)
    column = max(rows.columns(subject.parameters.event), key=lambda c: rows.table[c].nunique())
    # A group that spans several event numbers takes the fold of its first row.
    remainder = (rows.table[column] % FOLD_COUNT).astype(int)
    fold = remainder.groupby(rows.group).transform("first").to_numpy()
    two_classes = subject.merge_other_classes(rows)
    score = np.zeros(len(rows))
    areas = {}
    for number in np.unique(fold):
        mask = fold == number
        if np.bincount(rows.y[~mask], minlength=len(subject.model.classes)).min() < 10:
            reason = f"`{column}` modulo {FOLD_COUNT} leaves too few rows to train on"
            return Findings.from_reason(name, reason)
        log_odds = subject.refit(rows[~mask]).log_odds(rows.table[mask])
        score[mask] = compute_margin(log_odds, subject.candidate.class_index)
        if len(np.unique(two_classes.y[mask])) == 2:
            auc = checks.compute_auc(two_classes[mask], score[mask], subject.parameters.seed)
            areas[f"{column} % {FOLD_COUNT} = {number}"] = auc
    table = {
        "row": rows.table.index,
        "event": rows.table[column].array,
        "fold": fold,
        "label": two_classes.y,
        "weight": rows.weight,
        "score": expit(score),
    }
    caption = "Each fold, scored by a model that was trained on the others."
    figure = FigureEvidence("out_of_fold", partial(plots.review.forest, {"AUC": areas}), caption)
    return Findings(
        {name: checks.check_fold_agreement(list(areas.values()))},
        [figure] if areas else [],
        {"out_of_fold.parquet": pd.DataFrame(table).to_parquet(index=False)},
    )


def review_export(subject: ReviewSubject) -> Findings:
    """Export the model to ONNX, and compare its probabilities and decisions with the model's."""
    from hepnb.models import export  # It loads PyTorch.

    name = "ONNX export"
    table = subject.test.table.iloc[:: len(subject.test) // MAX_COMPARED_ROWS + 1]
    if not export.is_exportable(subject.model.scorer):
        return Findings.from_reason(
            name, "a kernel model is its training rows, and has no ONNX form"
        )
    try:
        files, difference = export.checked_export(subject.model, table)
        changed_count = export.count_changed_decisions(files["model.onnx"], subject.model, table)
        if changed_count > max(MAX_CHANGED_DECISIONS * len(table), 1):
            raise ExportError(f"the export's cut differs on {changed_count} of {len(table)} rows")
    except ExportError as error:
        return Findings({name: Check("warn", None, f"no file was written: {error}")})
    meaning = "largest difference from the model's probabilities, missing values included"
    model_files = {f"model/{file_name}": content for file_name, content in files.items()}
    return Findings({name: Check("pass", difference, meaning)}, files=model_files)
