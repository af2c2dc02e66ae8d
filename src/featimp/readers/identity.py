"""Which library class a model is, and whether it still behaves as that class does.

Classes are matched by name, so no other library is imported just to ask.
"""

import re
from collections.abc import Iterable
from functools import cache
from inspect import getattr_static
from typing import Any

import sklearn
from sklearn.utils.fixes import parse_version

from featimp.models.parts import Unreadable

SKLEARN_RELEASE: tuple[int, ...] = parse_version(sklearn.__version__).release
BOOSTERS = frozenset({"lightgbm.Booster", "xgboost.Booster", "catboost.CatBoost"})
_LIBRARIES = frozenset(
    """sklearn lightgbm xgboost catboost featimp imblearn category_encoders feature_engine
    skrub""".split()
)
_ENTRY_POINTS = frozenset({"predict", "predict_proba", "decision_function", "transform"})
_ON_THE_WAY = re.compile(
    r"_?(raw_|inplace_)?predict(_proba\w*|_init|_iterations)?|_?decision_function|_?transform"
    r"|_validate_X_predict|_preprocess_X|_linear_predictor|_encode|_get_iteration_range"
    r"|get_booster|get_support"
)


def library_class(model: Any) -> type | None:
    """The nearest of the model's classes that comes from a known library."""
    return next((cls for cls in type(model).__mro__ if _package(cls) in _LIBRARIES), None)


def kind_of(model: Any) -> str:
    """That class as "library.Name", or "" if there is none."""
    cls = library_class(model)
    return f"{_package(cls)}.{cls.__name__}" if cls else ""


def kinds(library: str, names: str) -> frozenset[str]:
    return frozenset(f"{library}.{name}" for name in names.split())


def replaced_method(model: Any, owner: type | None = None) -> str | None:
    """A method behind the model's outputs that was overridden or patched, if there is one."""
    for name in _watched(owner or library_class(model) or object):
        method = getattr_static(model, name, None)
        if method is not None and not _is_original(method, name):
            return name
    return None


def require_original(model: Any, owner: type | None = None) -> None:
    if name := replaced_method(model, owner):
        cls, original = type(model), getattr_static(owner or library_class(model), name, None)
        if name not in vars(model) and getattr_static(cls, name) is not original:
            where = f"{cls.__module__}.{cls.__name__}"
            raise Unreadable(f"there is no reader for the {name} of {where}")
        raise Unreadable(f"{cls.__name__}.{name} is patched")


def estimator_type(model: Any) -> str | None:
    """From its tags, or from the attribute that libraries had before those."""
    if hasattr(model, "__sklearn_tags__"):
        return model.__sklearn_tags__().estimator_type  # type: ignore[no-any-return]
    return getattr(model, "_estimator_type", None)


def is_classifier(model: Any) -> bool:
    return estimator_type(model) == "classifier"


def distinct(members: Iterable[Any]) -> list[Any]:
    """One member for each class, and any that have a method of their own: enough to check all."""
    by_class: dict[object, Any] = {}
    for member in members:
        watched = _watched(library_class(member) or object)
        is_plain = getattr(member, "__dict__", {}).keys().isdisjoint(watched)
        by_class[type(member) if is_plain else id(member)] = member
    return list(by_class.values())


def _package(cls: type) -> str:
    return str(cls.__module__).partition(".")[0]


@cache
def _watched(cls: type) -> tuple[str, ...]:
    return tuple(sorted(_ENTRY_POINTS | set(filter(_ON_THE_WAY.fullmatch, dir(cls)))))


def _is_original(method: Any, name: str) -> bool:
    # `functools.wraps` copies a function's name and module, but not its globals.
    method = getattr(method, "fn", method)  # scikit-learn's conditional methods
    while hasattr(method, "__globals__") and not hasattr(method, "__self__"):
        if method.__globals__.get("__name__", "").partition(".")[0] not in _LIBRARIES:
            return False
        if not hasattr(method, "__wrapped__"):
            return bool(method.__name__ == name)
        method = method.__wrapped__
    return False
