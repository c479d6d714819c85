"""From scores to calibrated outputs."""

import json

import numpy as np

from handful.exporting.to_onnx.graph import Value
from handful.tasks.classify import Classify
from handful.tasks.multilabel import Multilabel
from handful.tasks.regress import Regress


def classify_outputs(task: Classify, scores: Value) -> None:
    _probabilities(task, _logits(task, scores).op("Softmax"))


def multilabel_outputs(task: Multilabel, scores: Value) -> None:
    scores.graph.metadata["threshold"] = json.dumps(task.threshold)
    _probabilities(task, _logits(task, scores).op("Sigmoid"))


def _logits(task: Classify | Multilabel, scores: Value) -> Value:
    """Each class's logit is a straight line in its own score, so two points give it."""
    at_zero, at_one = task._evidence(np.repeat([[0.0], [1.0]], len(task.classes), axis=1)) @ task.logit
    return (scores * (at_one - at_zero) + at_zero).cast(np.float32)


def _probabilities(task: Classify | Multilabel, values: Value) -> None:
    values.graph.metadata["least_plausible"] = json.dumps(task.least_plausible)
    values.graph.output("probabilities", values, ["N", len(task.classes)])


def regress_outputs(task: Regress, scores: Value) -> None:
    values = scores.flat().cast(np.float64)
    if task.coding:
        values = (values / task.typical).at_most(np.log(3 * task.highest)).op("Exp")
    # Each column is a straight line in the prediction.
    for name, (at_zero, at_one) in task.answers(np.array([[0.0], [1.0]])).items():
        scores.graph.output(name, values * at_one if task.coding else values + at_zero, ["N"])
