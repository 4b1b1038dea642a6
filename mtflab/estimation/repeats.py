"""Finds the photographs that repeat one view, even hand-held or at another exposure."""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy import fft
from scipy.sparse.csgraph import connected_components

from mtflab.core.arrays import Array
from mtflab.frames.frame import Frame

_THUMBNAIL, _SAMPLES_PER_CELL = 96, 4
_MOST_CYCLES = 14  # across the frame: low enough for a slight turn to change little
_LEAST_LIKENESS = 0.55  # different scenes stay below 0.4


def fingerprint(frame: Frame) -> Array:
    """The speckle of a thumbnail's amplitude spectrum, as a unit vector. A shift changes only the phases."""
    # An even step stays on one colour of a mosaic.
    step = 2 * max(min(frame.pixels.shape[:2]) // (2 * _THUMBNAIL * _SAMPLES_PER_CELL), 1)
    samples = np.atleast_3d(frame.pixels[::step, ::step]).mean(2, dtype=np.float32)
    thumbnail = cv2.resize(samples, (_THUMBNAIL, _THUMBNAIL), interpolation=cv2.INTER_AREA)
    light = np.sqrt(thumbnail - thumbnail.min())
    window = np.outer(*[np.hanning(_THUMBNAIL)] * 2)
    kept = np.arange(-_MOST_CYCLES, _MOST_CYCLES + 1)
    spectrum = fft.fft2((light - light.mean()) * window)[np.ix_(kept, kept)]
    amplitude = np.abs(spectrum) * np.hypot(kept, kept[:, None])  # level, as scenes fall off with frequency
    speckle = (amplitude / (cv2.blur(amplitude, (5, 5)) + 1e-9)).ravel()
    speckle -= speckle.mean()
    return (speckle / (np.linalg.norm(speckle) + 1e-9)).astype(np.float32)


def scenes_of(fingerprints: Sequence[Array]) -> Array:
    """A number for each photograph, shared by those that a chain of likeness joins."""
    prints = np.stack(fingerprints)
    return connected_components(prints @ prints.T > _LEAST_LIKENESS, directed=False)[1]
