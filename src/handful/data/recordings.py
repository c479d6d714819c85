"""From a log with a row a step to recordings, and from recordings to a table with a row each."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from handful.data.clocks import Clock, Steps, is_time_name
from handful.data.kinds import infer_kind, is_identifier_name, is_number
from handful.data.numbers import decimal_mark, parse_number, parse_numbers, shown_mark
from handful.data.signals import Signal
from handful.data.table import Table, Unreadable, name_key, number_text, objects, strings
from handful.data.text import tidy
from handful.errors import HandfulError, count, listing
from handful.findings import Finding
from handful.views import Array

_MOST_CODES = 20
_CLOCK_READING = 1e8  # a rising number past this is a time since 1970


@dataclass(frozen=True, eq=False)
class Track:
    """A cell for each step of a recording, such as a label that changes."""

    cells: Sequence[str]
    codes: Array
    """For each step, its place in `cells`."""
    amounts: Array | None = None
    """The cells as numbers, if they measure something."""

    @classmethod
    def of(cls, column: Sequence[str], mark: str = ".") -> Self:
        places: dict[str, int] = {}
        codes = np.array([places.setdefault(cell, len(places)) for cell in column], np.int32)
        if not all(is_number(cell) for cell in places if cell):
            return cls(list(places), codes)
        amounts = np.array([parse_number(cell, shown_mark(places) or mark) for cell in places])
        return cls(list(places), codes, amounts if len(places) > _MOST_CODES or np.any(amounts % 1 > 0) else None)

    def at(self, rows: Array) -> "Track | str":
        """For these rows; plain text if they agree, or if only the first is filled in."""
        codes = self.codes[rows]
        later = np.unique(codes[1:])
        if len(later) == 0 or (len(later) == 1 and (later[0] == codes[0] or not self.cells[later[0]])):
            return self.cells[codes[0]]
        return Track(self.cells, codes, self.amounts)

    def summary(self, start: int = 0, stop: int | None = None) -> str:
        """The commonest cell of these steps, or the mean amount."""
        codes = self.codes[start:stop]
        if self.amounts is None or np.isnan(amounts := self.amounts[codes]).all():
            return self.cells[int(np.bincount(codes).argmax())]
        return number_text(float(np.nanmean(amounts)))

    @property
    def changes(self) -> Array:
        return np.diff(self.codes) != 0


@dataclass
class Recording:
    name: str
    row: int
    """Where it starts in the source, from 1."""
    facts: dict[str, Any]
    """The cell of each column: text, or a `Track`."""
    signal: Signal | Unreadable
    """With every column of numbers as a channel, so far."""
    remarks: Counter[str] = field(default_factory=Counter)
    """How many rows or cells met each fate."""


def recordings_in(log: Table, keys: Sequence[str], time: str | None, tracked: Collection[str]) -> Iterator[Recording]:
    """Rows that agree in `keys` are one recording. `tracked` columns keep their cell for each step."""
    clock = Clock.read(log, time) if time else Clock(np.arange(len(log), dtype=float))
    names = [name for name in log.columns if name not in (*keys, time, *tracked) and _holds_readings(log, name)]
    readings = np.array([_numbers(log, name) for name in names]).reshape(len(names), len(log))
    tracks = {name: Track.of(strings(log.columns[name]), log.decimal or ".") for name in tracked}
    for name, rows in _members(log, keys).items():
        facts: dict[str, Any] = {key: strings(cells[rows[:1]])[0] for key, cells in log.columns.items()}
        timed = rows[~np.isnan(clock.ticks[rows])]
        try:
            if not len(timed):
                raise HandfulError(f"{time} is empty")
            steps = Steps.of(clock.at(timed), readings[:, timed])
        except HandfulError as error:
            yield Recording(name, rows[0] + 1, facts, Unreadable("series", f"{name}: {error}"))
            continue
        values = np.array([steps.laid_out(own) for own in readings[:, timed]]).reshape(len(names), len(steps.ticks))
        rate = 1 / (steps.interval * clock.seconds) if steps.interval and clock.seconds else None
        signal = Signal(values, names, rate, clock.shown(steps.ticks), steps.breaks)
        facts |= {key: track.at(timed[steps.rows()]) for key, track in tracks.items()}
        remarks = {
            "that repeat the time of another were averaged with it": steps.repeats,
            "without a time were left out": len(rows) - len(timed),
        }
        yield Recording(name, rows[0] + 1, facts, signal, +Counter(remarks))


def _holds_readings(log: Table, name: str) -> bool:
    column = log.columns[name]
    return infer_kind(log, name) == "number" or not any(cell and cell.lower() not in ("na", "nan") for cell in column)


def _numbers(log: Table, name: str) -> Array:
    column = log.columns[name]
    cells = column[:2000].tolist() if column.dtype == object else []
    return parse_numbers(column, decimal_mark(f"{log.source}, column {name}", cells, log.decimal))


def _members(log: Table, keys: Sequence[str]) -> dict[str, Array]:
    """The rows of each recording, under its name: the first key alone, if that tells them apart."""
    if not keys:
        return {log.source: np.arange(len(log))}
    found: dict[tuple[str, ...], list[int]] = {}
    for row, key in enumerate(zip(*(_filled_down(strings(log.columns[name])) for name in keys), strict=True)):
        found.setdefault(key, []).append(row)
    alone = len({key[0] for key in found}) == len(found)
    return {key[0] if alone else "/".join(key): np.array(rows) for key, rows in found.items()}


def _filled_down(cells: Sequence[str]) -> list[str]:
    """Each in the first spelling of its name."""
    spellings: dict[str, str] = {}
    plain = {cell: spellings.setdefault(tidy(cell).casefold(), tidy(cell)) for cell in dict.fromkeys(cells)}
    last = ""
    return [last := plain[cell] or last for cell in cells]


def choose_channels(recordings: Sequence[Recording], used: Collection[str], ignored: Collection[str]) -> list[str]:
    """The columns that measure something. One that counts, names, or changes only with the label would be a leak."""
    readable = [(each, each.signal) for each in recordings if isinstance(each.signal, Signal)]
    columns: dict[str, list[tuple[Recording, Array]]] = {}
    spellings: dict[str, str] = {}
    for recording, signal in readable:
        for name, values in zip(signal.channels, signal.values, strict=True):
            columns.setdefault(spellings.setdefault(name_key(name), name), []).append((recording, values))
    wanted, unwanted = set(map(name_key, used)), set(map(name_key, ignored))
    return [
        name
        for name, own in columns.items()
        if name_key(name) not in unwanted
        and 2 * len(own) > len(readable)
        and _measures(name, own, name_key(name) in wanted)
    ]


def _measures(name: str, parts: list[tuple[Recording, Array]], wanted: bool) -> bool:
    moves, unexplained, levels = [], False, set()
    for recording, values in parts:
        known = np.flatnonzero(~np.isnan(values))
        own = np.diff(values[known])
        moves.append(own)
        levels.update(values[known[:1]].tolist())
        tracks = [
            fact.codes[known] for fact in recording.facts.values() if isinstance(fact, Track) and fact.amounts is None
        ]
        unexplained |= bool(own[~np.any([np.diff(codes) != 0 for codes in tracks] or [0 * own], axis=0)].any())
    steps = np.concatenate(moves)
    if wanted and steps.any():
        return True
    if is_time_name(name) or is_identifier_name(name):
        return False
    if not steps.any():
        return len(levels) <= 1  # a dead sensor, rather than a fact about each recording
    pace = np.median(steps)
    even = pace > 0 and np.mean(np.abs(steps - pace) < 0.1 * pace) > 0.9
    return unexplained and not (np.mean(steps >= 0) > 0.99 and (even or min(levels) > _CLOCK_READING))


def table_of(source: Table, recordings: Sequence[Recording], column: str, channels: Sequence[str]) -> Table:
    """A row for each recording, with these channels in `column`."""
    keys = set(map(name_key, channels))
    names = {name_key(name): name for each in reversed(recordings) for name in each.facts if name_key(name) not in keys}
    facts = [{name_key(name): fact for name, fact in each.facts.items()} for each in recordings]
    columns = {name: objects([own.get(key, "") for own in facts]) for key, name in names.items()}
    columns[column] = objects([_with_channels(each.signal, channels) for each in recordings])
    findings = []
    for fate, rows in sum((each.remarks for each in recordings), Counter[str]()).items():
        where = listing((each.name for each in recordings if fate in each.remarks), 3)
        findings.append(Finding("skipped", f"{count(rows, 'row')} {fate} (in {where}). Check the time column."))
    ids, rows_ = objects([each.name for each in recordings]), np.array([each.row for each in recordings])
    return source.arranged(columns, ids, rows_, findings)


def _with_channels(signal: Signal | Unreadable, channels: Sequence[str]) -> Signal | Unreadable:
    if isinstance(signal, Unreadable):
        return signal
    places = {name_key(name): place for place, name in enumerate(signal.channels)}
    if not (kept := [places[key] for key in map(name_key, channels) if key in places]):
        return signal
    return Signal(signal.values[kept], [signal.channels[at] for at in kept], signal.rate, signal.times, signal.breaks)


def natural_order(recording: Recording) -> list[Any]:
    return [int(part) if place % 2 else part for place, part in enumerate(re.split(r"(\d{1,99})", recording.name))]
