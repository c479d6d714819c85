"""A task gives labels their meaning: how they are learned, answered, scored and shown."""

from handful.data.dataset import Dataset
from handful.registry import Registry
from handful.tasks.base import Task
from handful.tasks.labels import holds_several, is_quantity

TASKS: Registry[type[Task]] = Registry(
    "task",
    {
        "classify": "handful.tasks.classify:Classify",
        "multilabel": "handful.tasks.multilabel:Multilabel",
        "regress": "handful.tasks.regress:Regress",
    },
)


def choose_task(data: Dataset, named: str | None, classes_declared: bool) -> type[Task]:
    if named is None:
        named = "regress" if not classes_declared and is_quantity(data) else "classify"
    return TASKS["multilabel" if named == "classify" and holds_several(data) else named]
