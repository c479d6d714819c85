"""Harmonics against noise, from how well a stretch of sound matches a later one (Boersma's cross-correlation)."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from handful.encoders.speech.periodicity import LONGEST_PERIOD, best_of, frames_of, heights_of, peaks_of
from handful.views import Array

_PADDED, _CANDIDATES = 512, 3
_SILENCE = 0.1
_REACH, _FINE = 24, 8  # samples each side that interpolation uses, and its steps in a sample


def periodic_shares(sound: Array) -> Array:
    """[frame, (the share of its energy that repeats, its largest swing)]. The sound's largest swing must be 1."""
    frames = frames_of(sound, 2 * LONGEST_PERIOD)[0]
    heights = heights_of(frames)
    loud = heights > _SILENCE
    return np.column_stack([_highest(_correlations(frames[loud])), heights[loud]])


def harmonics_to_noise(shares: Array, heights: Array) -> Array:
    """In dB, for the frames that are loud enough. A quieter frame must be more periodic to count."""
    shares = shares[shares > np.maximum(2 - heights / _SILENCE, 0)].clip(1e-6, 1 - 1e-6)
    return 10 * np.log10(shares / (1 - shares))


def _correlations(frames: Array) -> Array:
    """[frame, lag]: of the frame's first half with each later stretch."""
    frames = frames.astype(np.float64)
    spectra = np.fft.rfft(frames, _PADDED) * np.fft.rfft(frames[:, :LONGEST_PERIOD], _PADDED).conj()
    running = np.pad(np.cumsum(frames**2, axis=1), ((0, 0), (1, 0)))
    energies = running[:, LONGEST_PERIOD:] - running[:, :-LONGEST_PERIOD]
    return np.fft.irfft(spectra)[:, : LONGEST_PERIOD + 1] / np.sqrt(energies * energies[:, :1] + 1e-12)


def _highest(correlations: Array) -> Array:
    """At 30 dB a peak is within 0.001 of 1, which a parabola through whole samples cannot resolve."""
    heights = peaks_of(correlations)[1]
    frames, lags = best_of(heights, _CANDIDATES)
    padded = np.pad(correlations, ((0, 0), (_REACH, _REACH)), "reflect")
    around = sliding_window_view(padded, 2 * _REACH + 1, axis=1)[frames, lags + 1]
    fine = around.reshape(-1, 2 * _REACH + 1) @ _interpolation()
    exact = peaks_of(fine)[1].max(axis=1).reshape(lags.shape)
    return np.where(np.isfinite(heights[frames, lags]), exact, 0).max(axis=1)


@cache
def _interpolation() -> Array:
    distances = np.arange(-_REACH, _REACH + 1)[:, None] - np.linspace(-1, 1, 2 * _FINE + 1)
    return np.sinc(distances) * np.cos(np.pi / 2 * distances / (_REACH + 1)) ** 2
