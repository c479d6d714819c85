"""What the server says about its model: for people, and as OpenAPI."""

from collections.abc import Sequence
from typing import Any

from handful.data.schema import Field
from handful.model import Model
from handful.report.summary import with_interval
from handful.web.serving.jobs import MOST_ROWS, TYPED_KINDS

Json = dict[str, Any]
_TYPES = {"text": ["string"], "number": ["number", "string"], "category": ["string", "number"], "date": ["string"]}
_ERRORS = {
    401: "The token is missing or wrong",
    403: "The Host or Origin is foreign",
    413: "The body is too large",
    422: "The body or a parameter is wrong",
    429: "Too many requests are waiting; try again",
}


def about(model: Model, name: str, fields: Sequence[Field]) -> Json:
    metric = model.pipeline.task.metric
    return {
        "name": name,
        "task": model.task,
        "classes": model.classes,
        "chosen": model.chosen,
        "estimate": f"{metric.title} {with_interval(metric, model.estimate)}",
        "inputs": [{"name": each.name, "kind": each.kind, "upload": each.kind not in TYPED_KINDS} for each in fields],
    }


def request_body(fields: Sequence[Field]) -> Json:
    cells = {
        field.name: {"type": [*_TYPES.get(field.kind, ["array"]), "null"], "title": field.kind} for field in fields
    }
    rows = _rows({"id": {"type": "string"}} | cells, [field.name for field in fields])
    files = {"type": "array", "items": {"type": "string", "format": "binary"}}
    parts = {field.name: {"type": "string"} for field in fields if field.kind in TYPED_KINDS}
    content = {"multipart/form-data": {"schema": {"type": "object", "properties": {"files": files} | parts}}}
    if all(field.kind != "image" for field in fields):
        content = {"application/json": {"schema": rows}} | content
    return {"required": True, "content": content}


def responses(columns: list[str], always: list[str]) -> dict[int | str, Json]:
    def response(description: str, schema: Json) -> Json:
        return {"description": description, "content": {"application/json": {"schema": schema}}}

    error = {"type": "object", "properties": {"error": {"type": "string"}}, "required": ["error"]}
    rows = _rows({name: {"type": ["string", "number", "boolean", "null"]} for name in columns}, always)
    answered = response("A row for each row sent. One that has no answer says why in its column error", rows)
    return {200: answered, **{status: response(text, error) for status, text in _ERRORS.items()}}


def _rows(properties: Json, required: list[str]) -> Json:
    row = {"type": "object", "properties": properties, "required": required}
    rows = {"type": "array", "items": row, "minItems": 1, "maxItems": MOST_ROWS}
    return {"type": "object", "properties": {"rows": rows}, "required": ["rows"]}
