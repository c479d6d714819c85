"""`suggest`: the picks, for people who label elsewhere."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from handful import progress
from handful.checks.rows import unreadable
from handful.errors import HandfulError
from handful.findings import Finding
from handful.labelling.advice import advise, learn
from handful.labelling.answers import given_state
from handful.labelling.pool import growing_pools
from handful.labelling.sheet import Sheet
from handful.labelling.source import Source
from handful.options import Options
from handful.store.files import protect_inputs
from handful.store.tables import check_table_name


@dataclass(frozen=True, repr=False)
class Suggestion:
    source: Source
    rows: list[int]
    """The places of the chosen examples, from 0, most useful first."""
    labelled: int
    unlabelled: int
    by_model: bool
    """Whether the labels were enough for a model's doubt to count, beside coverage."""
    findings: list[Finding]

    @property
    def ids(self) -> list[str]:
        return self.source.data.ids[self.rows].tolist()

    def save(self, path: str | os.PathLike[str]) -> None:
        """The rows with all their columns, and an empty one for the label."""
        check_output(Path(path), self.source.raw.source)
        Sheet(self.source, Path(path)).write(dict.fromkeys(self.rows, ""))


def check_output(path: Path, data: str) -> None:
    """The last round's file may hold someone's answers by now."""
    check_table_name(path)
    protect_inputs(path, [Path(data)])
    if path.exists():
        raise HandfulError(f"{path} exists, and may hold labels; remove it, or give -o another name")


def suggest(data: Any, number: int = 20, *, label: Any = None, **options: Any) -> Suggestion:
    """The unlabelled examples to label next. `options` are use, ignore, series, window, task, effort, encoder, seed."""
    if number < 1:
        raise HandfulError(f"-n is {number}; give 1 or more")
    source = Source.read(data, label, Options(**options))
    state = given_state(source)
    if not any(map(state.is_open, source.order.tolist())):
        raise HandfulError(
            f"every row of {source.data.source} has a label in {source.data.label_name}; add rows without one"
        )
    (pool,) = growing_pools(source.data, source.order, source.options, first=len(source.order))
    with progress.step("Picking"):
        learner = learn(pool, state)
        picks = advise(pool, learner, state, number).picks
    errors = source.data.errors.copy()
    errors[np.array(list(pool.errors), int)] = list(pool.errors.values())
    if not picks:
        raise HandfulError(
            f"no unlabelled row of {source.data.source} can be read: {next(filter(None, errors))}; fix that"
        )
    labelled, findings = len(pool.places(state.labels)), unreadable(replace(source.data, errors=errors))
    return Suggestion(source, picks, labelled, len(pool) - labelled, learner is not None, source.findings + findings)
