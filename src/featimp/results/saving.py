"""Results as pickles and as JSON, and how older formats are brought up to today's."""

import json
from dataclasses import asdict, dataclass, fields, is_dataclass
from typing import Any

import numpy as np

from featimp.errors import FeatureImportanceError
from featimp.version import __version__

FORMAT = 3


@dataclass(frozen=True)
class Provenance:
    """What made a result. None is for what doesn't apply, such as a seed that wasn't an integer."""

    method: str
    model: str
    scorer: str | None = None
    rows: int | None = None
    repeats: int | str | None = None
    seed: int | None = None
    version: str = __version__


class Saved:
    """For a result that is a frozen dataclass of plain values."""

    def to_json(self) -> str:
        """Every field as JSON text, with arrays as lists, and null for NaN."""
        return as_json(self)

    def _json_fields(self) -> dict[str, Any]:
        return {"type": type(self).__name__, "format": FORMAT, **_fields(self)}

    def __getstate__(self) -> dict[str, Any]:
        state = _fields(self)
        return {"format": FORMAT, **state, "provenance": _as_dict(state.get("provenance"))}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = upgraded(state)
        made = state.pop("provenance", None)
        vars(self).update(state, provenance=made and Provenance(**made))


def as_json(result: Any) -> str:
    return json.dumps(_plain(result), allow_nan=False)


def _as_dict(value: Any) -> dict[str, Any] | None:
    return None if value is None else asdict(value)


def _fields(value: Any) -> dict[str, Any]:
    return {field.name: getattr(value, field.name) for field in fields(value)}


def _plain(value: Any) -> Any:
    if isinstance(value, Saved) or is_dataclass(value):
        return _plain(value._json_fields() if isinstance(value, Saved) else _fields(value))
    if isinstance(value, dict):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, float | np.generic | np.ndarray):
        array = np.asarray(value)
        if array.dtype.kind == "f":
            return np.where(np.isfinite(array), array.astype(object), np.array(None)).tolist()
        return _plain((array.astype(str) if array.dtype.kind in "mM" else array).tolist())
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return value if isinstance(value, str | int | None) else str(value)


def upgraded(state: dict[str, Any]) -> dict[str, Any]:
    """The fields of today's result, from its state in any format so far."""
    known = dict(state)
    if (found := known.pop("format")) > FORMAT:
        raise FeatureImportanceError(
            f"this result was saved in format {found}, and this release of featimp reads "
            f"formats up to {FORMAT}: upgrade featimp to open it"
        )
    if found == 1:  # which left these to be told from the method's name
        method, known["notes"], known["raw"] = known["method"], (), None
        known["title"] = method.replace("_", " ").capitalize().replace("Oob", "Out-of-bag")
        is_score = method == "single_feature_importance" and known["scoring"] != "r2"
        known["zero_is_no_effect"] = not is_score
        known["needs_confirming"] = method == "mean_decrease_impurity"
    return known
