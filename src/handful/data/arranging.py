"""From a table as it was saved to one with a row an example.

Wavelength columns become a spectrum, the rows of a log become a recording, and long recordings become windows.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np

from handful.data import item_files
from handful.data.clips import AUDIO_SUFFIXES, VIDEO_SUFFIXES, Clip, clips_in
from handful.data.clocks import is_time_name, time_column
from handful.data.cutting import cut, window_for_labels
from handful.data.kinds import held_kind, infer_kind, words_of_name
from handful.data.recordings import Recording, Track, choose_channels, natural_order, recordings_in, table_of
from handful.data.roles import LABEL_NAMES, is_group, named_columns
from handful.data.schema import CLIPS, TABULAR, Arrangement, Schema
from handful.data.signals import Signal, SignalForm, has_names
from handful.data.table import Table, name_key, objects, strings
from handful.data.wavelengths import spectra_down, with_spectra
from handful.data.window import Window
from handful.errors import HandfulError, count, listing
from handful.options import Options, as_list

_RECORDING_NAME = re.compile(r"(recording|segment|series|sequence|trial|clip|gesture)( ?(id|no\.?|nr|number))?")
_FEWEST_STEPS = 8


def arranged(table: Table, labels: Sequence[str], options: Options) -> tuple[Table, Arrangement, Options]:
    """For data with no model yet. Also returns the options that still apply to the new table."""
    in_seconds = _counts_seconds(table)
    unwanted = [part for name in as_list(options.ignore) for part in (name, *name.split(","))]
    ignored = {found for name in (*unwanted, *labels) if (found := table.find(name))}
    if not (options.series or options.window):
        table = _with_any_spectra(table, ignored)
    elif options.window:
        table = _with_clips(table, [name for name in table.columns if name not in ignored])
    files = next(
        (name for name in table.columns if name not in ignored and item_files.names_item_files(table, name)), None
    )
    if files and (spectra := item_files.spectra_in(table, files)):
        table, files = _with_items(table, files, spectra), None

    splitter, epochs = _Splitter(labels or LABEL_NAMES, options.series, options.time, options.group), list[float]()
    if files:
        loose = table.listed_files and not (table.find("label") or options.series or options.window or options.time)
        recordings, epochs = item_files.recordings_from(table, files, splitter, timed=loose)
    elif splitter.is_log(table, bool(options.window)):
        recordings = sorted(splitter(table), key=natural_order)
    else:
        recordings = []
    if recordings:
        table, options = _gathered(table, recordings, files, unwanted, options)
        table = replace(table, usual_label="stage") if epochs else table

    window = _window(table, options, epochs, in_seconds)
    arrangement = Arrangement(splitter.keys, splitter.found_time, window) if recordings else Arrangement(window=window)
    return replace(cut(table, window, to_the_end=False), settled=True), arrangement, options


def rearranged(table: Table, schema: Schema, *, labelled: bool) -> Table:
    """As the data that `schema` was inferred from."""
    if table.settled or not schema.inputs("series", "spectrum", *CLIPS):
        return table
    plan, group = schema.arrangement, schema.one("group")
    labels = [field.name for field in schema.having("label")] + list(LABEL_NAMES)
    for field in schema.inputs("spectrum", "series"):
        name = table.find(field.name)
        if name and held_kind(table.columns[name]):
            continue
        listed = [name] if name else list(table.columns)
        files = next((own for own in listed if table.listed_files or item_files.names_item_files(table, own)), None)
        if files and field.kind == "spectrum":
            if not (spectra := item_files.spectra_in(table, files)):
                raise HandfulError(f"{table.source} holds the wrong kind of file; the model reads spectra")
            table = _with_items(table, files, spectra)
        elif field.kind == "spectrum":
            table = _with_any_spectra(table, ())
        elif not any(held_kind(column) for column in table.columns.values()):
            splitter = _Splitter(labels, plan.series, plan.time, group.name if group else None, strict=False)
            form = SignalForm(**field.form)
            if files:
                recordings = item_files.recordings_from(table, files, splitter, timed=False)[0]
            else:
                _require_channels(table, form)
                recordings = list(splitter(table))
            found = {name_key(name) for each in recordings for name in getattr(each.signal, "channels", ())}
            by_name = not found.isdisjoint(map(name_key, form.channels))
            channels = form.channels if by_name else choose_channels(recordings, (), ())
            table = table_of(table, recordings, files or table.unused_name(field.name), channels)
    if plan.window and (fields := schema.inputs(*CLIPS)):
        table = _with_clips(
            table, [name for field in fields if (name := table.find(field.name))] or list(table.columns)
        )
    return replace(cut(table, plan.window, to_the_end=not labelled), settled=True)


def with_window(schema: Schema, table: Table, given: str | float) -> Schema:
    """For a timeline over `table`, in other windows than the model was fitted on."""
    if not (fields := schema.inputs("series", *CLIPS)):
        raise HandfulError("--window cuts recordings, and this model reads none; leave it out")
    window = Window.parse(given, fields[0].kind in CLIPS or _counts_seconds(table))
    rate = fields[0].form.get("rate")
    return replace(schema, arrangement=replace(schema.arrangement, window=window.at_rate(rate) if rate else window))


def _counts_seconds(table: Table) -> bool:
    """A bare --window counts rows, unless the recordings have none."""
    firsts = (cell for column in table.columns.values() for cell in column[:20] if isinstance(cell, str))
    return any(cell.lower().endswith((".edf", *AUDIO_SUFFIXES, *VIDEO_SUFFIXES)) for cell in firsts)


def _require_channels(table: Table, form: SignalForm) -> None:
    if has_names(form.channels) and (missing := [name for name in form.channels if not table.find(name)]):
        raise HandfulError(
            f"{table.source} lacks {count(len(missing), 'channel')} that the model reads: {listing(missing, 200)}; "
            f"add {'it' if len(missing) == 1 else 'them'} (found: {listing(table.columns, 8)})"
        )


def _with_any_spectra(table: Table, ignored: Collection[str]) -> Table:
    if not ignored and (down := spectra_down(table)):
        names = objects(list(down) if len(down) > 1 else [table.source])
        return table.arranged({"spectrum": objects(list(down.values()))}, names, np.arange(1, len(down) + 1))
    return with_spectra(table, ignored)


def _with_clips(table: Table, names: list[str]) -> Table:
    for name in names:
        if (kind := infer_kind(table, name)) in CLIPS:
            table = _with_items(table, name, clips_in(table, name, kind).tolist())
    return table


def _with_items(table: Table, name: str, items: Sequence[object]) -> Table:
    return table.arranged(table.columns | {name: objects(items)}, table.given_ids(name), np.arange(1, len(table) + 1))


def _gathered(
    table: Table, recordings: list[Recording], files: str | None, unwanted: list[str], options: Options
) -> tuple[Table, Options]:
    used = [part for name in as_list(options.use) for part in name.split(",")]
    channels = choose_channels(recordings, used, unwanted)
    signals = [each.signal for each in recordings]
    if not channels and not any(isinstance(signal, Signal) and len(signal.values) == 1 and files for signal in signals):
        reason = next((signal.error for signal in signals if not isinstance(signal, Signal)), None)
        raise HandfulError(
            f"{table.source}: {reason or 'no column of numbers changes within a recording; check --series'}"
        )
    gathered = table_of(table, recordings, files or table.unused_name("signal"), channels)
    if table.listed_files and not table.find("label"):  # the labels come from within the files
        gathered = replace(gathered, listed_files=False, named=True)
    keys = set(map(name_key, channels))
    return gathered, replace(options, time=None, use=[name for name in used if name_key(name) not in keys])


def _window(table: Table, options: Options, epochs: list[float], in_seconds: bool) -> Window | None:
    cells = [cell for column in table.columns.values() if column.dtype == object for cell in column]
    signals = [cell for cell in cells if isinstance(cell, Signal)]
    if options.window and not signals and not any(isinstance(cell, Clip) for cell in cells):
        raise HandfulError(f"--window cuts recordings, and {table.source} holds none; leave it out")
    if options.window:
        window = Window.parse(options.window, in_seconds)
    elif epochs:
        window = Window(seconds=min(epochs))
    elif tracks := [cell for cell in cells if isinstance(cell, Track)]:
        window = window_for_labels(tracks)
    else:
        return None
    return window.at_rate(SignalForm.of(signals).rate) if signals else window


class _Splitter:
    """Finds the recordings in logs, and remembers by which columns."""

    def __init__(
        self,
        labels: Iterable[str],
        series: str | Sequence[str] | None,
        time: str | None,
        group: str | None,
        strict: bool = True,
    ) -> None:
        self.labels, self.group, self.strict = list(labels), group, strict
        self.keys, self.time, self.found_time = as_list(series), time, time

    def is_log(self, table: Table, windowed: bool) -> bool:
        """Unless told so, only if it has a clock, and long runs under a name such as `recording`."""
        if [key.lower() for key in self.keys] == ["none"] and not windowed:
            self.keys = []
            return False
        if not self.keys and any(map(held_kind, table.columns.values())):
            return False
        key = self._usual_key(table)
        if self.keys or windowed or (key and self._looks_like_log(table, key)):
            self.keys = self.keys or as_list(key)
            return True
        return False

    def _looks_like_log(self, table: Table, key: str) -> bool:
        if not (time := time_column(table)) or self.time not in (None, time):
            return False

        def distinct(*names: str) -> int:
            return len(set(zip(*(strings(table.columns[name]) for name in names), strict=True)))

        labels, recordings = filter(None, map(table.find, self.labels)), distinct(key)
        return (
            distinct(key, time) >= _FEWEST_STEPS * recordings
            and distinct(key, *labels) == recordings
            and all(infer_kind(table, name) in TABULAR for name in table.columns)
        )

    def _usual_key(self, log: Table) -> str | None:
        labels = {log.find(name) for name in self.labels}
        return next(
            (name for name in log.columns if name not in labels and _RECORDING_NAME.fullmatch(words_of_name(name))),
            None,
        )

    def __call__(self, log: Table) -> Iterable[Recording]:
        labels = list(dict.fromkeys(filter(None, map(log.find, self.labels))))
        if [key.lower() for key in self.keys] == ["none"]:
            keys = []
        elif self.strict and self.keys:
            keys = named_columns(log, self.keys, "--series")
        else:
            keys = list(filter(None, map(log.find, self.keys)))
        time = log.require(self.time, "--time") if self.time and self.strict else log.find(self.time or "")
        time = self.found_time = time or time_column(log)
        # Trials are often numbered anew for each subject.
        owners = [name for name in log.columns if not is_time_name(name) and is_group(log, name, infer_kind(log, name))]
        keys += [
            name for name in (*owners, log.find(self.group or ""), log.find("split")) if name and name not in labels
        ]
        return recordings_in(log, list(dict.fromkeys(keys)), time, labels)
