"""`fit` and `check`."""

from collections import Counter
from dataclasses import replace
from functools import partial
from typing import Any, get_args

import numpy as np

from handful import progress
from handful.checks.copies import Copies
from handful.checks.giveaways import giveaways
from handful.checks.rows import duplicates, label_errors, unreadable
from handful.checks.shift import Profile
from handful.checks.survey import survey_extractors
from handful.data.dataset import Dataset
from handful.encoders.catalogue import lineups
from handful.encoders.extraction import extractors_of, with_features
from handful.errors import HandfulError, count
from handful.findings import Finding, FindingKind
from handful.fitting.intake import take_in
from handful.fitting.search import Attempt, Search
from handful.heads.base import Folds
from handful.model import Model
from handful.model.evaluation import evaluate
from handful.model.pipeline import Pipeline
from handful.options import Options
from handful.report.record import Ranked, Record
from handful.tasks.base import Task
from handful.validation.curve import learning_curve
from handful.validation.familiarity import Familiarity
from handful.validation.folds import joined, make_folds
from handful.validation.probe import quick_precision
from handful.validation.selection import Trial, honest_scores, winner
from handful.views import Array

_SHOWN_CANDIDATES = 8
_COMPARED_ROWS = 1200


def fit(data: Any, label: Any = None, *, test: Any = None, **options: Any) -> Model:
    """Learn a model from a folder, a table's path, a frame, a list or an array.

    `label` names the label column, or holds the labels. `test` is other labelled data, scored once. The `options`
    are those of the command: use, ignore, group, time, task, effort, encoder, head, max_tokens, words, merge,
    oversize and seed.
    """
    settings = Options(**options)
    intake = take_in(data, label, test, settings)
    _require_rows(intake.train)
    intake.task(intake.train.take(intake.train.usable))  # labels that will not do are refused before the slow part
    search = Search(lineups(intake.train, settings), settings, intake.task)
    train = with_features(intake.train, extractors_of(search.certain_encoders()) + survey_extractors(intake.train))
    findings = intake.findings + unreadable(train)
    _require_rows(train)
    train = train.take(train.usable)

    task = intake.task(train)
    truth = task.truth(train)
    copies, families = Copies.among(train)
    train, attempts = search.run(train, task, truth, _folds(train, families))
    folds = attempts[0].trial.problem.folds

    with progress.step("Validating"):
        trials = [attempt.trial for attempt in attempts]
        chosen = attempts[winner(trials)]
        trial, held_out, scored = chosen.trial, honest_scores(trials), folds.scored & task.scorable(truth, folds.units)
        task.calibrate(truth[scored], held_out[scored], chosen.coding)
        outputs = task.outputs(held_out[scored])
        scores = task.score(truth[scored], outputs, folds.units[scored], folds.shortfall(task.strata(truth)))
        familiarity = Familiarity.fit(trial.problem, task.doubt(trial.nested[0]))
        pipeline = Pipeline(
            train.schema,
            task,
            chosen.encoders,
            chosen.head,
            trial.finish(),
            chosen.coding,
            familiarity,
            copies,
            Profile.of(train),
        )
        validated, suspicion = train.take(scored), task.suspicion(truth[scored], outputs)
        findings += duplicates(train, families, truth) + giveaways(train, task, truth, families, intake.ordered)
        findings += label_errors(validated, suspicion, task.answers(outputs)["prediction"])
        findings += task.findings(train, truth, folds.units) + pipeline.findings(train)
        curve = learning_curve(
            trial, task.strata(truth), partial(_measure, task, truth), task.metric, scores.headline.value
        )
        flattering = _random_split_score(trial, task, truth, scores.headline.value)
        assess = partial(quick_precision, truth, folds.few(truth, settings.seed))
        figures = [
            figure for encoder in chosen.encoders for figure in encoder.figures(train, truth, task.classes, assess)
        ]

    evaluation = evaluate(pipeline, intake.test, train) if intake.test else None
    findings += evaluation.findings if evaluation else []
    record = Record(
        data=replace(validated, features={}),
        rows=len(train),
        dialect=intake.dialect,
        task=task,
        chosen=chosen.name,
        folds=folds,
        truth=truth[scored],
        outputs=outputs,
        suspicion=suspicion,
        scores=scores,
        test=evaluation.scores if evaluation else None,
        random_split=flattering,
        curve=curve,
        ranking=_ranking(attempts, task, truth),
        candidates=_candidates(trial, task, truth),
        views=_view_shares(trial),
        encoder_figures=figures,
        findings=sorted(findings, key=lambda finding: get_args(FindingKind).index(finding.kind)),
    )
    return Model(pipeline, scores, record.test, chosen.name, record)


def check(data: Any, label: Any = None, *, test: Any = None, **options: Any) -> list[Finding]:
    """What is wrong with the data, most serious first. It takes the arguments of `fit`, and stores nothing."""
    return fit(data, label, test=test, **options).findings


def _require_rows(data: Dataset) -> None:
    if (usable := int(data.usable.sum())) < 2:
        reason = "".join(f" ({error})" for error in data.errors[~data.usable][:1])
        raise HandfulError(
            f"{data.source} has {count(usable, 'usable example')}{reason}; one sample is too few, so add more"
        )


def _folds(data: Dataset, families: Array) -> Folds:
    units = joined(len(data), [families, data.groups])
    if units.max() == 0:
        cause = "of one group; add another, or fit with --group none" if families.max() else "copies of one; add others"
        raise HandfulError(f"nothing in {data.source} can be held out, as its examples are all {cause}")
    return make_folds(units, data.times)


def _measure(task: Task, truth: Array, rows: Array, scores: Array) -> float:
    return float(task.metric.compute(truth[rows], task.outputs(scores)))


def _held_out_metric(trial: Trial, scores: Array, task: Task, truth: Array) -> float:
    scored = trial.problem.folds.scored
    return _measure(task, truth, scored, scores[scored])


def _random_split_score(trial: Trial, task: Task, truth: Array, estimate: float) -> float | None:
    """What ignoring groups, copies and time would have scored, if that is noticeably better."""
    problem, folds = trial.problem, trial.problem.folds
    if not folds.forward and folds.units.max() + 1 > 0.95 * len(problem):
        return None
    if len(problem) > _COMPARED_ROWS:  # on a sample of whole units, the gap between the two ways is about the same
        order = np.random.default_rng(problem.seed).permutation(folds.units.max() + 1)
        rows = np.sort(np.argsort(order[folds.units], kind="stable")[:_COMPARED_ROWS])
        problem, truth = problem.take(rows), truth[rows]
        if not problem.folds.units.max() or not problem.folds.scored.any():
            return None
    by_row = Folds(np.arange(len(truth)))
    if folds.splits is not None and not folds.forward:
        by_row = by_row.few(truth, problem.seed)
    careful, careless = trial.again(problem), trial.again(replace(problem, folds=by_row))
    rows = problem.folds.scored
    gap = _measure(task, truth, rows, careless.nested[0][rows]) - _measure(task, truth, rows, careful.nested[0][rows])
    value = float(np.clip(estimate + gap, 0, 1 if task.metric.scale == "share" else None))
    margin = 0.02 if task.metric.scale == "share" else 0.03 * estimate
    return value if task.metric.better(value, estimate) and abs(value - estimate) > margin else None


def _ranking(attempts: list[Attempt], task: Task, truth: Array) -> list[Ranked]:
    return [
        Ranked(each.name, _held_out_metric(each.trial, each.trial.nested[0], task, truth), each.trial.cost)
        for each in sorted(attempts, key=lambda attempt: attempt.trial.demerit)
    ]


def _candidates(trial: Trial, task: Task, truth: Array) -> list[Ranked]:
    best = [(trial.candidates[place], trial.shares[place]) for place in np.argsort(-trial.shares)[:_SHOWN_CANDIDATES]]
    return [
        Ranked(each.name, _held_out_metric(trial, trial.scores_of(each), task, truth), share)
        for each, share in best
        if share >= 0.005
    ]


def _view_shares(trial: Trial) -> dict[str, float]:
    shares = trial.shares @ np.array([candidate.view_shares for candidate in trial.candidates])
    totals: Counter[str] = Counter()
    for view, share in zip(trial.problem.views, shares.tolist(), strict=True):
        totals[view.name] += share
    return dict(totals.most_common())
