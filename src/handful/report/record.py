"""All that a fit has to tell."""

from dataclasses import asdict, dataclass
from typing import Any

from handful.data.dataset import Dataset
from handful.figures import Figure
from handful.findings import Finding
from handful.heads.base import Folds
from handful.tasks.base import Task
from handful.validation.curve import LearningCurve
from handful.validation.intervals import Scores
from handful.views import Array


@dataclass(frozen=True)
class Ranked:
    name: str
    value: float
    """The headline metric, held out."""
    amount: float
    """The cost of a lineup, or the share of a candidate in the blend."""


@dataclass(frozen=True, repr=False)
class Record:
    data: Dataset
    """The rows that were validated, to which `truth`, `outputs` and `suspicion` belong."""
    rows: int
    dialect: str
    task: Task
    chosen: str
    folds: Folds
    truth: Array
    outputs: Array
    suspicion: Array
    scores: Scores
    test: Scores | None
    random_split: float | None
    curve: LearningCurve | None
    ranking: list[Ranked]
    candidates: list[Ranked]
    views: dict[str, float]
    encoder_figures: list[Figure]
    wavelengths: list[str]
    """The ranges that matter most, if the input is a spectrum."""
    findings: list[Finding]

    def to_json(self) -> dict[str, Any]:
        return {
            "rows": self.rows,
            "ranking": [{"name": each.name, "value": each.value, "cost": each.amount} for each in self.ranking],
            **({"wavelengths": self.wavelengths} if self.wavelengths else {}),
            "random_split": self.random_split,
            "learning_curve": self.curve and asdict(self.curve),
        }
