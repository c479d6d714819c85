"""What each column holds and what it is for."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["image", "text", "number", "category", "date"]
Role = Literal["input", "label", "group", "time", "split", "unused"]

TABULAR: tuple[Kind, ...] = ("number", "category", "date")
TRAINING_SPLITS = {"train", "training", "val", "valid", "validation", "dev"}
TEST_SPLITS = {"test", "testing"}


@dataclass(frozen=True)
class Field:
    name: str
    kind: Kind
    role: Role
    reason: str = ""
    """Why it is unused."""
    day_first: bool | None = None
    """How the training data spelled its dates."""


@dataclass(frozen=True)
class Schema:
    fields: tuple[Field, ...]

    def having(self, role: Role) -> list[Field]:
        return [field for field in self.fields if field.role == role]

    def one(self, role: Role) -> Field | None:
        return next(iter(self.having(role)), None)

    def inputs(self, *kinds: Kind) -> list[Field]:
        return [field for field in self.having("input") if not kinds or field.kind in kinds]

    def reassign(self, role: Role, name: str | None) -> "Schema":
        others = (field for field in self.fields if field.role != role)
        return Schema((*others, *([] if name is None else [Field(name, "category", role)])))

    def names(self) -> list[str]:
        return [field.name for field in self.fields if field.role != "unused"]
