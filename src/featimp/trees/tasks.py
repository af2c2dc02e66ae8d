"""The two tasks: what a classifier and a regressor make of y, and of the trees' mean."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.validation import column_or_1d

from featimp.arrays import Array, Floats
from featimp.errors import FeatureImportanceError
from featimp.inputs.vectors import as_outputs, as_weights, distinct_labels
from featimp.trees.base import TreeModel
from featimp.trees.growing import Targets


@dataclass(kw_only=True, eq=False, repr=False)
class TreeClassifier(ClassifierMixin, TreeModel):  # type: ignore[misc]
    criterion: str = "gini"
    class_weight: Mapping[Any, float] | str | None = None

    _criteria = ("gini", "entropy", "log_loss")
    _oob_attribute = "oob_decision_function_"
    _oob_metric = staticmethod(accuracy_score)

    def predict_proba(self, X: Any) -> Floats:
        """Rows by `classes_`: each class's share of the row's leaf, averaged over the trees."""
        return self._average(X)

    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def predict(self, X: Any) -> Array:
        """The likeliest class of each row; among equals, the first."""
        return self._decide(self.predict_proba(X))

    def _decide(self, means: Floats) -> Array:
        # Over two columns, argmax takes as long as a tree does.
        best = means[:, 1] > means[:, 0] if means.shape[1] == 2 else means.argmax(axis=1)
        return np.asarray(self.classes_.take(best))

    def _training_targets(self, y: Array, weights: Floats | None) -> tuple[Targets, dict[str, Any]]:
        if y.size != len(y):
            raise FeatureImportanceError(f"y must be one column of classes, got shape {y.shape}")
        y = y if y.ndim == 1 else column_or_1d(y, warn=True)
        classes, numbers = distinct_labels(y, "y")
        fractional = (label for label in classes.tolist() if isinstance(label, float | complex))
        if any(label != round(label.real) for label in fractional):
            raise FeatureImportanceError(
                "Unknown label type: y must hold classes, got continuous values, which need a "
                "regressor"
            )
        balance = self.class_weight == "balanced_subsample" and self.bootstrap
        if self.class_weight is not None and not balance:
            by_class = self._class_weights(classes, y, np.bincount(numbers, weights))
            weights = by_class[numbers] * (1 if weights is None else weights)
        targets = Targets(numbers.astype(np.float64)[:, None], len(classes), weights, balance)
        return targets, {"classes_": classes, "n_classes_": len(classes), "n_outputs_": 1}

    def _class_weights(self, classes: Array, y: Array, masses: Array) -> Any:
        if isinstance(self.class_weight, Mapping):
            given = compute_class_weight(dict(self.class_weight), classes=classes, y=y)
            return as_weights(given, len(classes), "class_weight")
        share = masses.sum() / max(1, np.count_nonzero(masses))
        return np.divide(share, masses, out=np.zeros(len(classes)), where=masses > 0)


@dataclass(kw_only=True, eq=False, repr=False)
class TreeRegressor(RegressorMixin, TreeModel):  # type: ignore[misc]
    criterion: str = "squared_error"

    _criteria = ("squared_error",)
    _oob_attribute = "oob_prediction_"
    _oob_metric = staticmethod(r2_score)

    def predict(self, X: Any) -> Floats:
        """The mean target of each row's leaf, averaged over the trees."""
        return self._decide(self._average(X))

    def _decide(self, means: Floats) -> Floats:
        return means[:, 0] if self.n_outputs_ == 1 else means

    def _training_targets(self, y: Array, weights: Floats | None) -> tuple[Targets, dict[str, Any]]:
        targets = as_outputs(y)
        return Targets(targets, 0, weights), {"n_outputs_": targets.shape[1]}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


def class_numbers(y: Array, classes: Array) -> Floats:
    """One column of positions in `classes`, with -1 for any other label."""
    labels, inverse = np.unique(y.reshape(-1), return_inverse=True)
    numbers = {label: number for number, label in enumerate(classes.tolist())}
    return np.array([[numbers.get(label, -1)] for label in labels.tolist()], np.float64)[inverse]
