"""What reducers are given, and what they return."""

from dataclasses import dataclass, field, replace

import numpy as np

from featimp.arrays import Floats, Indices
from featimp.evaluators.evaluator import Evaluator
from featimp.models.parts import Engine
from featimp.reducers.dependence import Dependence
from featimp.reducers.errors import Variance
from featimp.runtime.progress import Advance
from featimp.scoring.metrics import Metric

# What is kept per row and group may fill this, plus the size of X in float32.
WORKING_BYTES = 1 << 27
_ALL = slice(None)


@dataclass(frozen=True)
class Drops:
    """One scorer's baseline minus its shuffled scores, as groups by repeats."""

    baseline: float
    values: Floats
    variance: Variance | None = None  # of each group's mean
    relative_variance: Variance | None = None  # of that as a share of the shuffled error
    engine: Engine = "predict"
    reason: str = ""
    segments: "tuple[Drops, ...]" = ()
    departure: Variance | None = None  # of a segment's mean less that of all the segments

    @staticmethod
    def join(parts: "list[Drops]", order: Indices | slice = _ALL) -> "Drops":
        return replace(
            parts[0],
            values=np.concatenate([part.values for part in parts])[order],
            variance=_joined([part.variance for part in parts], order),
            relative_variance=_joined([part.relative_variance for part in parts], order),
            departure=_joined([part.departure for part in parts], order),
            segments=tuple(
                Drops.join(list(same), order)
                for same in zip(*(p.segments for p in parts), strict=True)
            ),
        )


def _joined(parts: list[Variance | None], order: Indices | slice) -> Variance | None:
    found = [
        (part.value, part.freedom, part.freedom if part.null_freedom is None else part.null_freedom)
        for part in parts
        if part is not None
    ]
    count = 2 + any(part is not None and part.null_freedom is not None for part in parts)
    return Variance(*np.hstack(found)[:count, order]) if found else None


@dataclass(frozen=True)
class Job:
    """Without a `dependence` there are no variances. `jackknifes` gets them for any score."""

    evaluator: Evaluator
    metrics: list[Metric]
    dependence: Dependence | None
    jackknifes: bool
    best: dict[Metric, float]  # of the scores whose drops are wanted as relative ones too
    advance: Advance
    segments: list[Indices] = field(default_factory=list)  # the rows of each
    by_segment: dict[Metric, list[Metric]] = field(default_factory=dict)  # unless a mean over rows

    @property
    def budget(self) -> int:
        return WORKING_BYTES + 4 * self.evaluator.n_rows * min(256, self.evaluator.n_inputs)
