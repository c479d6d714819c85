"""Which parts can be translated, and putting them together."""

import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from handful.data.binding import bind
from handful.data.dataset import Dataset
from handful.encoders.base import Encoder
from handful.encoders.image_network import ImageNetwork
from handful.encoders.ngrams import Ngrams, WordPairs
from handful.encoders.table import TableEncoder
from handful.encoders.text_network import TextNetwork
from handful.exporting.probes import probes
from handful.exporting.target import Target, cannot_export, rule_for
from handful.exporting.to_onnx import example, heads, networks, ngrams, table, tasks
from handful.exporting.to_onnx.graph import Graph, Value
from handful.exporting.to_onnx.inputs import Inputs
from handful.heads import DEFAULT_HEAD, HEADS
from handful.heads.ridge import KernelRidge, LinearRidge
from handful.heads.svm import SupportVectors
from handful.model import Model
from handful.store.archive import State
from handful.tasks.classify import Classify
from handful.tasks.multilabel import Multilabel
from handful.tasks.regress import Regress
from handful.views import Array, View

_ENCODERS: dict[type, Callable[[Any, Inputs], list[Value]]] = {
    ImageNetwork: networks.image_views,
    TextNetwork: networks.text_views,
    Ngrams: ngrams.ngram_views,
    WordPairs: ngrams.ngram_views,
    TableEncoder: table.table_views,
}
_HEADS: dict[type, Callable[[State, list[View]], Value]] = {
    KernelRidge: heads.ridge_scores,
    LinearRidge: heads.ridge_scores,
    SupportVectors: heads.svm_scores,
}
_TASKS: dict[type, Callable[[Any, Value], None]] = {
    Classify: tasks.classify_outputs,
    Multilabel: tasks.multilabel_outputs,
    Regress: tasks.regress_outputs,
}
_INSTEAD = {"image": "dinov2-small", "text": "e5-small-v2", "number": "table", "category": "table", "date": "table"}


class Onnx(Target):
    suffix = ".onnx"

    def files(self, model: Model, name: str) -> dict[str, bytes]:
        pipeline, graph = model.pipeline, Graph()
        task = rule_for(type(pipeline.task), _TASKS, f"the task {model.task}", "fit with --task classify or regress")
        head = rule_for(HEADS[pipeline.head], _HEADS, f"the head {pipeline.head}", f"fit with --head {DEFAULT_HEAD}")
        encoders = [(encoder, _encoder_rule(encoder)) for encoder in pipeline.encoders]

        inputs = Inputs(graph, pipeline)
        values = [value for encoder, rule in encoders for value in rule(encoder, inputs)]
        views = [replace(view, values=own) for view, own in zip(_sample_views(model), values, strict=True)]
        task(pipeline.task, head(pipeline.predictor.state(), views))

        beside = {}
        if pipeline.schema.inputs("text"):
            graph.metadata["tokenizer"] = f"{Path(name).stem}.tokenizer.json"
            beside[graph.metadata["tokenizer"]] = inputs.vocabulary.file()
        graph.metadata |= {
            "task": pipeline.task.key,
            "classes": json.dumps(model.classes),
            "columns": json.dumps({field.name: field.kind for field in pipeline.schema.inputs()}),
            "licences": json.dumps({encoder.name: encoder.licence for encoder in pipeline.encoders}),
        }
        return {name: graph.serialized(), **beside, example.name_for(name): example.source(pipeline, name)}

    def run(self, path: Path, data: Dataset) -> dict[str, Array]:
        return example.run(path, data)


def _encoder_rule(encoder: Encoder) -> Callable[[Any, Inputs], list[Value]]:
    field = encoder.fields[0]
    if field.kind not in _INSTEAD:
        raise cannot_export(f"the encoder {encoder.name}, or any for {field.kind}", f"fit with --ignore {field.name}")
    return rule_for(
        type(encoder), _ENCODERS, f"the encoder {encoder.name}", f"fit with --encoder {_INSTEAD[field.kind]}"
    )


def _sample_views(model: Model) -> list[View]:
    """For their weights and curvatures, which encoders state only as they encode."""
    data = bind(probes(model), model.pipeline.schema, labelled=False)[0].take(slice(1))
    return model.pipeline.views(model.pipeline.with_features(data))
