"""One output of a fitted model on one table, for the methods that need no scorer."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from featimp.errors import FeatureImportanceError
from featimp.evaluators.choice import EngineChoice, check_engine, choose_evaluator
from featimp.evaluators.evaluator import Evaluator
from featimp.evaluators.walk import Walk
from featimp.inputs.features import Group
from featimp.inputs.table import Table
from featimp.models.parts import Called, Inputs, Method, Trees
from featimp.models.raw import RawOutput, raw_output


@dataclass(frozen=True)
class Predictor:
    """A copy or a pickle reads the model again, when it is first used."""

    model: Any
    table: Table
    method: Method
    engine: EngineChoice
    tolerance: float = 1e-6
    detailed: bool = False

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def evaluator(self) -> Evaluator:
        check_engine(self.engine)
        needs = [self.method], self.tolerance, self.engine
        return choose_evaluator(self.model, None, self.table, *needs, detailed=self.detailed)

    def for_group(self, group: Group) -> Evaluator:
        return self.evaluator if self.evaluator.mixed.keys().isdisjoint(group) else self._called

    @property
    def for_any_columns(self) -> Evaluator:
        """For replacements that change several groups in one row."""
        combines = any(
            isinstance(leaf, Trees) and leaf.combinations for leaf in self.evaluator.leaves
        )
        return self._called if combines or self.evaluator.mixed else self.evaluator

    @cached_property
    def raw(self) -> RawOutput | None:
        """The output before its link, where that is a weighted sum of trees and linear models."""
        evaluator = self.evaluator
        if evaluator.calls or evaluator.mixed:
            return None
        widths = {
            leaf: each.forest.n_outputs if isinstance(each, Walk) else each.n_outputs
            for leaf, each in evaluator.leaves.items()
        }
        return raw_output(evaluator.model[self.method], widths)

    @cached_property
    def _called(self) -> Evaluator:
        step = next(iter(self.evaluator.mixed.values()), "CatBoost's statistics of categories")
        reason = f"several columns feed {step}"
        if self.engine == "compiled":
            raise FeatureImportanceError(f"the compiled engine can't apply: {reason}")
        inputs = Inputs(np.arange(self.table.n_columns), self.table.labels)
        whole = Called(inputs, self.model, self.method, None, reason)
        return Evaluator({self.method: whole}, {None: self.table}, self.tolerance)
