"""scikit-learn's linear models, logistic models and GLMs."""

from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier

from featimp.arrays import Array
from featimp.models import links
from featimp.models.parts import Affine, Function, Inputs, Link, Model, Unreadable
from featimp.readers.encoding import encoded, validated
from featimp.readers.families import reads
from featimp.readers.identity import kind_of, kinds

_GLMS = kinds("sklearn", "GammaRegressor PoissonRegressor TweedieRegressor")
_MULTINOMIAL = kinds(
    "sklearn", "LinearDiscriminantAnalysis LogisticRegression LogisticRegressionCV"
)
_PLAIN = kinds(
    "sklearn",
    """ARDRegression BayesianRidge ElasticNet ElasticNetCV HuberRegressor Lars LarsCV Lasso
    LassoCV LassoLars LassoLarsCV LassoLarsIC LinearRegression LinearSVC LinearSVR
    MultiTaskElasticNet MultiTaskElasticNetCV MultiTaskLasso MultiTaskLassoCV
    OrthogonalMatchingPursuit OrthogonalMatchingPursuitCV PassiveAggressiveClassifier
    PassiveAggressiveRegressor Perceptron QuantileRegressor Ridge RidgeCV RidgeClassifier
    RidgeClassifierCV SGDClassifier SGDRegressor TheilSenRegressor""",
)
MODELS = _GLMS | _MULTINOMIAL | _PLAIN


@reads(MODELS)
def read_linear(model: Any, inputs: Inputs) -> Model:
    coefficients = model.coef_.toarray() if sparse.issparse(model.coef_) else model.coef_
    dtype = np.result_type(coefficients, model.intercept_, np.float32)
    weights = np.array(np.atleast_2d(coefficients).T, dtype, order="C")
    intercept = np.broadcast_to(model.intercept_, weights.shape[1]).astype(np.float64)
    if not (np.isfinite(weights).all() and np.isfinite(intercept).all()):
        raise Unreadable("a coefficient isn't finite")
    raw = Affine(encoded(model, inputs, partial(validated, model, "numeric")), weights, intercept)
    if is_classifier(model):
        _require_one_label(model, len(intercept))
        return links.classifier(model, raw, _probabilities(model), links.best_class)
    is_glm = kind_of(model) in _GLMS
    return {"predict": Link(raw, links.inverse_link(model._base_loss)) if is_glm else raw}


def _require_one_label(model: Any, n_outputs: int) -> None:
    binarizer = getattr(model, "_label_binarizer", None)
    if binarizer is not None and binarizer.y_type_.startswith("multilabel"):
        raise Unreadable("the classifier has several outputs")
    if n_outputs != (1 if len(model.classes_) == 2 else len(model.classes_)):
        raise Unreadable("the coefficients don't match the classes")


def _probabilities(model: Any) -> Function:
    each = _modified_huber if getattr(model, "loss", None) == "modified_huber" else links.sigmoid
    if len(model.classes_) == 2:
        return links.chain(links.scaled(2), each) if is_halved(model) else each
    if kind_of(model) in _MULTINOMIAL and not _is_one_against_the_rest(model):
        return links.softmax
    return links.chain(each, links.shares)


def is_halved(model: Any) -> bool:
    """Whether its score is half the log-odds: a softmax of two classes, before scikit-learn 1.8."""
    return getattr(model, "multi_class", None) == "multinomial" and len(model.classes_) == 2


def _is_one_against_the_rest(model: Any) -> bool:
    """As a logistic regression could be before scikit-learn 1.8."""
    return getattr(model, "multi_class", None) == "ovr" or model.solver == "liblinear"


def _modified_huber(raw: Array) -> Array:
    return np.asarray((np.clip(raw, -1, 1) + 1) / 2)
