"""The result of every importance method."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from featimp.arrays import Floats


@dataclass(frozen=True)
class Uncertainty:
    """The sampling error of each feature's mean, for Student's t intervals and tests."""

    standard_error: Floats
    degrees_of_freedom: Floats
    description: str  # completes "95% interval ...", such as "over the sampling of rows"


@dataclass(frozen=True, eq=False)
class Importances:
    feature_names: list[str]
    importances: Floats  # features by `over`; NaN entries are left out of the statistics
    method: str  # the function's name, such as "permutation_importance"
    over: Literal["repeats", "folds", "trees", "exact"]
    uncertainty: Uncertainty | str  # or the reason why there is no interval
    baseline_score: float | None = None
    scoring: str | None = None
    engine: Literal["compiled", "predict"] = "compiled"
    engine_reason: str = ""
    quantity: str = "importance"  # for labels, such as "drop in r2"

    @property
    def importances_mean(self) -> Floats:
        return np.asarray(np.nanmean(self.importances, axis=1))
