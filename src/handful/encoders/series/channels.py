"""What the names of channels tell: which are the points of a landmark track, and which the axes of one sensor."""

import re
from collections.abc import Sequence

import numpy as np

from handful.views import Array, unit_rows

_AXIS = re.compile(
    r"(?P<before>[xyz])[ _.-]?(?P<number>\d+)|(?P<stem>.*?)[ _.-]?(?P<after>[xyz])(?P<rest>\d*| ?[(\[].*)"
)
_SENSOR = re.compile(r".*(acc|gyr|mag|grav|rot|vel|ori|quat|force|torque|imu).*|[agmw]\d?")
_FEWEST_POINTS = 4


def _by_stem(channels: Sequence[str]) -> dict[str, list[int]]:
    """The places of the x, y and perhaps z of each stem."""
    found: dict[str, dict[str, int]] = {}
    for place, name in enumerate(channels):
        if match := _AXIS.fullmatch(name.lower()):
            stem = match["number"] or match["stem"] + match["rest"]
            found.setdefault(stem, {})[match["before"] or match["after"]] = place
    return {stem: [own[axis] for axis in sorted(own)] for stem, own in found.items() if {"x", "y"} <= set(own)}


def landmarks(channels: Sequence[str]) -> list[list[int]]:
    """[point, axis], or nothing if these channels are no track of points."""
    points = [places for stem, places in _by_stem(channels).items() if not _SENSOR.fullmatch(stem)]
    return [places[: min(map(len, points))] for places in points] if len(points) >= _FEWEST_POINTS else []


def vectors(channels: Sequence[str]) -> list[list[int]]:
    """[sensor, axis], for those with three axes."""
    return [] if landmarks(channels) else [places for places in _by_stem(channels).values() if len(places) == 3]


def with_geometry(values: Array, points: Array, sensors: Array) -> Array:
    """Landmarks lose their position and size but keep their movement. Sensors gain channels that ignore tilt."""
    if points.size:
        own, values = np.nan_to_num(values[points]), values.copy()
        centre = own.mean(axis=0)
        size = np.median(np.sqrt(np.square(own - centre).sum(axis=1).mean(axis=0))) or 1
        values[points] = (own - centre) / size
        return np.vstack([values, (centre - centre.mean(axis=1, keepdims=True)) / size])
    if not sensors.size:
        return values
    # A worn sensor sits differently on each person. The first vector's mean, mostly gravity, points the same way.
    own = values[sensors]
    sizes, along = np.linalg.norm(own, axis=1), unit_rows(own[0].mean(axis=1)) @ own
    return np.vstack([values, sizes, along, np.sqrt(np.maximum(sizes**2 - along**2, 0))])
