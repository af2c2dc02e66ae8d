"""Models that hold other models."""

from typing import Any

import numpy as np

from featimp.arrays import Array
from featimp.models import links
from featimp.models.parts import Inputs, Link, Model, Unreadable
from featimp.readers.encoding import as_array
from featimp.readers.families import FAMILIES, Family, read, reads
from featimp.readers.identity import kinds
from featimp.readers.steps import PIPELINES, through_steps

SEARCHES = kinds(
    "sklearn",
    "BaseSearchCV GridSearchCV RandomizedSearchCV HalvingGridSearchCV HalvingRandomSearchCV",
)


@reads(
    PIPELINES,
    holds="steps",
    final=lambda model: (f"{model.steps[-1][0]}__", model.steps[-1][1]),
)
def read_pipeline(model: Any, inputs: Inputs) -> Model:
    return read(model.steps[-1][1], through_steps(model.steps[:-1], inputs))


@reads(
    SEARCHES,
    holds="best_estimator_",
    final=lambda model: ("", getattr(model, "best_estimator_", model.estimator)),
)
def read_search(model: Any, inputs: Inputs) -> Model:
    return read(model.best_estimator_, inputs)


@reads(kinds("sklearn", "FrozenEstimator"), holds="estimator", final=lambda m: ("", m.estimator))
def read_frozen(model: Any, inputs: Inputs) -> Model:
    return read(model.estimator, inputs)


@reads(
    kinds("sklearn", "RFE RFECV"),
    holds="estimator_",
    final=lambda model: ("", getattr(model, "estimator_", model.estimator)),
)
def read_elimination(model: Any, inputs: Inputs) -> Model:
    return read(model.estimator_, through_steps([("", model)], inputs))


@reads(kinds("sklearn", "TransformedTargetRegressor"), holds="regressor_ transformer_")
def read_transformed_target(model: Any, inputs: Inputs) -> Model:
    def restore(raw: Array) -> Array:
        restored = model.transformer_.inverse_transform(raw.reshape(-1, raw.shape[-1]).copy())
        return np.asarray(restored).reshape(*raw.shape[:-1], -1)

    # An inverse of the user's own is called on the outputs, and must take each row alone.
    some = np.linspace(0.5, 1, 4 * model.transformer_.n_features_in_).reshape(4, -1)
    if not np.allclose(restore(some)[:2], restore(some[:2]), equal_nan=True):
        raise Unreadable("the target's inverse transform isn't row by row")
    slope = float(np.fmax.reduce(2 * np.ptp(restore(some), axis=0), initial=1e-300))
    return {"predict": Link(read(model.regressor_, inputs)["predict"], restore, slope=slope)}


@reads(kinds("sklearn", "FixedThresholdClassifier TunedThresholdClassifierCV"), holds="estimator_")
def read_threshold(model: Any, inputs: Inputs) -> Model:
    parts = read(getattr(model, "estimator_", model.estimator), inputs)
    wanted = model._get_response_method()
    method = next(m for m in ([wanted] if isinstance(wanted, str) else wanted) if m in parts)
    if is_tuned := hasattr(model, "best_threshold_"):
        threshold, label = model.best_threshold_, model._curve_scorer._get_pos_label()
    else:
        threshold, label = model.threshold, model.pos_label
    if not is_tuned and threshold == "auto":
        threshold = 0.5 * (method == "predict_proba")
    is_second = label is None or label == model.classes_[1]

    def score(outputs: Array) -> Array:
        if is_second:
            return links.last(outputs)
        return links.both_of_two(outputs)[..., :1] if method == "predict_proba" else -outputs

    def vote(scores: Array) -> Array:
        return np.asarray((scores >= threshold) == is_second, np.int64)

    return parts | {"predict": Link(Link(parts[method], score), vote, threshold)}


@reads(kinds("sklearn", "RANSACRegressor"), holds="estimator_")
def read_inlier_fit(model: Any, inputs: Inputs) -> Model:
    return read(model.estimator_, as_array(model, inputs))


# These have no reader, but may be called on many copies of the rows at once.
for names, holds in {
    "ColumnTransformer": "transformers_",
    "FeatureUnion": "transformer_list",
    "_CalibratedClassifier": "estimator",
    "ClassifierChain MultiOutputClassifier OutputCodeClassifier RegressorChain": "estimators_",
}.items():
    FAMILIES.update(dict.fromkeys(kinds("sklearn", names), Family(holds=holds)))
