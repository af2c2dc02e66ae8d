"""Which pairs of features a fitted model uses together."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from featimp.arrays import Floats, Seed
from featimp.errors import FeatureImportanceError
from featimp.evaluators.choice import EngineChoice
from featimp.evaluators.predictor import Predictor
from featimp.inputs.features import FeatureChoice, require_disjoint
from featimp.inputs.vectors import is_count
from featimp.methods import outputs
from featimp.methods.problem import draw_seeds
from featimp.methods.provenance import recorded
from featimp.reducers import pairs
from featimp.replacements.separate import SeparateShuffle
from featimp.results.importances import Importances
from featimp.runtime.jobs import share_out
from featimp.runtime.progress import progress_bar
from featimp.runtime.threads import default_threads, thread_count


@recorded
def interaction_importance(
    model: Any,
    X: Any,
    *,
    n_repeats: int = 5,
    sample_weight: Any = None,
    features: FeatureChoice = None,
    feature_names: Iterable[Any] | None = None,
    random_state: Seed = None,
    n_jobs: int | None = None,
    engine: EngineChoice = "auto",
    progress: bool | None = None,
) -> Importances:
    """How far the effect of one feature depends on another, for pairs named "a x b".

    The value is the mean of (f(x) - f(a shuffled) - f(b shuffled) + f(both))² / 4, where f is the
    raw output, such as the log-odds. It is 0 where the two effects simply add up. With more than
    100 features, only pairs that share a path in a tree are kept. A model that has to be called is
    tried on its 10 strongest features.

    Parameters
    ----------
    model : fitted model, bare booster, or function of a table
    X : array, list of rows, frame or sparse matrix
    n_repeats : int
        Shuffles per pair.
    sample_weight : array-like, optional
        Weights the mean.
    features : list or dict, optional
        Names or positions to pair, or groups of them by name, which count as one.
    feature_names : list of str, optional
        For arrays; frames bring their own.
    random_state : int, RandomState or Generator, optional
        Seeds the shuffles.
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
    >>> X, y = make_friedman1(600, 6, random_state=0)
    >>> forest = featimp.RandomForestRegressor(50, random_state=0).fit(X[:400], y[:400])
    >>> pairs = featimp.interaction_importance(forest, X, random_state=0)
    >>> pairs.feature_names[pairs.importances_mean.argmax()]
    'x0 x x1'
    """
    model = outputs.as_model(model)
    table, chosen = outputs.named_table(model, X, feature_names, features)
    names, groups, n_rows = chosen.names, chosen.groups, table.n_rows
    require_disjoint(chosen)
    if not is_count(n_repeats):
        raise FeatureImportanceError(f"n_repeats must be a positive integer, got {n_repeats!r}")
    if not 2 <= len(groups) <= pairs.MOST_FEATURES or n_rows < 2:
        raise FeatureImportanceError(
            f"pairs need two rows, and from 2 to {pairs.MOST_FEATURES:,} features, got {n_rows:,} "
            f"and {len(groups):,}. features= chooses some"
        )
    rng, shares = (
        np.random.default_rng(draw_seeds(random_state, 1)[0]),
        outputs.shares_of(sample_weight, n_rows),
    )
    shuffles = [SeparateShuffle.drawn(rng, n_rows, len(groups)) for _ in range(n_repeats)]
    predictor = Predictor(model, table, outputs.output_method(model, True), engine)
    with default_threads(thread_count(n_jobs)), progress_bar(1, "Pairs", progress) as advance:
        evaluator = predictor.for_any_columns
        is_walked = evaluator is predictor.evaluator and predictor.raw is not None
        reason = (
            evaluator.reason
            if is_walked or evaluator.calls
            else "its members have links of their own"
        )
        if engine == "compiled" and not is_walked:
            raise FeatureImportanceError(f"the compiled engine can't apply: {reason}")
        if is_walked:
            marks, scope = pairs.on_shared_paths(predictor, groups), "that share a path in a tree"
        else:
            marks = pairs.among_strongest(predictor, groups, shuffles[0], shares)
            scope = f"of the {pairs.CALLED_FEATURES} strongest features"
        marks[0, 1] |= not np.triu(marks | marks.T, 1).any()  # a result needs a row
        job = pairs.Pairs.of(groups, marks, shuffles, shares)
        values = np.zeros((len(job.members), n_repeats))

        def consume(done: tuple[int, Floats]) -> None:
            values[:, done[0]] += done[1]

        if is_walked:
            share_out(job.walked, predictor, job.tasks(predictor), consume, n_jobs, False, advance)
        else:
            share_out(job.called, predictor, range(n_repeats), consume, n_jobs, True, advance)
    is_all = 2 * len(values) == len(groups) * (len(groups) - 1)
    return Importances(
        [f"{names[a]} x {names[b]}" for a, b in job.members.tolist()],
        values,
        "interaction_importance",
        "repeats",
        "a pair's value describes the model, and is above 0 wherever it joins the two at all",
        engine="compiled" if is_walked else "predict",
        engine_reason=reason,
        quantity=f"joint variance, in squared {outputs.unit_of(predictor, is_walked)}",
        title="Interactions",
        notes=() if is_all else (f"Only the pairs {scope} were measured.",),
    )
