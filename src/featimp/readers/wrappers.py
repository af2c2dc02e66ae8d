"""Models that hold other models."""

from typing import Any

import numpy as np

from featimp.arrays import Array
from featimp.models.parts import Inputs, Link, Model, Unreadable
from featimp.readers.families import FAMILIES, Family, read, reads
from featimp.readers.identity import kinds
from featimp.readers.steps import through_steps

SEARCHES = kinds(
    "sklearn",
    "BaseSearchCV GridSearchCV RandomizedSearchCV HalvingGridSearchCV HalvingRandomSearchCV",
)


@reads(
    kinds("sklearn", "Pipeline"),
    holds="steps",
    final=lambda model: (f"{model.steps[-1][0]}__", model.steps[-1][1]),
)
def read_pipeline(model: Any, inputs: Inputs) -> Model:
    *steps, final = (step for _, step in model.steps)
    return read(final, through_steps(steps, inputs))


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
    return read(model.estimator_, through_steps([model], inputs))


@reads(kinds("sklearn", "TransformedTargetRegressor"), holds="regressor_ transformer_")
def read_transformed_target(model: Any, inputs: Inputs) -> Model:
    def restore(raw: Array) -> Array:
        restored = model.transformer_.inverse_transform(raw.reshape(-1, raw.shape[-1]).copy())
        return np.asarray(restored).reshape(*raw.shape[:-1], -1)

    # An inverse of the user's own is called on the outputs, and must take each row alone.
    some = np.linspace(0.5, 1, 4 * model.transformer_.n_features_in_).reshape(4, -1)
    if not np.allclose(restore(some)[:2], restore(some[:2]), equal_nan=True):
        raise Unreadable("the target's inverse transform isn't row by row")
    return {"predict": Link(read(model.regressor_, inputs)["predict"], restore)}


# These have no reader, but may be called on many copies of the rows at once.
for names, holds in {
    "ColumnTransformer": "transformers_",
    "FeatureUnion": "transformer_list",
    "_CalibratedClassifier": "estimator",
    "CalibratedClassifierCV": "calibrated_classifiers_",
    "StackingClassifier StackingRegressor": "estimators_ final_estimator_",
    "FixedThresholdClassifier RANSACRegressor TunedThresholdClassifierCV": "estimator_",
    """AdaBoostClassifier AdaBoostRegressor ClassifierChain MultiOutputClassifier
    MultiOutputRegressor OneVsOneClassifier OneVsRestClassifier OutputCodeClassifier RegressorChain
    VotingClassifier VotingRegressor""": "estimators_",
}.items():
    FAMILIES.update(dict.fromkeys(kinds("sklearn", names), Family(holds=holds)))
