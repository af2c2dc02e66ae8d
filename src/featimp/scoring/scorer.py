"""A scorer, and what is known about it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from featimp.arrays import Indices
from featimp.scoring.by_group import GroupScorer


@dataclass(frozen=True)
class Scorer:
    name: str
    call: Callable[..., Any]  # (model, X, y, sample_weight=...) -> score
    standard: str | None = None  # its metric's name in the catalogue, where it is exactly that
    methods: tuple[str, ...] = ()  # it needs only the first of these that a model has
    best: float | None = None
    compares_classes: bool = False
    takes_weights: bool = True
    wants_weights: bool = True  # False where metadata routing keeps them from it
    options: Mapping[str, Any] = field(default_factory=dict)  # of the standard metric
    floor: float = 0.0  # to which predictions are raised
    output_weights: tuple[float, ...] = ()  # in place of 1 each, in the mean over outputs

    def take(self, rows: Indices) -> "Scorer":
        return (
            replace(self, call=self.call.take(rows)) if isinstance(self.call, GroupScorer) else self
        )
