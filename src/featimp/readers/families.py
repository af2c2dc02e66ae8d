"""The one table of what featimp knows about each class of model, and what follows from it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar, get_args

import numpy as np
from sklearn.utils.validation import check_is_fitted

from featimp.models.parts import Called, Inputs, Method, Model, Unreadable
from featimp.readers.encoding import unreadable_on_error, unreadable_state
from featimp.readers.identity import is_classifier, kind_of, require_original

Reader: TypeAlias = Callable[[Any, Inputs], Model]
AnyReader = TypeVar("AnyReader", bound=Reader)


@dataclass(frozen=True)
class Family:
    """Classes that add nothing across rows to the estimators that they hold."""

    reader: Reader | None = None
    holds: str = ""  # the attributes with those estimators
    # For a wrapper that passes on one estimator's outputs, score and arguments of `fit`: the prefix
    # that those arguments take, and the estimator.
    final: Callable[[Any], tuple[str, Any]] | None = None


FAMILIES: dict[str, Family] = {}


def reads(kinds: Iterable[str], **facts: Any) -> Callable[[AnyReader], AnyReader]:
    """Enter a reader in the table, with the other fields of its `Family`."""

    def enter(reader: AnyReader) -> AnyReader:
        FAMILIES.update(dict.fromkeys(kinds, Family(reader, **facts)))
        return reader

    return enter


def family_of(model: Any) -> Family:
    return FAMILIES.get(kind_of(model), Family())


def read(model: Any, inputs: Inputs) -> Model:
    """A fitted model's parts. Whatever can't be read is a part that is called, and says why."""
    name = type(model).__name__
    try:
        if (reader := family_of(model).reader) is None:
            raise Unreadable(f"there is no reader for {name}")
        require_original(model)
        with unreadable_on_error(unreadable_state(model)):
            if not hasattr(model, "is_fitted"):  # CatBoost's own reader asks
                check_is_fitted(model)
            if hasattr(model, "predict_proba") and np.size(getattr(model, "classes_", ())) == 1:
                raise Unreadable(f"{name} was fitted on a single class")
            return reader(model, inputs)
    except Unreadable as error:
        reason = f"{error}; the steps before it ran only once" if inputs.before else str(error)
    classes = getattr(model, "classes_", None) if is_classifier(model) else None
    classes = classes if isinstance(classes, np.ndarray) and classes.ndim == 1 else None
    offered = [method for method in get_args(Method) if hasattr(model, method)]
    return {method: Called(inputs, model, method, classes, reason) for method in offered}


def nested(model: Any) -> Iterator[Any]:
    """The model, and the estimators that it calls, at any depth."""
    yield model
    for attribute in family_of(model).holds.split():
        held = getattr(model, attribute, NotImplemented)
        for member in held if isinstance(held, list | tuple) else [held]:
            member = member[1] if isinstance(member, tuple) else member
            if member is not None and not isinstance(member, str):  # such as "passthrough"
                yield from nested(member)


def route_to_final(model: Any) -> tuple[str, Any]:
    """The prefix by which arguments of `fit` reach the final estimator, and that estimator."""
    if (final := family_of(model).final) is None:
        return "", model
    prefix, inner = final(model)
    rest, last = route_to_final(inner)
    return prefix + rest, last


def final_estimator(model: Any) -> Any:
    """The estimator at the end of any pipelines and searches, fitted or not."""
    return route_to_final(model)[1]
