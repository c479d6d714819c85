"""EDF recordings, labelled by a hypnogram beside them or by their own annotations."""

import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from handful.data import delimited
from handful.data.clocks import Clock
from handful.data.recordings import Recording
from handful.data.signals import Signal, stretched
from handful.data.table import strings
from handful.data.text import check_file
from handful.data.tracks import Track
from handful.errors import HandfulError

Stage = tuple[float, float, str]
"""Onset, duration and name."""
HYPNOGRAM = re.compile(r"(.+?)[-_. ]*hypno(gram)?\.(csv|tsv|txt|edf)", re.IGNORECASE)
_MICROVOLTS = {"v": 1e6, "mv": 1e3, "nv": 1e-3}
_UNSCORED = re.compile(r"(sleep stage )?\?|movement time|unscored", re.IGNORECASE)
_USUAL_EPOCH = 30


def read(path: Path, name: str, row: int) -> tuple[Recording, float | None]:
    """Also the seconds that an epoch lasts, if the recording is scored."""
    channels, stages = _contents(path)
    if not channels:
        raise HandfulError(f"{path} holds no signal")
    rate, steps = max(own for _, own, _ in channels), max(len(values) for _, _, values in channels)
    values = np.array([stretched(values, steps) for _, _, values in channels])
    epoch, facts, breaks = None, {}, []
    if stages := sorted(_stages_in(hypnogram) if (hypnogram := _hypnogram_of(path)) else stages):
        whole = stages[1:-1] or stages  # the ends may be cut short
        epoch = float(np.gcd.reduce([round(duration * 1000) for _, duration, _ in whole])) / 1000
        epoch = _USUAL_EPOCH if epoch % _USUAL_EPOCH == 0 or epoch < 1 else epoch
        breaks = [start] if (start := round(whole[0][0] % epoch * rate)) else []
        cells = ["", *dict.fromkeys(stage for _, _, stage in stages if stage and not _UNSCORED.fullmatch(stage))]
        codes = np.zeros(steps, np.int32)
        for onset, duration, stage in stages:
            first, last = (max(0, round(moment * rate)) for moment in (onset, onset + duration))
            codes[first:last] = cells.index(stage) if stage in cells else 0
        facts["stage"] = Track(cells, codes)
    return Recording(name, row, facts, Signal(values, [own for own, _, _ in channels], rate, None, breaks)), epoch


def _contents(path: Path) -> tuple[list[tuple[str, float, Any]], list[Stage]]:
    import edfio

    check_file(path)
    try:
        with warnings.catch_warnings(action="ignore"):
            file = edfio.read_edf(path, header_encoding="latin-1")
            channels = [
                (each.label, each.sampling_frequency, each.data * _MICROVOLTS.get(each.physical_dimension.lower(), 1))
                for each in file.signals
            ]
            stages = [(each.onset, each.duration, each.text.strip()) for each in file.annotations if each.duration]
    except Exception as error:  # the parser raises all sorts on damaged bytes
        raise HandfulError(f"{path} is not a readable EDF file") from error
    return [(label, rate, values.astype(np.float32)) for label, rate, values in channels if len(values)], stages


def _hypnogram_of(path: Path) -> Path | None:
    """Sleep-EDF pairs SC4001E0-PSG with SC4001EC-Hypnogram, where the last letter names the scorer."""
    stem = path.stem.lower()
    pattern = re.escape(stem[:-5]) + "." if stem.endswith("-psg") else re.escape(stem)
    matches = ((other, HYPNOGRAM.fullmatch(other.name)) for other in sorted(path.parent.iterdir()))
    return next((other for other, match in matches if match and re.fullmatch(pattern, match[1].lower())), None)


def _stages_in(path: Path) -> list[Stage]:
    if path.suffix.lower() == ".edf":
        return _contents(path)[1]
    table = delimited.read(path, ["onset", "duration", "stage"])
    onset, stage = table.find("onset", "start", "time"), table.find("stage", "label", "description", "annotation")
    if not onset or not stage:
        raise HandfulError(f"{path} lacks the columns onset and stage; give them, with onset in seconds")
    onsets = Clock.read(table, onset).ticks
    if duration := table.find("duration"):
        durations = Clock.read(table, duration).ticks
    else:
        durations = np.diff(onsets, append=2 * onsets[-1] - onsets[-2] if len(onsets) > 1 else np.nan)
    if np.isnan(onsets + durations).any():
        raise HandfulError(
            f"{path}, row {np.isnan(onsets + durations).argmax() + 1}: give onset and duration in seconds"
        )
    return list(zip(onsets.tolist(), durations.tolist(), strings(table.columns[stage]), strict=True))
