"""A model's raw output: what it has before its link, as a weighted sum of its leaves' outputs."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from featimp.arrays import Array, Floats
from featimp.models.parts import Concat, Function, Leaf, Link, Part

_STEP = 2.0**20  # so large that an offset costs a slope no digits


@dataclass(frozen=True)
class RawOutput:
    """`offset` plus each leaf's outputs times its matrix. `links` lead from there to the answer."""

    matrices: dict[Leaf, Floats]
    offset: Floats
    links: tuple[Function, ...]

    @property
    def is_logarithm(self) -> bool:
        values: Array = np.array([[0.5], [2.0]]).repeat(len(self.offset), axis=1)
        expected = np.exp(values)
        for link in self.links:
            values = link(values)
        return values.shape == expected.shape and np.allclose(values, expected)


def raw_output(part: Part, widths: Mapping[Leaf, int]) -> RawOutput | None:
    """None where members are combined after links of their own, as in a calibrated classifier."""
    links: list[Function] = []
    while (found := _as_sum(part, widths)) is None:
        if not isinstance(part, Link) or part.is_rough or isinstance(part.inner, Concat):
            return None
        links.insert(0, part.function)
        part = part.inner
    return RawOutput(*found, tuple(links))


def _as_sum(part: Part, widths: Mapping[Leaf, int]) -> tuple[dict[Leaf, Floats], Floats] | None:
    if isinstance(part, Leaf):
        return {part: np.eye(widths[part])}, np.zeros(widths[part])
    members = []
    for member in part.members:
        if (found := _as_sum(member, widths)) is None:
            return None
        members.append(found)
    if isinstance(part, Link):
        matrices, offset = members[0]
        if part.is_rough or (line := _as_line(part.function, len(offset))) is None:
            return None
        return {leaf: each @ line[0] for leaf, each in matrices.items()}, offset @ line[0] + line[1]
    matrices = {
        leaf: part.combine(
            own.get(leaf, np.zeros((widths[leaf], len(offset)))) for own, offset in members
        )
        for leaf in dict.fromkeys(leaf for own, _ in members for leaf in own)
    }
    return matrices, part.combine(offset for _, offset in members)


def _as_line(function: Function, width: int) -> tuple[Floats, Floats] | None:
    """Its slopes and intercept, if it is straight at points of all sizes."""
    points = (
        np.random.default_rng(0).normal(size=(12, width)) * np.geomspace(1e-3, 1e3, 12)[:, None]
    )
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        try:
            found = function(np.vstack([np.zeros(width), _STEP * np.eye(width), points]))
        except (ValueError, ArithmeticError):
            return None  # a user's inverse refuses such values
        intercept, steps, found = np.split(found.astype(np.float64), [1, 1 + width])
        slopes = (steps - intercept) / _STEP
        limit = 1e-6 * (np.abs(points) @ np.abs(slopes)) + 1e-12 * np.abs(intercept)
        is_straight = (np.abs(points @ slopes + intercept - found) <= limit).all()
    return (slopes, intercept[0]) if is_straight and np.isfinite(slopes).all() else None
