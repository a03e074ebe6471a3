"""The window and the mel filter bank of a recipe, in double precision."""

import numpy as np
from numpy.typing import NDArray

from melmill.recipe import MelSpec

Doubles = NDArray[np.float64]

# Slaney's scale is linear up to the knee, and then gains 27 mels for each factor of 6.4.
_KNEE_HZ, _KNEE_MEL, _LOG_STEP = 1000.0, 15.0, np.log(6.4) / 27


def hann(spec: MelSpec) -> Doubles:
    """Return the periodic Hann window, in the middle of `n_fft` zeros."""
    window = np.zeros(spec.n_fft)
    start = (spec.n_fft - spec.win_length) // 2
    window[start : start + spec.win_length] = np.hanning(spec.win_length + 1)[:-1]
    return window


def mel_edges(spec: MelSpec, sample_rate: int) -> Doubles:
    """Return `n_mels` + 2 frequencies in Hz: band j rises from edge j, peaks at j + 1 and ends at j + 2."""
    ends = np.array([spec.fmin, (spec.filter_rate or sample_rate) / 2 if spec.fmax is None else spec.fmax])
    if spec.scale == "htk":
        low, high = np.log1p(ends / 700)
        return 700 * np.expm1(np.linspace(low, high, spec.n_mels + 2))
    above = np.log(np.maximum(ends / _KNEE_HZ, 1)) / _LOG_STEP
    low, high = np.minimum(ends / _KNEE_HZ, 1) * _KNEE_MEL + above
    mels = np.linspace(low, high, spec.n_mels + 2)
    return _KNEE_HZ * np.where(mels < _KNEE_MEL, mels / _KNEE_MEL, np.exp((mels - _KNEE_MEL) * _LOG_STEP))


def mel_filters(spec: MelSpec, sample_rate: int) -> Doubles:
    """Return the triangular filters, [bands, bins]."""
    edges = mel_edges(spec, sample_rate)[:, None]
    low, peak, high = edges[:-2], edges[1:-1], edges[2:]
    hertz = np.arange(spec.n_fft // 2 + 1) * ((spec.filter_rate or sample_rate) / spec.n_fft)
    triangles = np.maximum(0, np.minimum((hertz - low) / (peak - low), (high - hertz) / (high - peak)))
    return triangles * (2 / (high - low)) if spec.norm == "area" else triangles
