"""A linear screen of every feature, and every pair, against what the selected ones leave.

A conditional estimate takes milliseconds, and there may be millions of pairs. So the target's basis
functions are regressed on those of the selected features, and the residuals are correlated with
each function and each product of two. A score is χ² less its degrees of freedom, over 2n, which
approximates MI in nats.
"""

import numpy as np
from scipy.special import chdtri

from mutuo.inputs.columns import Column
from mutuo.inputs.variables import Variable
from mutuo.runtime.jit import reduction_kernel
from mutuo.runtime.threads import check_cancelled, run_tasks, split_range
from mutuo.sklearn.basis import compute_basis

_FEATURE_CLASSES, _TARGET_CLASSES = 4, 15
_FALSE_POSITIVE_RATE = 0.01  # in a whole search
_TILE_SIZE, _MAX_PAIRS = 512, 256  # functions on a side of a tile; pairs that are kept
_MAX_FLOPS = 5e10  # beyond it, only each feature's first function enters a pair
_TOLERANCE = 1e-4  # of a function's variance; less is rounding error


class Screen:
    def __init__(self, features: list[Variable], target: list[Column]) -> None:
        self.n, self._count = len(target[0]), len(features)
        functions = run_tasks(
            lambda feature: compute_basis(feature.columns[0], _FEATURE_CLASSES),
            features,
            "features",
        )
        self._owners = np.repeat(
            np.arange(len(functions)), [len(function) for function in functions]
        )
        self._functions = np.concatenate(functions)
        self._squared_norms = np.einsum("ij,ij->i", self._functions, self._functions, dtype=float)
        self._residual_norms = (
            self._squared_norms.copy()
        )  # after regression on the selected features
        targets = np.concatenate([compute_basis(column, _TARGET_CLASSES) for column in target])
        self._residuals = targets / np.linalg.norm(targets, axis=1, keepdims=True).astype(float)
        self._basis = np.full((1, self.n), self.n**-0.5)
        self._is_selected = np.zeros(len(self._functions), bool)
        self._pairs, self._pair_scores = np.empty((2, 0), np.intp), np.empty(0)  # of functions
        self._last_search = np.inf, 0  # residual variance and regressor count
        self._rank_pairs()

    def compute_threshold(self, test_count: float) -> float:
        """The score that the best of `test_count` irrelevant features seldom exceeds."""
        degrees = max(len(self._residuals), 1)
        return float(chdtri(degrees, _FALSE_POSITIVE_RATE / max(test_count, 1)) - degrees) / (
            2 * self.n
        )

    def compute_tolerances(self) -> np.ndarray:
        """By feature: the share of its variance that the selected ones do not predict."""
        residual, total = (
            self._sum_by_feature(norms) for norms in (self._residual_norms, self._squared_norms)
        )
        return np.asarray(np.clip(residual / np.maximum(total, _TOLERANCE), 0, 1))

    def score_features(self) -> np.ndarray:
        """By feature: its own score, from partial correlations."""
        whitened = self._whiten_residuals()
        squares = ((self._functions @ whitened.T) ** 2).sum(axis=1)
        is_free = self._residual_norms > _TOLERANCE * self._squared_norms
        scores = np.where(
            is_free, squares / np.maximum(self._residual_norms, _TOLERANCE) - len(whitened), 0
        )
        return self._sum_by_feature(scores / (2 * self.n))

    def score_interactions(self) -> np.ndarray:
        """By feature: the best significant score of its product with a selected one."""
        scores_by_key = np.zeros(self._count)
        for own, other in (self._pairs, self._pairs[::-1]):
            np.maximum.at(
                scores_by_key, self._owners[own], self._pair_scores * self._is_selected[other]
            )
        return np.where(
            scores_by_key > self.compute_threshold(len(self._functions) * self._is_selected.sum()),
            scores_by_key,
            0,
        )

    def find_pairs(self, max_count: int) -> list[tuple[int, int, float]]:
        """The best significant pairs of unselected features, with their scores."""
        is_significant = self._pair_scores > self.compute_threshold(len(self._functions) ** 2 / 2)
        scores_by_key: dict[tuple[int, int], float] = {}
        for pair in np.flatnonzero(is_significant & ~self._is_selected[self._pairs].any(axis=0)):
            first, second = self._owners[self._pairs[:, pair]].tolist()
            scores_by_key.setdefault((first, second), float(self._pair_scores[pair]))
        return [(*owners, score) for owners, score in scores_by_key.items()][:max_count]

    def select(self, feature: int) -> None:
        """Regress out the feature, and its significant products with those selected before."""
        own, earlier = np.flatnonzero(self._owners == feature), np.flatnonzero(self._is_selected)
        for function in own:
            self._project_out(self._functions[function])
        first, second = np.repeat(own, len(earlier)), np.tile(earlier, len(own))
        is_significant = self._score_products(first, second) > self.compute_threshold(len(first))
        for i, j in zip(first[is_significant], second[is_significant], strict=True):
            self._project_out(self._functions[i] * self._functions[j])
        self._is_selected[own] = True
        self._pairs = np.hstack(
            [self._pairs, self._search_pairs(own, np.flatnonzero(~self._is_selected))]
        )
        self._rank_pairs()

    def _project_out(self, regressor: np.ndarray) -> None:
        remainder = regressor - (self._basis @ regressor) @ self._basis
        if (size := remainder @ remainder) > _TOLERANCE * (regressor @ regressor) and 2 * len(
            self._basis
        ) < self.n:
            remainder /= size**0.5
            self._basis = np.vstack([self._basis, remainder])
            self._residuals -= np.outer(self._residuals @ remainder, remainder)
            self._residual_norms -= (self._functions @ remainder.astype(np.float32)) ** 2

    def _whiten_residuals(self) -> np.ndarray:
        """The residuals, uncorrelated and of variance 1."""
        sizes, axes = np.linalg.eigh(self._residuals @ self._residuals.T)
        kept = sizes > _TOLERANCE
        whitened = (axes[:, kept] * (self.n / sizes[kept]) ** 0.5).T @ self._residuals
        return np.asarray(whitened, np.float32)

    def _sum_by_feature(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self._owners, values, self._count).astype(float)

    def _score_products(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Of products of functions. Each sum is studentized, so that a few rows prove nothing."""
        whitened, scores = self._whiten_residuals(), np.zeros(len(first))
        for span in split_range(len(first), _MAX_PAIRS):
            part = slice(span.start, span.stop)
            products = self._functions[first[part]] * self._functions[second[part]]
            products -= products.mean(axis=1, keepdims=True)
            for owners in (self._owners[first[part]], self._owners[second[part]]):
                self._remove_own_effects(products, owners)
            squares = (products @ whitened.T) ** 2 / (products**2 @ (whitened**2).T + _TOLERANCE)
            scores[part] = (squares - 1).sum(axis=1) / (2 * self.n)
        return scores

    def _remove_own_effects(self, products: np.ndarray, owners: np.ndarray) -> None:
        """Otherwise a feature times its copy would look like an interaction."""
        starts, stops = (np.searchsorted(self._owners, owners, side) for side in ("left", "right"))
        for offset in range(int((stops - starts).max())):
            indexes = np.minimum(starts + offset, stops - 1)
            _subtract_projections(products, self._functions, indexes, self._squared_norms)

    def _rank_pairs(self) -> None:
        """All pairs are searched again once the residuals have changed substantially."""
        unexplained, regressor_count = float((self._residuals**2).sum()), len(self._basis)
        if unexplained < self._last_search[0] / 2 or regressor_count > 4 * self._last_search[1]:
            functions = np.arange(len(self._functions))
            if len(functions) ** 2 / 2 * self._residuals.size > _MAX_FLOPS:
                functions = np.unique(self._owners, return_index=True)[1]
            self._pairs = np.hstack([self._pairs, self._search_pairs(functions, functions)])
            self._last_search = unexplained, regressor_count
        self._pairs = np.unique(np.sort(self._pairs, axis=0), axis=1)
        scores = self._score_products(*self._pairs)
        best = _find_largest(scores)
        self._pairs, self._pair_scores = self._pairs[:, best], scores[best]

    def _search_pairs(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The pairs of functions whose products best follow the residuals, as two rows."""
        whitened = self._whiten_residuals()
        row_tiles, column_tiles = (
            [
                index_list[span.start : span.stop]
                for span in split_range(len(index_list), _TILE_SIZE)
            ]
            for index_list in (rows, columns)
        )
        tiles = [
            (a, b) for a in row_tiles for b in column_tiles if rows is not columns or a[0] <= b[0]
        ]

        def search_tile(tile: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
            a, b = tile
            left_functions, right_functions = self._functions[a], self._functions[b].T
            squares = np.zeros((len(a), len(b)), np.float32)
            for residual in whitened:
                check_cancelled()
                squares += ((left_functions * residual) @ right_functions) ** 2
            is_allowed = np.less if rows is columns else np.not_equal
            allowed = np.flatnonzero(is_allowed(self._owners[a, None], self._owners[b]))
            top = allowed[_find_largest(squares.ravel()[allowed])]
            return np.array([a[top // len(b)], b[top % len(b)]]), squares.ravel()[top]

        if not tiles:
            return np.empty((2, 0), np.intp)
        pairs, squares = zip(*run_tasks(search_tile, tiles, "pairs"), strict=True)
        return np.hstack(pairs)[:, _find_largest(np.concatenate(squares))]


@reduction_kernel
def _subtract_projections(
    products: np.ndarray, functions: np.ndarray, indexes: np.ndarray, squared_norms: np.ndarray
) -> None:
    """Of each product on functions[indexes[i]]."""
    for item in range(len(products)):
        product, function, total = products[item], functions[indexes[item]], np.float32(0)
        for row in range(len(product)):
            total += product[row] * function[row]
        slope = np.float32(total / squared_norms[indexes[item]])
        for row in range(len(product)):
            product[row] -= slope * function[row]


def _find_largest(values: np.ndarray) -> np.ndarray:
    """The indexes of the `_MAX_PAIRS` largest; of equal ones, the first."""
    cutoff = np.partition(values, -_MAX_PAIRS)[-_MAX_PAIRS] if len(values) > _MAX_PAIRS else -np.inf
    above = np.flatnonzero(values >= cutoff)
    return above[np.argsort(-values[above], kind="stable")[:_MAX_PAIRS]]
