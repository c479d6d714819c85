"""What a format to export to must provide."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

from handful.data.dataset import Dataset
from handful.errors import HandfulError
from handful.model import Model
from handful.views import Array

MARK = "Written by handful export"
"""Near the start of every exported file, so that a later export knows what it may replace."""
Rule = TypeVar("Rule")


class Target(ABC):
    suffix: str

    @abstractmethod
    def files(self, model: Model, name: str) -> dict[str, bytes]:
        """Contents by file name: `name` first, then what lies beside it."""

    @abstractmethod
    def run(self, path: Path, data: Dataset) -> dict[str, Array]:
        """What the files at `path` answer: `probabilities`, or columns named as `predict` names them."""


def cannot_export(what: str, remedy: str | None) -> HandfulError:
    way = f"{remedy}, or" if remedy else "no option of fit avoids that, so"
    return HandfulError(f"cannot export {what}; {way} use `handful serve`, which runs any model")


def rule_for(part: type, rules: Mapping[type, Rule], what: str, remedy: str) -> Rule:
    """By exact class, since a subclass may compute something else."""
    if part not in rules:
        raise cannot_export(what, remedy)
    return rules[part]
