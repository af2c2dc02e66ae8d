"""What made a result, which every public method records in it."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from numbers import Integral
from typing import Any, ParamSpec, TypeVar

from featimp.results.saving import Provenance

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def provenance_of(method: str, model: Any, X: Any, n_repeats: Any, seed: Any) -> Provenance:
    return Provenance(
        method,
        f"{type(model).__module__.partition('.')[0]}.{type(model).__qualname__}",
        rows=None if X is None else int(X.shape[0] if hasattr(X, "shape") else len(X)),
        repeats=int(n_repeats) if isinstance(n_repeats, Integral) else n_repeats,
        seed=int(seed) if isinstance(seed, Integral) else None,
    )


def recorded(method: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """For a method that takes the model first, and gives a result or a dict of them."""
    signature = inspect.signature(method)

    @wraps(method)
    def recording(*args: Arguments.args, **others: Arguments.kwargs) -> Any:
        found = method(*args, **others)
        given = signature.bind(*args, **others)
        given.apply_defaults()
        facts = map(given.arguments.get, ("X", "n_repeats", "random_state"))
        made = provenance_of(method.__name__, given.args[0], *facts)
        return _with(made, found)

    return recording


def _with(made: Provenance, found: Any) -> Any:
    if type(found) is dict:
        return {name: _with(made, each) for name, each in found.items()}
    made = replace(made, scorer=getattr(found, "scoring", None))
    held = {name: getattr(found, name, None) for name in ("raw", "whole", "parts")}
    inner = {name: _with(made, each) for name, each in held.items() if each is not None}
    return replace(found, provenance=made, **inner)
