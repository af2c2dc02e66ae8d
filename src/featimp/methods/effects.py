"""Which way each feature pushes a fitted model's output."""

from collections.abc import Iterable
from numbers import Real
from typing import Any, get_args

import numpy as np

from featimp.errors import FeatureImportanceError
from featimp.evaluators.choice import EngineChoice
from featimp.evaluators.predictor import Predictor
from featimp.inputs.features import FeatureChoice
from featimp.inputs.vectors import is_count
from featimp.methods import outputs
from featimp.methods.provenance import recorded
from featimp.reducers import curves
from featimp.replacements.grids import NO_POINT, grid_of, grid_rows
from featimp.results.effects import EffectKind, Effects
from featimp.results.view import of_output
from featimp.runtime.jobs import share_out
from featimp.runtime.progress import progress_bar
from featimp.runtime.threads import default_threads, thread_count

MAX_POINTS, MAX_INDIVIDUAL_VALUES = 10_000, 1 << 30


@recorded
def feature_effects(
    model: Any,
    X: Any,
    *,
    kind: EffectKind = "average",
    grid_resolution: int = 100,
    percentiles: tuple[float, float] = (0.05, 0.95),
    sample_weight: Any = None,
    features: FeatureChoice = None,
    feature_names: Iterable[Any] | None = None,
    n_jobs: int | None = None,
    engine: EngineChoice = "auto",
    progress: bool | None = None,
) -> Effects:
    """A curve of the model's prediction, or a class's probability, against each feature.

    Parameters
    ----------
    model : fitted model, bare booster, or function of a table
    X : array, list of rows, frame or sparse matrix
    kind : {"average", "individual", "accumulated"}
        "average" sets the feature to each grid point in every row, and takes the mean: the partial
        dependence of scikit-learn's "brute" method. "individual" also keeps each row's curve (ICE).
        "accumulated" (ALE) moves each row only between the points beside its own value, and so
        makes no unlikely rows where features are correlated.
    grid_resolution : int
        The most points. A column with fewer values has them all, and one with more levels its
        commonest. A gap is one more point.
    percentiles : two shares
        The ends of an even grid. "accumulated" has quantiles of the whole range instead.
    sample_weight : array-like, optional
        Weights the means.
    features : list, optional
        Names or positions to report on.
    feature_names : list of str, optional
        For arrays; frames bring their own.
    n_jobs : int, optional
        None runs compiled kernels on every core and calls the model serially. An integer sets
        both.
    engine : {"auto", "predict", "compiled"}
        "predict" only ever calls the model; "compiled" raises where it can't apply.
    progress : bool, optional
        None shows a bar on a terminal or in a notebook after two seconds.

    Returns
    -------
    Effects

    Examples
    --------
    >>> import featimp
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(600, 6, random_state=0)
    >>> forest = featimp.RandomForestRegressor(50, random_state=0).fit(X[:400], y[:400])
    >>> curve = featimp.feature_effects(forest, X)["x3"].average
    >>> bool(curve[0] < curve[50] < curve[-1])
    True
    """
    _check(kind, grid_resolution, percentiles)
    model = outputs.as_model(model)
    table, chosen = outputs.named_table(model, X, feature_names, features)
    if wide := [
        name for name, group in zip(chosen.names, chosen.groups, strict=True) if len(group) > 1
    ]:
        raise FeatureImportanceError(
            f"features must be single columns here, got the group {wide[0]!r}"
        )
    columns, n_rows = [group[0] for group in chosen.groups], table.n_rows
    shares = outputs.shares_of(sample_weight, n_rows)
    ends = None if kind == "accumulated" else (percentiles[0], percentiles[1])
    grids = {column: grid_of(table, column, grid_resolution, ends) for column in columns}
    n_values = n_rows * sum(len(grid.rows) for grid in grids.values())
    if kind == "individual" and n_values > MAX_INDIVIDUAL_VALUES:
        raise FeatureImportanceError(
            f"kind='individual' keeps {MAX_INDIVIDUAL_VALUES:,} values at most, got {n_values:,}: "
            "pass fewer rows or features"
        )
    neighbours = {c: curves.Neighbours(grid, shares) for c, grid in grids.items() if ends is None}
    donors = curves.neighbour_rows(table, neighbours) if neighbours else grid_rows(table, grids)
    predictor = Predictor(
        model, table.extended(donors), outputs.output_method(model, False), engine
    )
    with default_threads(thread_count(n_jobs)), progress_bar(1, "Effects", progress) as advance:
        calls_model = any(predictor.for_group((column,)).calls for column in columns)

        def run(work: Any, shared: Any, tasks: Any, consume: Any) -> None:
            share_out(work, shared, tasks, consume, n_jobs, calls_model, advance)

        if neighbours:
            found = curves.accumulated_curves(predictor, neighbours, n_rows, run)
        else:
            found = curves.curves_on_grids(
                predictor, grids, n_rows, shares if kind == "average" else None, run
            )
    by_row, own = [found[column] for column in columns], [grids[column] for column in columns]
    means = [shares @ each if kind == "individual" else each[:, 0] for each in by_row]
    first = 0 if len(by_row[0]) == 1 else slice(None)
    unit = outputs.unit_of(predictor, False)
    if unit == "probability" and first == 0 and np.shape(getattr(model, "classes_", ())) == (2,):
        unit = of_output(unit, model.classes_[1])
    return Effects(
        chosen.names,
        [grid.points for grid in own],
        [each[first] for each in means],
        [each[first] for each in by_row] if kind == "individual" else None,
        [np.bincount(g.places - NO_POINT, shares, len(g.rows) + 1)[1:] for g in own],
        kind,
        unit,
        outputs.output_names(model, len(by_row[0])),
        predictor.evaluator.engine,
        predictor.evaluator.reason,
    )


def _check(kind: Any, resolution: Any, percentiles: Any) -> None:
    if kind not in get_args(EffectKind):
        raise FeatureImportanceError(f"kind must be one of {get_args(EffectKind)}, got {kind!r}")
    if not is_count(resolution, 2) or resolution > MAX_POINTS:
        raise FeatureImportanceError(
            f"grid_resolution must be an integer from 2 to {MAX_POINTS:,}, got {resolution!r}"
        )
    is_pair = np.shape(percentiles) == (2,) and all(isinstance(end, Real) for end in percentiles)
    if not (is_pair and 0 <= percentiles[0] < percentiles[1] <= 1):
        raise FeatureImportanceError(
            f"percentiles must be two rising shares from 0 to 1, got {percentiles!r}"
        )
