"""Orthonormal functions of a column's normal scores, for regressions and test statistics."""

import math

import numpy as np

from mutuo.preprocessing.ranks import NOMINAL, Ranks
from mutuo.runtime.jit import reduction_kernel

BASIS_SIZE = 4


def compute_row_basis(ranks: Ranks) -> np.ndarray:
    """(column, BASIS_SIZE, row), with the linear function first.

    A column with too few levels for a function has zeros in its place, and a nominal one has none.
    """
    basis = np.empty((ranks.column_count, BASIS_SIZE, ranks.row_count), np.float32)
    roots, lengths = np.ones((1, ranks.row_count), np.float32), ranks.statistics["row_count"].copy()
    _fill_basis(ranks.statistics, ranks.scores, roots, lengths, basis)
    return basis


def compute_level_basis(ranks: Ranks, scores: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The same by level, from the (column, level) `scores` and `sizes`."""
    basis = np.zeros((ranks.column_count, BASIS_SIZE, scores.shape[1]), np.float32)
    roots = np.sqrt(sizes, dtype=np.float32)
    _fill_basis(ranks.statistics, scores, roots, np.count_nonzero(sizes, axis=1), basis)
    return np.asarray(basis / np.maximum(roots, 1)[:, None])


@reduction_kernel
def _fill_basis(
    statistics: np.ndarray,
    scores: np.ndarray,
    roots: np.ndarray,
    lengths: np.ndarray,
    basis: np.ndarray,
) -> None:
    """Gram-Schmidt on the score s and powers of s / sqrt(2 + s²), whose tails are bounded.

    Each score represents roots² rows, and its functions are left multiplied by `roots`.
    """
    for column in range(len(basis)):
        if statistics[column].kind == NOMINAL:
            continue
        functions, length, constant = basis[column], lengths[column], roots[column % len(roots)]
        n = np.float32(statistics[column].row_count)
        for index in range(length):
            score, root = np.float32(scores[column, index]), constant[index]
            bounded = score / np.float32(math.sqrt(np.float32(2) + score * score))
            square = root * bounded * bounded
            functions[0, index], functions[1, index] = root * score, square
            functions[2, index], functions[3, index] = square * bounded, square * bounded * bounded
        for degree in range(BASIS_SIZE):
            function = functions[degree]
            for lower in range(-1, degree + 1):
                other, product = constant if lower < 0 else functions[lower], np.float32(0)
                for index in range(length):
                    product += function[index] * other[index]
                product /= n
                for index in range(length if lower < degree else 0):
                    function[index] -= product * other[index]
            is_defined = degree < statistics[column].level_count - 1 and product > 1e-10
            scale = np.float32(1 / math.sqrt(product) if is_defined else 0)
            for index in range(length):
                function[index] *= scale
