"""Array operations for kernels, which cannot allocate."""

import numpy as np

from mutuo.runtime.jit import reduction_kernel


@reduction_kernel
def dot(a: np.ndarray, b: np.ndarray) -> float:
    """Over the length of a."""
    total = 0.0
    for index in range(len(a)):
        total += a[index] * b[index]
    return total
