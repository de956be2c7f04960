"""Approximations of null distributions."""

import math
from typing import Any

import numpy as np


def convert_chi_square(statistic: Any, degrees: Any) -> Any:
    """The z-score with the same upper tail (Wilson and Hilferty), for numbers or arrays."""
    return (np.cbrt(statistic / degrees) - 1 + 2 / (9 * degrees)) * np.sqrt(4.5 * degrees)


def compute_threshold(test_count: float) -> float:
    """The z-score that the largest of so many null tests exceeds once in a thousand screens."""
    return math.sqrt(2 * math.log(300 * test_count))
