"""The held-out log score of discriminant analysis (the bound of Barber and Agakov)."""

import math

import numpy as np

from mutuo.estimators import linalg
from mutuo.estimators.estimate import Estimate
from mutuo.estimators.multivariate.variates import correct_learning_loss
from mutuo.estimators.pair import VariablePair
from mutuo.runtime.threads import run_tasks

FOLD_COUNT = 8
_MAX_CLASSES, _MIN_CLASS_SIZE = 1000, 4  # the other classes are merged into one
MAX_QUADRATIC_CLASSES = 30
_SHRINKAGES = (0.001, 0.05, 0.3, 0.7)  # of the pooled covariance, towards a sphere
_POOLINGS = (0.05, 0.3, 0.6)  # of a class's own covariance, towards the pooled one
_TEMPERATURE_STEPS = range(-3, 16)  # log densities are scaled by 0.7 to these powers
_MIN_PROBABILITY_RATIO = 0.005  # so that one misclassified row has a bounded loss


def estimate_discriminant(pair: VariablePair, floor: float = 0.0) -> Estimate:
    """y is read as classes."""
    classes = _merge_rare_classes(pair.y.ranks.levels[0])
    if not (class_count := classes.max() + 1) > 1:
        return Estimate(math.nan)
    rows, pca = pair.sample_rows(max(2_000_000 // class_count, 5000)), pair.x.robust_pca
    folds = pair.sampler.take_rows(rows).assign_folds(FOLD_COUNT, pair.settings.seed)
    features, classes = (
        pca.whitened.take(rows, axis=1) * np.sqrt(pca.variances)[:, None],
        classes[rows],
    )
    is_quadratic = (
        class_count <= MAX_QUADRATIC_CLASSES
        and len(features) ** 2 * class_count < 20 * len(rows)
        and pair.hessian_metrics[0] is not None
    )
    model_count = len(_SHRINKAGES) + is_quadratic * len(_POOLINGS)
    log_densities = np.empty((model_count, len(rows), class_count), np.float32)

    def predict_fold(fold: int) -> None:
        is_test = folds == fold
        log_densities[:, is_test] = _compute_log_densities(
            features[:, ~is_test],
            classes[~is_test],
            features[:, is_test],
            class_count,
            is_quadratic,
        )

    run_tasks(predict_fold, np.unique(folds).tolist(), threaded=features.size > 1e5)
    prior = (np.bincount(classes, minlength=class_count) / len(rows)).astype(np.float32)
    terms, steps = [], [0]
    for density in log_densities:  # each model's temperature is near that of the last
        model_terms, step = _score_calibrated(density, classes, prior, steps[-1])
        terms.append(model_terms)
        steps.append(step)
    model = int(np.argmax([term.mean() for term in terms]))
    mi, n = float(terms[model].mean()), len(rows) * pair.sampler.effective_fraction
    error = float(terms[model].std()) / math.sqrt(n)
    if mi > 2 * error:
        in_sample = _compute_log_densities(features, classes, features, class_count, is_quadratic)
        scores = _score_calibrated(in_sample[model], classes, prior, steps[model + 1])[0]
        mi = correct_learning_loss(mi, scores.mean())
    entropy = float(pair.y.ranks.statistics["entropy"][0])
    return Estimate(
        min(mi, entropy), error, 0.8 * error, error / 2, min(len(features), class_count - 1)
    )


def _score_calibrated(
    log_densities: np.ndarray, classes: np.ndarray, prior: np.ndarray, step: int
) -> tuple[np.ndarray, int]:
    """By row, ln p(class | x) - ln p(class) at the best temperature; and that temperature's step.

    The search climbs from the given step.
    """
    log_densities = (log_densities - log_densities.max(axis=1, keepdims=True)).astype(np.float32)
    densities, rows = np.empty_like(log_densities), np.arange(len(classes))

    def score(step: int) -> np.ndarray:
        np.multiply(log_densities, np.float32(0.7**step), out=densities)
        np.exp(np.maximum(densities, -60, out=densities), out=densities)
        ratios = (densities[rows, classes] / (densities @ prior)).astype(float)
        return np.asarray(np.log((1 - _MIN_PROBABILITY_RATIO) * ratios + _MIN_PROBABILITY_RATIO))

    best, start = score(step), step
    for direction in (1, -1):
        while step + direction in _TEMPERATURE_STEPS:
            if (terms := score(step + direction)).mean() <= best.mean():
                break
            best, step = terms, step + direction
        if step != start:
            break
    return best, step


def _merge_rare_classes(classes: np.ndarray) -> np.ndarray:
    sizes = np.bincount(classes)
    largest = np.argsort(-sizes, kind="stable")[:_MAX_CLASSES]
    is_kept = np.zeros(len(sizes), bool)
    is_kept[largest] = sizes[largest] >= _MIN_CLASS_SIZE
    return np.unique(np.where(is_kept[classes], classes, -1), return_inverse=True)[1]


def _compute_log_densities(
    training: np.ndarray,
    classes: np.ndarray,
    test: np.ndarray,
    class_count: int,
    is_quadratic: bool,
) -> list[np.ndarray]:
    """For each model, by test row and class, up to a term that the classes share."""
    sizes = np.bincount(classes, minlength=class_count)
    means = (
        training @ (classes[:, None] == np.arange(class_count)).astype(float) / np.maximum(sizes, 1)
    )
    within = training - means[:, classes]
    pooled = linalg.compute_covariance(within, within)
    variances, axes = np.linalg.eigh(pooled)
    log_densities, rotated_means, rotated_test = [], axes.T @ means, test.T @ axes
    for shrinkage in _SHRINKAGES:
        shrunk = (1 - shrinkage) * variances + shrinkage * variances.mean() + 1e-12
        weights = rotated_means / shrunk[:, None]
        log_densities.append(rotated_test @ weights - (rotated_means * weights).sum(axis=0) / 2)
    if is_quadratic:
        members = (within[:, classes == label] for label in range(class_count))
        covariances = (
            np.array([member @ member.T for member in members])
            / np.maximum(sizes - 1, 1)[:, None, None]
        )
        pooled += (0.02 * variances.mean() + 1e-12) * np.eye(len(pooled))
        for pooling in _POOLINGS:
            roots = np.linalg.cholesky((1 - pooling) * covariances + pooling * pooled)
            whitened = np.linalg.inv(roots) @ (test - means.T[:, :, None])
            log_volumes = np.log(roots.diagonal(axis1=1, axis2=2)).sum(axis=1)
            log_densities.append(-0.5 * np.einsum("cij,cij->jc", whitened, whitened) - log_volumes)
    return log_densities
