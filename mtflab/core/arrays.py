"""The array type used in annotations, and a little statistics."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

_SD_PER_MAD = 1.4826


def robust_sd(values: Array, axis: int | None = None) -> Any:
    """Standard deviation of the Gaussian bulk, unmoved by outliers."""
    deviations = np.abs(values - np.median(values, axis=axis, keepdims=True))
    return _SD_PER_MAD * np.median(deviations, axis=axis)


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())
