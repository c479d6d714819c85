"""The labels so far: those that came with the data, and the steps taken since."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from handful import limits
from handful.data.schema import CLIPS
from handful.data.text import tidy
from handful.errors import HandfulError, count, shorten
from handful.labelling.journal import Journal, Step
from handful.labelling.sheet import Sheet
from handful.labelling.source import Source
from handful.store.files import protect_inputs
from handful.tasks import TASKS
from handful.tasks.labels import class_key, split_labels

Label = tuple[str, ...]
"""One class, several, or a number as text."""
_LONGEST_NAME = 200


@dataclass
class State:
    """Never changed once it is shared, so that the model can be fitted on it while more answers come."""

    task: str
    labels: dict[int, Label] = field(default_factory=dict)
    """By row, oldest first."""
    classes: list[str] = field(default_factory=list)
    skipped: set[int] = field(default_factory=set)
    answered: set[int] = field(default_factory=set)
    """The rows that were labelled here, and did not come so."""
    reviewed: set[int] = field(default_factory=set)
    """The rows whose label has been looked at a second time."""

    def copy(self) -> "State":
        return replace(
            self, **{name: own.copy() for name, own in vars(self).items() if hasattr(own, "copy") and name != "sizes"}
        )

    @cached_property
    def sizes(self) -> Counter[str]:
        return Counter(name for label in self.labels.values() for name in label)

    def is_open(self, row: int) -> bool:
        return row not in self.labels and row not in self.skipped

    def take(self, step: Step, rows: Mapping[str, int]) -> None:
        self.task = step.get("task", self.task)
        self.classes += [name for name in step.get("classes", ()) if name not in self.classes]
        self.skipped |= {rows[key] for key in step.get("skip", ()) if key in rows}
        if step.get("unskip"):
            self.skipped.clear()
        for key, label in step.get("labels", {}).items():
            if (row := rows.get(key)) is not None:
                (self.reviewed if row in self.labels else self.answered).add(row)
                self.labels[row] = tuple(label)
                self.skipped.discard(row)
        if "rename" in step:
            old, new = step["rename"]

            def renamed(names: Iterable[str]) -> Label:
                return tuple(dict.fromkeys(new if name == old else name for name in names))

            self.classes = list(renamed(self.classes))
            self.labels = {row: renamed(label) if old in label else label for row, label in self.labels.items()}


class Answers:
    """Each change is on disk before it shows in `state`. Not for several threads at once."""

    def __init__(self, source: Source, path: Path, classes: Sequence[str] = ()) -> None:
        _check_destination(source, path)
        self.source, self.path, self.sheet = source, path, Sheet(source, path)
        self._rows, self._given = {key: row for row, key in enumerate(source.keys)}, given_state(source)
        self._journal = Journal(path)
        try:
            self._resume(classes)
        except BaseException:
            self.close()
            raise

    def _resume(self, classes: Sequence[str]) -> None:
        self._standing: list[Step] = []
        for step in self._journal.steps:
            if step.get("undo"):
                self._standing.pop()
            elif step:
                self._standing.append(step)
        self.state = self._replayed(self._standing)
        known = {key for step in self._standing for key in step.get("labels", ())}
        self.strays = len(known - self._rows.keys())
        """How many answers are for examples that the data no longer holds."""
        if known and self.strays == len(known):
            raise HandfulError(f"{self.path} holds the labels of other data; give -o another name")
        if self._journal.steps:  # the data may have changed, or the last run may have been killed between its writes
            self._journal.append({}, self._content(self.state))
        else:
            self._content(self.state)  # the slow first time, before anyone waits for it
        if self.source.options.task and (self.source.task == "regress") != (self.state.task == "regress"):
            self.set_task(self.source.task)
        self.add_classes(classes)

    @property
    def can_undo(self) -> bool:
        return bool(self._standing)

    def label(self, labels: Mapping[int, Sequence[str]]) -> None:
        """Classes that are not known yet are added."""
        spellings = self._spellings()
        step: Step = {"labels": {self.source.keys[row]: self._checked(own, spellings) for row, own in labels.items()}}
        self._take(step | {"classes": new} if (new := self._new(spellings)) else step)

    def skip(self, rows: Iterable[int]) -> None:
        self._take({"skip": [self.source.keys[row] for row in rows if row not in self.state.labels]})

    def unskip(self) -> None:
        self._take({"unskip": True})

    def add_classes(self, names: Sequence[str]) -> None:
        spellings = self._spellings()
        for name in names:
            self._spelled(name, spellings)
        if new := self._new(spellings):
            self._take({"classes": new})

    def rename(self, old: str, new: str) -> None:
        """To the name of another class, which merges them."""
        if old not in self.state.classes:
            raise HandfulError(f"there is no class named {shorten(old)!r} any more; choose another")
        others = {key: name for key, name in self._spellings().items() if name != old}
        self._take({"rename": [old, self._spelled(new, others)]})

    def set_task(self, task: str) -> None:
        state, key = self.state, TASKS[task].key
        if "regress" in (key, state.task) and key != state.task and state.labels:
            raise HandfulError(f"the labels so far are {'classes' if key == 'regress' else 'numbers'}; undo them first")
        if key == "classify" and (several := sum(len(label) > 1 for label in state.labels.values())):
            raise HandfulError(f"there are several labels on {count(several, 'example')}; give each one first")
        self._take({"task": key})

    def undo(self) -> list[int]:
        """Take back the last step. Returns the rows that it answered for."""
        if not self._standing:
            raise HandfulError("there is nothing to undo; label something first")
        state = self._replayed(self._standing[:-1])
        self._journal.append({"undo": True}, self._content(state))
        self.state, step = state, self._standing.pop()
        return [self._rows[key] for key in (*step.get("labels", ()), *step.get("skip", ())) if key in self._rows]

    def close(self) -> None:
        self._journal.close()

    def _take(self, step: Step) -> None:
        step = {"task": self.state.task} | step  # so that a later start need not be told again
        (state := self.state.copy()).take(step, self._rows)
        self._journal.append(step, self._content(state))
        self._standing.append(step)
        self.state = state

    def _replayed(self, steps: Iterable[Step]) -> State:
        state = self._given.copy()
        for step in steps:
            state.take(step, self._rows)
        return state

    def _content(self, state: State) -> bytes:
        return self.sheet.content({row: "|".join(state.labels[row]) for row in sorted(state.labels)})

    def _spellings(self) -> dict[str, str]:
        return {class_key(name): name for name in self.state.classes}

    def _new(self, spellings: dict[str, str]) -> list[str]:
        return list(spellings.values())[len(self.state.classes) :]

    def _checked(self, names: Sequence[str], spellings: dict[str, str]) -> list[str]:
        if not names or (len(names) > 1 and self.state.task != "multilabel"):
            raise HandfulError(f"{count(len(names), 'label')} were given for one example; give one, or skip it")
        if self.state.task == "regress":
            return [self.sheet.number(names[0])]
        return list(dict.fromkeys(self._spelled(name, spellings) for name in names))

    def _spelled(self, typed: str, spellings: dict[str, str]) -> str:
        """As the class that `fit` would take it for. A new one joins `spellings`."""
        name = tidy(typed.encode(errors="replace").decode())
        if class_key(name) not in spellings:
            marks = "|;" if self.sheet.label.lower() == "labels" else "|"
            if not 0 < len(name) <= _LONGEST_NAME or any(mark in name for mark in marks):
                raise HandfulError(
                    f"a class name has 1 to {_LONGEST_NAME} characters, and no {' or '.join(marks)}; change it"
                )
            if len(spellings) >= limits.CLASSES:
                raise HandfulError(f"there are {limits.CLASSES:,} classes already, the limit; merge some")
        return spellings.setdefault(class_key(name), name)


def default_path(data: str) -> Path:
    """Beside the data, and so outside a folder of it."""
    path = Path(data).expanduser()
    path = path.resolve() if path.name in ("", "..") else path
    return path.with_name(f"{path.name if path.is_dir() else path.stem}.labels.csv")


def given_state(source: Source) -> State:
    data, state, spellings = source.data, State(source.task), dict[str, str]()
    labels = split_labels(data)
    shuffled = source.order.tolist()  # a learning curve takes them in this order
    for row in (*shuffled, *sorted(set(range(len(data))) - set(shuffled))):
        if names := labels[row]:
            own = names if source.task == "regress" else (spellings.setdefault(class_key(n), n) for n in names)
            state.labels[row] = tuple(dict.fromkeys(own))
    state.classes = sorted(spellings.values(), key=str.casefold)
    return state


def _check_destination(source: Source, path: Path) -> None:
    if path.suffix.lower() not in (".csv", ".tsv"):
        raise HandfulError(f"cannot keep labels in {path}; end its name in .csv or .tsv")
    protect_inputs(path, [place := Path(source.raw.source)])
    if path.resolve().is_relative_to(place.resolve()) and not source.data.schema.inputs("image", *CLIPS):
        raise HandfulError(f"{path} would be read as one of the files in {place}; give -o a place outside it")
