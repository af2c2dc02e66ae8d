"""Shapley values of a fitted model's output, in the user's columns."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from featimp.arrays import Floats, Seed
from featimp.evaluators.choice import EngineChoice
from featimp.inputs.features import FeatureChoice
from featimp.methods import outputs
from featimp.methods.explainer import Explainer
from featimp.methods.provenance import recorded
from featimp.reducers.dependence import dependence_of
from featimp.reducers.errors import sampling_variance
from featimp.results.attributions import Attributions
from featimp.results.importances import Importances
from featimp.results.statistics import Uncertainty


def shap_values(
    model: Any,
    X: Any,
    *,
    background: Any = None,
    features: FeatureChoice = None,
    feature_names: Iterable[Any] | None = None,
    random_state: Seed = None,
    n_jobs: int | None = None,
    engine: EngineChoice = "auto",
    progress: bool | None = None,
) -> Attributions:
    """How far each feature moves each row's output from the average: its Shapley value.

    Values are exact for trees and linear models, through pipelines, and sampled for other models.

    Parameters
    ----------
    model : fitted model, bare booster, or function of a table
    X : array, list of rows, frame or sparse matrix
        The rows to explain.
    background : table, optional
        Rows from which an absent feature takes its values; all of them are used. Without it,
        trees go by their training rows, a linear model by X, and any other by 50 rows of X.
    features : list or dict, optional
        Names or positions to report on, or groups of them by name, which count as one. The sum
        of the rest comes last, as "other columns".
    feature_names : list of str, optional
        For arrays; frames bring their own.
    random_state : int, RandomState or Generator, optional
        Seeds the orders and the rows of X, where values are sampled.
    n_jobs : int, optional
        None runs compiled kernels on every core and calls the model serially. An integer sets
        both.
    engine : {"auto", "predict", "compiled"}
        "predict" only ever calls the model; "compiled" raises where it can't apply.
    progress : bool, optional
        None shows a bar on a terminal or in a notebook after two seconds.

    Returns
    -------
    Attributions

    Examples
    --------
    >>> import featimp
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(300, 6, random_state=0)
    >>> forest = featimp.RandomForestRegressor(50, random_state=0).fit(X, y)
    >>> found = featimp.shap_values(forest, X)
    >>> bool(abs(found.base_values + found.values.sum(axis=1) - forest.predict(X)).max() < 1e-9)
    True
    """
    options: dict[str, Any] = {"features": features, "feature_names": feature_names}
    options |= {"random_state": random_state, "n_jobs": n_jobs, "engine": engine}
    return Explainer(model, background, progress=progress, **options)._attributions(X, True)


@recorded
def shap_importance(
    model: Any,
    X: Any,
    *,
    background: Any = None,
    sample_weight: Any = None,
    features: FeatureChoice = None,
    feature_names: Iterable[Any] | None = None,
    clusters: Any = None,
    random_state: Seed = None,
    n_jobs: int | None = None,
    engine: EngineChoice = "auto",
    progress: bool | None = None,
) -> Importances:
    """The mean size of each feature's Shapley values, added over outputs, with an interval.

    It says how much a feature moves the output, whether or not that helps. So noise that the model
    has fitted gets some too, and there are no p-values.

    Parameters
    ----------
    model : fitted model, bare booster, or function of a table
    X : array, list of rows, frame or sparse matrix
    background : table, optional
        As in `shap_values`.
    sample_weight : array-like, optional
        Weights the mean.
    features : list or dict, optional
        Names or positions to report on, or groups of them by name, which count as one.
    feature_names : list of str, optional
        For arrays; frames bring their own.
    clusters : array-like of one or two columns, False or None
        Rows with the same label depend on each other, which the intervals allow for. False
        declares the rows independent. None checks whether neighbouring rows are alike.
    random_state : int, RandomState or Generator, optional
        Seeds the orders and the rows of X, where values are sampled.
    n_jobs : int, optional
        None runs compiled kernels on every core and calls the model serially. An integer sets
        both.
    engine : {"auto", "predict", "compiled"}
        "predict" only ever calls the model; "compiled" raises where it can't apply.
    progress : bool, optional
        None shows a bar on a terminal or in a notebook after two seconds.

    Returns
    -------
    Importances

    Examples
    --------
    >>> import featimp
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(300, 6, random_state=0)
    >>> forest = featimp.RandomForestRegressor(50, random_state=0).fit(X, y)
    >>> result = featimp.shap_importance(forest, X)
    >>> result.feature_names[result.importances_mean.argmax()]
    'x3'
    """
    options: dict[str, Any] = {"features": features, "feature_names": feature_names}
    options |= {"random_state": random_state, "n_jobs": n_jobs, "engine": engine}
    explainer = Explainer(model, background, progress=progress, **options)
    prepared, table = explainer._prepare(X, True)
    shares = outputs.shares_of(sample_weight, table.n_rows)
    dependence, names = dependence_of(clusters, table, None), prepared.features.names
    sizes = np.empty((table.n_rows, len(names)))

    def keep(rows: slice, found: Floats, _: Floats | None) -> None:
        np.abs(found[:, : len(names)]).sum(axis=2, out=sizes[rows])

    explainer._run(prepared, table, keep)
    means, words = np.einsum("r,rf->f", shares, sizes), prepared.words
    sizes -= means
    sizes *= shares[:, None]
    variance = sampling_variance(sizes, shares, dependence)
    kind = dependence.description, dependence.is_serial
    sampled = "The values are sampled, and their noise adds a little to each mean."
    return Importances(
        names,
        means[:, None],
        "shap_importance",
        "exact" if prepared.is_exact else "repeats",
        Uncertainty(np.sqrt(variance.value), variance.freedom, *kind),
        engine=words["engine"],
        engine_reason=words["engine_reason"],
        quantity=f"mean size of the Shapley value, in {words['unit']}",
        title="Shapley importance",
        zero_is_no_effect=False,
        notes=(f"Against {words['background']}.", *[sampled] * (not prepared.is_exact)),
    )
