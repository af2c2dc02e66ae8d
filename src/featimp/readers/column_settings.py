"""Settings that point at a model's columns, and so break when a column is removed or added."""

import ast
import re
from collections.abc import Mapping, Sequence
from numbers import Number
from typing import Any

import numpy as np

from featimp.arrays import Indices
from featimp.errors import FeatureImportanceError
from featimp.readers import catboost, lightgbm, own, sklearn_forests, sklearn_linear, xgboost
from featimp.readers.identity import kind_of, kinds, library_class
from featimp.readers.independence import ONE_TO_ONE
from featimp.readers.wrappers import SEARCHES

_EACH = """monotonic_cst monotone_constraints monotone_constraint mc monotonic feature_types
    feature_weights feature_contri feature_contrib fc fp feature_penalty max_bin_by_feature
    cegb_penalty_feature_lazy cegb_penalty_feature_coupled first_feature_use_penalties
    per_object_feature_penalties""".split()
_SOME = """categorical_features categorical_feature cat_feature categorical_column cat_column
    cat_features text_features embedding_features ignored_features""".split()
_SETS = ["interaction_cst", "interaction_constraints"]
_OTHER = """forcedbins_filename forcedsplits_filename per_float_feature_quantization
    feature_name""".split()
_POINTING = {*_EACH, *_SOME, *_SETS, *_OTHER}
_HARMLESS = """class_weight class_weights class_names classes_count hidden_layer_sizes alphas Cs
    l1_ratio l1_ratios cv random_state objective loss_function eval_metric metric scoring priors
    quantile_alpha label_gain eval_at feature_range quantile_range callbacks verbose
    early_stopping_rounds y_val eval_y X_val eval_X eval_names""".split()
_ALIKE = kinds(
    "sklearn",
    """AdaBoostClassifier AdaBoostRegressor BernoulliNB CalibratedClassifierCV ComplementNB
    DummyClassifier DummyRegressor GaussianNB GradientBoostingClassifier GradientBoostingRegressor
    HistGradientBoostingClassifier HistGradientBoostingRegressor KernelRidge KNeighborsClassifier
    KNeighborsRegressor MLPClassifier MLPRegressor MultinomialNB MultiOutputClassifier
    MultiOutputRegressor NuSVC NuSVR OneHotEncoder OneVsRestClassifier Pipeline
    QuadraticDiscriminantAnalysis SimpleImputer SVC SVR TransformedTargetRegressor""",
)
_ALIKE |= ONE_TO_ONE | SEARCHES | sklearn_linear.MODELS - {"sklearn.OrthogonalMatchingPursuit"}
_ALIKE |= sklearn_forests.TREES | sklearn_forests.FORESTS | own.MODELS
_ALIKE |= catboost.WRAPPERS | lightgbm.WRAPPERS | xgboost.WRAPPERS


def treats_columns_alike(model: Any, fit_params: Mapping[str, Any]) -> bool:
    """True only for a library's own class, where no setting could point at a column."""
    is_subclass = type(model) is not library_class(model)
    if is_subclass or kind_of(model) not in _ALIKE:
        return False
    settings = {**model.get_params(deep=False), **fit_params}
    if kind_of(model) == "sklearn.Pipeline":
        return not fit_params and all(_is_neutral("", step) for _, step in model.steps)
    return all(_is_neutral(name, value) for name, value in settings.items())


def _is_neutral(name: str, value: Any) -> bool:
    if value is None or name in _HARMLESS or _is_automatic(value):
        return True
    if name in _POINTING or (isinstance(value, str) and value == "precomputed"):
        return False
    if name == "eval_set":  # a library's own kind of table can't be given fewer columns
        pairs = value if isinstance(value, list) else [value]
        return all(isinstance(pair, tuple | list) for pair in pairs)
    if hasattr(value, "get_params"):
        return treats_columns_alike(value, {})
    return isinstance(value, str | Number | np.bool_ | type)


def _is_automatic(value: Any) -> bool:
    return isinstance(value, str) and value in ("auto", "from_dtype", "pairwise", "no_interactions")


def for_copies(
    settings: Mapping[str, Any], names: Sequence[str], sources: Indices
) -> dict[str, Any]:
    """The settings that point at columns, for a table whose column j is a copy of `sources[j]`."""

    def position(column: Any) -> int:
        return names.index(column) if isinstance(column, str) else int(column)

    def copies(columns: Any) -> list[int]:
        columns = np.flatnonzero(columns) if np.asarray(columns).dtype == bool else columns
        return np.flatnonzero(np.isin(sources, [position(c) for c in columns])).tolist()

    found: dict[str, Any] = {}
    is_xgboost = "enable_categorical" in settings
    for name, given in settings.items():
        if given is None or _is_automatic(given) or name not in _POINTING:
            continue
        try:
            if name in _OTHER:
                raise ValueError("it has no form for added columns")
            value = _parse(given)
            if name in _SOME:
                found[name] = copies(value)
            elif name in _SETS:
                sets = [copies(list(columns)) for columns in value]
                # XGBoost takes positions only as text.
                found[name] = str(sets) if isinstance(given, str) or is_xgboost else sets
            else:
                if isinstance(value, Mapping):
                    by_position = {position(column): entry for column, entry in value.items()}
                    neutral = int(name == "feature_weights")
                    value = [by_position.get(at, neutral) for at in range(len(names))]
                kind = tuple if is_xgboost and name.startswith("mono") else list
                found[name] = kind(value[source] for source in sources)
        except (LookupError, SyntaxError, TypeError, ValueError) as error:
            raise FeatureImportanceError(
                f"estimator's {name}={given!r} can't be extended to shadow columns: {error}"
            ) from None
    return found


def _parse(value: Any) -> Any:
    """Boosters also take such settings as text, or as one number."""
    if isinstance(value, str):
        if value.startswith("name:"):
            return value.removeprefix("name:").split(",")
        value = ast.literal_eval(f"{{{value}}}" if re.search(":", value) else value)
    return [value] if isinstance(value, Number) else value
