"""From an estimator's parameters and a sample to its trees."""

import math
import threading
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from featimp import _core
from featimp.arrays import Floats, Indices
from featimp.errors import FeatureImportanceError
from featimp.inputs.vectors import is_count
from featimp.runtime.progress import progress_bar
from featimp.runtime.threads import map_tasks, run_tasks, slices
from featimp.trees.ranked import Sample

MAX_TARGET = 1e140  # so that weighted squares stay finite

_CELLS_PER_TASK = 30_000  # rows times candidates: a few milliseconds of growing
_QUICK_CELLS = 300_000  # a tree this small is done before Ctrl-C is missed
_CACHED_CELLS = 500_000
_TREES_WORTH_A_COPY = 16
_CELLS_PER_CACHE_LINE = 16


@dataclass(frozen=True)
class Targets:
    """What the rows of a sample are to predict."""

    values: Floats  # rows by outputs, or one column of class numbers
    n_classes: int  # 0 for regression
    weights: Floats | None  # positive
    balance: bool = False
    groups: Indices | None = None  # numbered without gaps; a bootstrap draws them whole


def draw_count(model: Any, targets: Targets) -> int:
    """How many rows, or groups, each tree's bootstrap draws; 0 for none."""
    n_rows = len(targets.values) if targets.groups is None else int(targets.groups.max()) + 1
    if not model.bootstrap:
        return 0
    wanted = n_rows if model.max_samples is None else model.max_samples
    count = int(wanted) if is_count(wanted) else max(1, int(wanted * n_rows))
    if count > _core.MAX_TRAINING_ROWS:
        raise FeatureImportanceError(
            f"max_samples may draw {_core.MAX_TRAINING_ROWS} rows at most, got {count}"
        )
    return count


def feature_count(max_features: Any, n_columns: int) -> int:
    if max_features is None:
        return n_columns
    if isinstance(max_features, str):
        return max(1, int({"sqrt": math.sqrt, "log2": math.log2}[max_features](n_columns)))
    # More than there are is all of them, so that a model still fits on a subset of its columns.
    wanted = max_features if is_count(max_features) else max_features * n_columns
    return max(1, min(n_columns, int(wanted)))


def grow_trees(
    model: Any,
    sample: Sample,
    given: Targets,
    seeds: NDArray[np.uint64],
    n_threads: int,
    progress: bool | None,
) -> list[_core.Tree]:
    """One tree per seed, whatever the number of threads."""
    n_rows, n_columns = sample.matrix.shape
    n_features = feature_count(model.max_features, n_columns)
    if (width := given.n_classes or given.values.shape[1]) > _core.MAX_OUTPUTS:
        raise FeatureImportanceError(
            f"y may have {_core.MAX_OUTPUTS} classes or outputs at most, got {width}"
        )
    targets, target_unit = _scale_targets(given)
    weights, mass_unit = _scale_weights(given.weights)
    settings = {
        "n_classes": given.n_classes,
        "entropy": model.criterion in ("entropy", "log_loss"),
        "max_depth": n_rows if model.max_depth is None else min(model.max_depth, n_rows),
        "max_features": n_features,
        "min_split_rows": _row_count(model.min_samples_split, n_rows),
        "min_leaf_rows": _row_count(model.min_samples_leaf, n_rows),
        "min_leaf_share": model.min_weight_fraction_leaf,
        # The limit is on the mean over outputs, as in scikit-learn, and scores are their sum.
        "min_decrease": model.min_impurity_decrease * targets.shape[1] / target_unit / target_unit,
        "n_draws": draw_count(model, given),
        "groups": given.groups,
        "balance": given.balance,
        "mass_unit": mass_unit,
        "target_unit": target_unit,
    }
    is_cached = n_rows * n_columns <= _CACHED_CELLS
    if (
        len(seeds) >= _TREES_WORTH_A_COPY
        and not is_cached
        and n_columns <= _CELLS_PER_CACHE_LINE * n_features
    ):
        sample.columns.copy_by_row(0, 0)  # makes the room, which threads would race to do
        blocks = slices(n_rows, 1 + _CACHED_CELLS // n_columns)
        map_tasks(lambda rows: sample.columns.copy_by_row(rows.start, rows.stop), blocks, n_threads)
    stop = np.zeros(1, np.uint8)
    own = threading.local()

    def grow(part: slice) -> list[_core.Tree]:
        if not hasattr(own, "grower"):
            own.grower = _core.Grower(sample.columns, targets, weights, stop, **settings)
        grower: _core.Grower = own.grower
        return grower.grow(seeds[part])

    trees: list[_core.Tree] = []
    parts = slices(len(seeds), max(1, _CELLS_PER_TASK // (n_rows * n_features)))
    is_quick = n_rows * n_columns * targets.shape[1] <= _QUICK_CELLS and n_rows <= 5_000
    with progress_bar(len(seeds), "fit", progress) as advance:

        def keep(grown: list[_core.Tree]) -> None:
            trees.extend(grown)
            advance(len(grown))

        run_tasks(grow, parts, keep, n_threads, None if is_quick else stop)
    return trees


def _row_count(limit: Any, n_rows: int) -> int:
    return min(n_rows + 1, int(limit) if is_count(limit) else math.ceil(limit * n_rows))


def _scale_targets(given: Targets) -> tuple[Floats, float]:
    """Targets of about unit size. Dividing by a power of two changes no digit."""
    largest = float(max(given.values.max(), -given.values.min()))
    if largest > MAX_TARGET:
        raise FeatureImportanceError(f"y must be within ±{MAX_TARGET}, got {largest}")
    if given.n_classes or largest == 0 or 1e-30 < largest < 1e30:
        return np.ascontiguousarray(given.values), 1.0
    unit = math.ldexp(1.0, math.frexp(largest)[1])
    return np.ascontiguousarray(given.values / unit), unit


def _scale_weights(weights: Floats | None) -> tuple[Floats | None, float]:
    """Weights of at most 1, or None where all are equal."""
    if weights is None:
        return None, 1.0
    largest = float(weights.max())
    scaled = None if weights.min() == largest else np.maximum(weights / largest, 1e-100)
    # Importances are ratios of masses, so a unit that would overflow can be left out.
    return scaled, largest if 1e-18 <= largest <= 1e18 else 1.0
