"""scikit-learn's metrics that are compiled, by the names of their functions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from featimp._core import Average, Loss
from featimp.arrays import Array, Indices
from featimp.readers.identity import SKLEARN_RELEASE
from featimp.scoring.delegated import Delegated
from featimp.scoring.metrics import Metric, RowMetric
from featimp.scoring.quantiles import quantiles
from featimp.scoring.ranks import ClassRankings, MedianError, Ranking, Undefined
from featimp.scoring.sums import (
    AGREEMENTS,
    Agreement,
    Cells,
    Confusion,
    ExplainedVariance,
    RootMeanSquare,
    SeveralLabels,
)

_AVERAGES = {"binary": Average.BINARY, "macro": Average.MACRO, "weighted": Average.WEIGHTED}


@dataclass(frozen=True)
class Entry:
    """`build` takes the metric as scikit-learn would compute it, for classes their codes too, and
    the `options` that were given. It gives None where scikit-learn has a rule of its own."""

    build: Callable[..., Metric | None]
    options: str = ""
    reads: str = "numbers"  # or "labels", "probabilities", "scores" or "groups"
    is_loss: bool = False


def _mean_loss(loss: Loss, exact: Delegated, parameter: float = 0.0) -> RowMetric | None:
    truth = exact.target.numbers
    if loss == Loss.TWEEDIE:
        special = {0.0: Loss.SQUARED_ERROR, 1.0: Loss.POISSON, 2.0: Loss.GAMMA}
        loss, is_valid = special.get(parameter, loss), not 0 < parameter < 1 and truth.shape[1] == 1
        if not is_valid or (parameter >= 1 and truth.min() < (5e-324 if parameter >= 2 else 0)):
            return None
    if (loss == Loss.SQUARED_LOG_ERROR and truth.min() <= -1) or (
        loss == Loss.PINBALL and not 0 <= parameter <= 1
    ):
        return None
    return RowMetric(exact.view, exact.target, (loss, parameter), truth)


def _explained(metric: RowMetric | None, constant: Array) -> RowMetric | None:
    """One minus the loss as a share of the loss of predicting a constant."""
    if metric is None or not np.ptp(metric.truth[metric.target.shares > 0], axis=0).all():
        return None
    null = metric.by_output(np.tile(constant, (len(metric.truth), 1)))
    if not (null.sum(axis=1) > 0).all():
        return None
    return RowMetric(metric.view, metric.target, metric.loss, metric.truth, 1.0, null)


def _r2(exact: Delegated) -> RowMetric | None:
    mean = exact.target.shares @ exact.target.numbers
    return _explained(_mean_loss(Loss.SQUARED_ERROR, exact), mean)


def _deviance(exact: Delegated, power: float = 0) -> RowMetric | None:
    return _mean_loss(Loss.TWEEDIE, exact, power)


def _explained_deviance(exact: Delegated, power: float = 0) -> RowMetric | None:
    return _explained(_deviance(exact, power), exact.target.shares @ exact.target.numbers)


def _pinball(exact: Delegated, alpha: float = 0.5) -> RowMetric | None:
    return _mean_loss(Loss.PINBALL, exact, alpha)


def _explained_pinball(exact: Delegated, alpha: float = 0.5) -> RowMetric | None:
    target, metric = exact.target, _pinball(exact, alpha)
    # Before 1.9, scikit-learn's constant is interpolated unless there are weights.
    weights = target.weights if SKLEARN_RELEASE < (1, 9) else target.shares
    return metric and _explained(metric, quantiles(target.numbers, [alpha], weights)[0])


def _root(loss: Loss, exact: Delegated) -> Metric | None:
    squares = _mean_loss(loss, exact)
    return squares and RootMeanSquare(exact, squares)


def _labels(exact: Delegated) -> list[Any]:
    assert exact.view.classes is not None
    return list(exact.view.classes.tolist())


def _class_loss(loss: Loss, exact: Delegated, codes: Indices, k: int = 2, **_: Any) -> Any:
    if codes.ndim == 2:
        return SeveralLabels(exact, (0, 0, 0), "exactly")
    if len(_labels(exact)) < 2 or (loss == Loss.BEYOND_TOP and len(_labels(exact)) == 2 > k):
        return None
    best = float(loss in (Loss.MISMATCH, Loss.BEYOND_TOP))
    return RowMetric(exact.view, exact.target, (loss, k), codes[:, None].astype(float), best)


def _explained_class_loss(loss: Loss, exact: Delegated, codes: Indices, **_: Any) -> Any:
    priors = np.bincount(codes, exact.target.shares, len(_labels(exact)))
    return _explained(_class_loss(loss, exact, codes), priors)


def _blend(
    exact: Delegated,
    codes: Indices,
    beta: float = 1.0,
    is_union: bool = False,
    average: str | None = "binary",
    pos_label: Any = 1,
    zero_division: Any = 0,
) -> Metric | None:
    """The F-score, which is precision where `beta` is 0 and recall where it is infinite."""
    recall_part = 1 - 1 / (1 + beta**2)
    if zero_division not in (0, "warn"):
        return None
    if codes.ndim == 2:
        parts = (-1.0, 1.0, 1.0) if is_union else (0.0, recall_part, 1 - recall_part)
        return None if average in (None, "binary") else SeveralLabels(exact, parts, str(average))
    labels = _labels(exact)
    if average == "micro" and is_union:
        return Cells(exact, lambda fp, tn, fn, tp: (tn + tp) / (2 - tn - tp), codes)
    if average == "micro":
        return _class_loss(Loss.MISMATCH, exact, codes)  # type: ignore[no-any-return]
    is_binary = average == "binary"
    if average not in _AVERAGES:
        return None
    if is_binary and not (len(labels) == 2 and pos_label in labels):
        return None
    kind = _AVERAGES[average], recall_part, is_union
    return Confusion(exact.view, exact.target, kind, codes, is_binary and labels.index(pos_label))


def _counts(average: Average, exact: Delegated, codes: Indices) -> Metric | None:
    kind = average, 1.0, False
    return Confusion(exact.view, exact.target, kind, codes) if codes.ndim == 1 else None


def _ratio(formula: Callable[..., Any], exact: Delegated, codes: Indices) -> Metric | None:
    return Cells(exact, formula, codes) if codes.ndim == 1 and len(_labels(exact)) == 2 else None


def _rankings(
    is_precision: bool,
    exact: Delegated,
    codes: Indices,
    average: str | None = "macro",
    multi_class: str = "raise",
    pos_label: Any = 1,
) -> Metric | None:
    labels, view, target = _labels(exact), exact.view, exact.target
    is_scored = np.bincount(codes, target.shares, len(labels)) > 0
    is_weighted, by_pairs = average == "weighted", multi_class == "ovo"
    if not (is_scored.sum() > 1 if is_weighted and multi_class == "ovr" else is_scored.all()):
        return None if is_precision or by_pairs else Undefined(exact)
    if len(labels) == 2:
        if is_precision and pos_label not in labels:
            return None
        positive = labels.index(pos_label) if is_precision else 1
        return Ranking(view, target, is_precision, codes, positive)
    is_valid = pos_label == 1 if is_precision else multi_class != "raise"
    is_valid &= not by_pairs or target.weights is None
    is_valid &= is_precision or view.form == "predict_proba"
    if len(labels) < 2 or not is_valid or average not in ("macro", "weighted"):
        return None
    parts = [Ranking(view, target, is_precision, codes, code) for code in range(len(labels))]
    return ClassRankings(parts, codes, is_weighted, by_pairs)


_loss = partial(Entry, is_loss=True)
_of_labels = partial(Entry, reads="labels")
_of_chances = partial(Entry, reads="probabilities")
_AVERAGING = "average pos_label zero_division"

CATALOGUE = {
    "mean_squared_error": _loss(partial(_mean_loss, Loss.SQUARED_ERROR)),
    "mean_absolute_error": _loss(partial(_mean_loss, Loss.ABSOLUTE_ERROR)),
    "mean_absolute_percentage_error": _loss(partial(_mean_loss, Loss.PERCENTAGE_ERROR)),
    "mean_squared_log_error": _loss(partial(_mean_loss, Loss.SQUARED_LOG_ERROR)),
    "mean_pinball_loss": _loss(_pinball, "alpha"),
    "mean_poisson_deviance": _loss(partial(_deviance, power=1)),
    "mean_gamma_deviance": _loss(partial(_deviance, power=2)),
    "mean_tweedie_deviance": _loss(_deviance, "power"),
    "root_mean_squared_error": _loss(partial(_root, Loss.SQUARED_ERROR)),
    "root_mean_squared_log_error": _loss(partial(_root, Loss.SQUARED_LOG_ERROR)),
    "median_absolute_error": _loss(MedianError),
    "max_error": _loss(lambda exact: None),
    "r2_score": Entry(_r2),
    "explained_variance_score": Entry(ExplainedVariance),
    "d2_absolute_error_score": Entry(_explained_pinball),
    "d2_pinball_score": Entry(_explained_pinball, "alpha"),
    "d2_tweedie_score": Entry(_explained_deviance, "power"),
    "accuracy_score": _of_labels(partial(_class_loss, Loss.MISMATCH)),
    "balanced_accuracy_score": _of_labels(partial(_counts, Average.BALANCED)),
    "matthews_corrcoef": _of_labels(partial(_counts, Average.MATTHEWS)),
    "precision_score": _of_labels(partial(_blend, beta=0), _AVERAGING),
    "recall_score": _of_labels(partial(_blend, beta=np.inf), _AVERAGING),
    "f1_score": _of_labels(_blend, _AVERAGING),
    "fbeta_score": _of_labels(_blend, f"beta {_AVERAGING}"),
    "jaccard_score": _of_labels(partial(_blend, is_union=True), _AVERAGING),
    "positive_likelihood_ratio": _of_labels(
        partial(_ratio, lambda fp, tn, fn, tp: tp / (fn + tp) / (fp / (fp + tn)))
    ),
    "negative_likelihood_ratio": _of_labels(
        partial(_ratio, lambda fp, tn, fn, tp: -fn / (fn + tp) / (tn / (fp + tn))), is_loss=True
    ),
    "log_loss": _of_chances(partial(_class_loss, Loss.LOG_LOSS), is_loss=True),
    "brier_score_loss": _of_chances(partial(_class_loss, Loss.BRIER), "pos_label", is_loss=True),
    "d2_log_loss_score": _of_chances(partial(_explained_class_loss, Loss.LOG_LOSS)),
    "d2_brier_score": _of_chances(partial(_explained_class_loss, Loss.BRIER), "pos_label"),
    "top_k_accuracy_score": Entry(partial(_class_loss, Loss.BEYOND_TOP), "k", "scores"),
    "roc_auc_score": Entry(partial(_rankings, False), "average multi_class", "scores"),
    "average_precision_score": Entry(partial(_rankings, True), "average pos_label", "scores"),
    **{name: Entry(partial(Agreement, name=name), reads="groups") for name in AGREEMENTS},
}
