"""From scores to calibrated outputs, each [row, column]."""

import json

import numpy as np

from handful.exporting.to_onnx.graph import Value
from handful.tasks.classify import Classify
from handful.tasks.multilabel import Multilabel
from handful.tasks.regress import Regress


def classify_outputs(task: Classify, scores: Value, _distances: Value) -> dict[str, Value]:
    return _probabilities(task, scores, "Softmax")


def multilabel_outputs(task: Multilabel, scores: Value, _distances: Value) -> dict[str, Value]:
    scores.graph.metadata["threshold"] = json.dumps(task.threshold)
    return _probabilities(task, scores, "Sigmoid")


def _probabilities(task: Classify | Multilabel, scores: Value, squashing: str) -> dict[str, Value]:
    """Each class's logit is a straight line in its own score, so two points give it."""
    scores.graph.metadata["least_plausible"] = json.dumps(task.least_plausible)
    at_zero, at_one = task.evidence(np.repeat([[0.0], [1.0]], len(task.classes), axis=1)) @ task.logit
    return {"probabilities": (scores * (at_one - at_zero) + at_zero).cast(np.float32).op(squashing)}


def regress_outputs(task: Regress, scores: Value, distances: Value) -> dict[str, Value]:
    values = scores.cast(np.float64)
    reach = values.alike(task.reach)
    if task.growth:
        reach *= ((distances / task.usual_distance + 1) / 2).at_most(4).op("Pow", float(task.growth))
    if task.coding:
        least, most = task.encode(task.decode(np.array([-np.inf, np.inf]), task.coding), task.coding)
        values = values.at_least(least).at_most(most)
    coded = {"prediction": values, "low": values - reach, "high": values + reach}
    return {name: (own / task.typical).op("Exp") if task.coding else own for name, own in coded.items()}
