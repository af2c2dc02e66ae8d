"""What reducers are given, and what they return."""

from dataclasses import dataclass, replace

import numpy as np

from featimp.arrays import Array, Floats, Indices
from featimp.evaluators.evaluator import Evaluator
from featimp.models.parts import Engine
from featimp.runtime.progress import Advance
from featimp.scoring.metrics import Metric

# What is kept per row and group may fill this, plus the size of X in float32.
WORKING_BYTES = 1 << 27


@dataclass(frozen=True)
class Drops:
    """One scorer's baseline minus its shuffled scores, as groups by repeats."""

    baseline: float
    values: Floats
    errors: Floats | None = None  # by group: a standard error and its degrees of freedom
    engine: Engine = "predict"
    reason: str = ""

    @staticmethod
    def join(parts: "list[Drops]") -> "Drops":
        errors = [part.errors for part in parts if part.errors is not None]
        values = np.concatenate([part.values for part in parts])
        return replace(parts[0], values=values, errors=np.concatenate(errors) if errors else None)


@dataclass(frozen=True)
class Job:
    evaluator: Evaluator
    metrics: list[Metric]
    clusters: Indices | None
    advance: Advance

    @property
    def budget(self) -> int:
        return WORKING_BYTES + 4 * self.evaluator.n_rows * min(256, self.evaluator.n_inputs)

    def drops(self, metric: Metric, own: Array, values: Floats, errors: Floats | None) -> Drops:
        engine, reason = self.evaluator.engine, self.evaluator.reason
        return Drops(metric.score(own), values, errors, engine, reason)
