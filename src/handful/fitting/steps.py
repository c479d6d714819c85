"""`fit` and `check`."""

from dataclasses import replace
from typing import Any, get_args

import numpy as np

from handful import progress
from handful.checks.associations import association_listing, associations
from handful.checks.copies import Copies
from handful.checks.giveaways import giveaways
from handful.checks.rows import duplicates, label_errors, unreadable
from handful.checks.shift import Profile
from handful.checks.survey import survey_extractors
from handful.data.dataset import Dataset
from handful.encoders.extraction import extractors_of, with_features
from handful.errors import HandfulError, count
from handful.explaining.wavelengths import telling_wavelengths
from handful.findings import Finding, FindingKind
from handful.fitting.folding import folds_for
from handful.fitting.intake import Intake, take_in
from handful.fitting.outcome import Outcome
from handful.fitting.search import Search
from handful.model import Model
from handful.model.evaluation import evaluate
from handful.model.pipeline import Pipeline
from handful.options import Options
from handful.report.record import Record
from handful.validation.familiarity import Familiarity
from handful.views import Array


def fit(data: Any, label: Any = None, *, test: Any = None, **options: Any) -> Model:
    """Learn a model from a folder, a table's path, a frame, a list or an array.

    `label` names the label column or several, or holds the labels. `test` is other labelled data, scored once. The
    `options` are those of the command.
    """
    settings = Options(**options)
    return Model.of([_fit_label(intake, settings) for intake in take_in(data, label, test, settings)])


def _fit_label(intake: Intake, settings: Options) -> Model:
    _require_rows(intake.train)
    intake.task(intake.train.take(intake.train.usable))  # labels that will not do are refused before the slow part
    search = Search(intake.train, settings, intake.task)
    train = with_features(intake.train, extractors_of(search.certain_encoders()) + survey_extractors(intake.train))
    _require_rows(train)
    intake, train = replace(intake, findings=intake.findings + unreadable(train)), train.take(train.usable)

    task = intake.task(train)
    truth = task.truth(train)
    copies, families = Copies.among(train)
    folds, noted = folds_for(train, families, task, truth)
    intake = replace(intake, findings=intake.findings + noted)
    train, attempts = search.run(train, task, truth, folds)
    with progress.step("Validating"):
        outcome = Outcome(attempts, task, truth)
        pipeline = _finish(outcome, train, copies)
    record = _record(intake, train, families, outcome, pipeline)
    return Model(pipeline, record.scores, record.test, record.chosen, record)


def check(data: Any, label: Any = None, *, test: Any = None, **options: Any) -> list[Finding]:
    """What is wrong with the data, most serious first. It takes the arguments of `fit`, and stores nothing."""
    return fit(data, label, test=test, **options).findings


def _require_rows(data: Dataset) -> None:
    if (usable := int(data.usable.sum())) < 2:
        reason = "".join(f" ({error})" for error in data.errors[~data.usable][:1])
        raise HandfulError(
            f"{data.source} has {count(usable, 'usable example')}{reason}; one sample is too few, so add more"
        )


def _finish(outcome: Outcome, train: Dataset, copies: Copies) -> Pipeline:
    chosen, trial = outcome.chosen, outcome.trial
    familiarity = Familiarity.fit(trial.problem, outcome.task.doubt(trial.nested[0]))
    distances = np.full(len(train), np.nan)
    distances[Familiarity.sample(trial.problem)] = familiarity.usual_distances
    truth, distances = outcome.truth[outcome.scored], distances[outcome.scored]
    known = ~np.isnan(distances)
    outcome.task.calibrate_distance(truth[known], outcome.outputs[known], distances[known])
    return Pipeline(
        schema=train.schema,
        task=outcome.task,
        encoders=chosen.encoders,
        head=chosen.head,
        predictor=trial.finish(),
        coding=chosen.coding,
        familiarity=familiarity,
        copies=copies,
        profile=Profile.of(train),
        associations=associations(chosen.encoders, train, outcome.truth, outcome.task.classes),
    )


def _record(intake: Intake, train: Dataset, families: Array, outcome: Outcome, pipeline: Pipeline) -> Record:
    task, truth = outcome.task, outcome.truth
    validated = replace(train, features={}).take(outcome.scored)
    suspicion = task.suspicion(truth[outcome.scored], outcome.outputs)
    evaluation = evaluate(pipeline, intake.test, train) if intake.test else None
    findings = [
        *intake.findings,
        *duplicates(train, families, truth),
        *giveaways(train, task, truth, families, intake.ordered),
        *label_errors(validated, suspicion, task.answers(outcome.outputs)["prediction"]),
        *task.findings(train, truth, outcome.folds.units),
        *pipeline.findings(train),
        *(evaluation.findings if evaluation else ()),
    ]
    telling = [telling_wavelengths(pipeline, train, field) for field in train.schema.inputs("spectrum")]
    return Record(
        data=validated,
        rows=len(train),
        dialect=intake.dialect,
        task=task,
        chosen=outcome.chosen.name,
        folds=outcome.folds,
        truth=truth[outcome.scored],
        outputs=outcome.outputs,
        suspicion=suspicion,
        scores=outcome.scores,
        test=evaluation.scores if evaluation else None,
        random_split=outcome.random_split(),
        curve=outcome.curve(),
        ranking=outcome.ranking(),
        candidates=outcome.candidates(),
        views=outcome.view_shares(),
        encoder_figures=[
            *(plot for _, plot in telling),
            *association_listing(pipeline.associations),
            *outcome.encoder_figures(train),
        ],
        wavelengths=[name for names, _ in telling for name in names],
        findings=sorted(findings, key=lambda finding: get_args(FindingKind).index(finding.kind)),
    )
