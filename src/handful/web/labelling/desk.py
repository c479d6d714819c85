"""What the page sees and does: the answers, the adviser and the dealer together."""

from dataclasses import asdict
from pathlib import Path
from threading import Lock
from typing import Any, Literal

from pydantic import BaseModel, Field

from handful.errors import HandfulError, shorten
from handful.labelling.adviser import Adviser
from handful.labelling.answers import Answers
from handful.labelling.dealing import Dealer
from handful.labelling.handover import fit_command
from handful.labelling.scoring import FEWEST_CHECKS, Standing
from handful.web.errors import OutdatedError
from handful.web.labelling.items import described

Json = dict[str, Any]
_GRID, _REVIEWED = 24, 24


class Look(BaseModel):
    page: str = Field("", max_length=64)
    """Tells one tab from another."""
    view: Literal["one", "grid", "review"] = "one"
    only: str = ""
    """The class that the grid shows."""


class Answer(BaseModel):
    row: int
    key: str
    """Guards against a page left open from a run on other data."""
    label: list[str]
    was: list[str] = []
    """The label that the page showed."""


class Act(Look):
    """One of these, and then a look."""

    answers: list[Answer] = []
    skip: list[int] = []
    unskip: bool = False
    undo: bool = False
    add: list[str] = []
    rename: tuple[str, str] | None = None
    task: Literal["classify", "multilabel", "regress"] | None = None


class Desk:
    def __init__(self, answers: Answers) -> None:
        self.answers, self.source = answers, answers.source
        self.adviser, self._dealer = Adviser(self.source, answers.state), Dealer(self.source.order.tolist())
        self._offered, self._lock = set(self._dealer.order), Lock()

    def close(self) -> None:
        self.adviser.close()
        self.answers.close()

    def check_row(self, row: int) -> int:
        if row not in self._offered:
            raise HandfulError(f"there is no example {row} to label; reload the page")
        return row

    def act(self, act: Act) -> Json:
        with self._lock:
            self._change(act)
            rows = self._rows(act)
            self.adviser.tell(self.answers.state, self._dealer.shown)
            return {"items": [self._item(row, act) for row in rows], **self.progress()}

    def _change(self, act: Act) -> None:
        answers = self.answers
        for answer in act.answers:
            if answer.row not in self._offered or answer.key != self.source.keys[answer.row]:
                raise OutdatedError("the data has changed since this example was shown, so the answer was not kept")
            now = list(answers.state.labels.get(answer.row, ()))
            if now and now not in (answer.was, answer.label):
                name = self.source.data.name_rows([answer.row])
                raise OutdatedError(f"{name} was labelled {shorten('|'.join(now))} in another tab, and that stands")
        if act.answers:
            answers.label({answer.row: answer.label for answer in act.answers})
        elif act.skip:
            answers.skip([self.check_row(row) for row in act.skip])
        elif act.unskip:
            answers.unskip()
        elif act.undo:
            self._dealer.give(act.page, answers.undo()[:1])
        elif act.add:
            answers.add_classes(act.add)
        elif act.rename:
            answers.rename(*act.rename)
        elif act.task:
            answers.set_task(act.task)

    def _rows(self, look: Look) -> list[int]:
        state, advice = self.answers.state, self.adviser.advice
        if look.view == "review":
            return self._dealer.give(look.page, self._suspects()[:_REVIEWED])
        if look.view == "grid":
            return self._dealer.grid(look.page, state, advice, self._broken, look.only, _GRID)
        return self._dealer.next_one(look.page, state, advice, self._broken)

    @property
    def _broken(self) -> dict[int, str]:
        return self.adviser.pool.errors if self.adviser.pool else {}

    def _suspects(self) -> list[int]:
        state = self.answers.state
        return [row for row in self.adviser.advice.suspects if row in state.labels and row not in state.reviewed]

    def _item(self, row: int, look: Look) -> Json:
        label, check = self.answers.state.labels.get(row, ()), look.view == "one" and self._dealer.is_check(row)
        return described(self.source, row) | {"label": label, "check": check, "guess": self.guess(row)}

    def guess(self, row: int) -> Json | None:
        """None for a check that is still open, since a suggestion would sway the answer that the model is scored by."""
        state, guess = self.answers.state, self.adviser.advice.guesses.get(row)
        if not guess or (self._dealer.is_check(row) and row not in state.labels):
            return None
        outdated = bool(guess.chances) != (state.task != "regress") or not set(guess.chances) <= set(state.classes)
        return None if outdated else asdict(guess)

    def progress(self) -> Json:
        state, adviser, broken = self.answers.state, self.adviser, self._broken
        standing = adviser.standing
        return {
            "name": Path(self.source.data.source).resolve().name,
            "file": str(self.answers.path),
            "command": fit_command(self.answers),
            "task": state.task,
            "classes": [{"name": name, "size": state.sizes[name]} for name in state.classes],
            "labelled": len(state.labels),
            "skipped": len(state.skipped),
            "open": len(self._offered.difference(state.labels, state.skipped, broken)),
            "unreadable": len(broken) + int((~self.source.data.usable).sum()),
            "suspects": len(self._suspects()),
            "canUndo": self.answers.can_undo,
            "encoded": adviser.encoded / len(self._offered) if adviser.encoding else None,
            "busy": adviser.busy,
            "trouble": adviser.trouble,
            "fewestChecks": FEWEST_CHECKS,
            "score": standing and _score(standing),
        }


def _score(standing: Standing) -> Json:
    metric, own = standing.metric, standing.score

    def show(value: float) -> str:
        return f"{value:.0%}" if metric.scale == "share" else metric.show(value)

    return {
        **asdict(own),
        "title": metric.title,
        "shown": [show(value) for value in (own.value, own.low, own.high, standing.trivial)],
        "checks": standing.checks,
        "beatsTrivial": standing.beats_trivial,
        "levelled": standing.levelled,
        "curve": [{"labels": size, "value": value, "shown": show(value)} for size, value in standing.curve],
    }
