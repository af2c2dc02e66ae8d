"""SAGE (Covert, Lundberg and Lee 2020): each feature's Shapley share of the model's score."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from featimp.arrays import Array, Indices, Seed
from featimp.errors import FeatureImportanceError
from featimp.evaluators.choice import EngineChoice
from featimp.evaluators.predictor import Predictor
from featimp.inputs.features import FeatureChoice
from featimp.methods.outputs import as_background, players_of
from featimp.methods.problem import Problem, Results, as_problem, draw_seeds, overloaded
from featimp.models.calling import call
from featimp.readers.bare import as_estimator
from featimp.reducers.errors import sampling_variance
from featimp.results.importances import Importances
from featimp.results.statistics import Uncertainty
from featimp.runtime.jobs import share_out
from featimp.runtime.progress import progress_bar
from featimp.runtime.threads import default_threads, thread_count
from featimp.scoring.defaults import refit_default
from featimp.scoring.metrics import RowMetric
from featimp.scoring.scorers import Scoring, Scorings
from featimp.scoring.words import plain_name
from featimp.shapley.sampled import require_short_chains
from featimp.shapley.scores import DONORS, ScoreGame, ScoreShares

PILOT_ROWS, MOST_ROUNDS = 200, 32
NOISE_SHARE = 0.25  # of the variance between rows, that sampling may add


@overloaded
def sage_importance(
    model: Any,
    X: Any,
    y: Any,
    *,
    scoring: Scoring | Scorings = None,
    background: Any = None,
    sample_weight: Any = None,
    features: FeatureChoice = None,
    feature_names: Iterable[Any] | None = None,
    clusters: Any = None,
    random_state: Seed = None,
    n_jobs: int | None = None,
    engine: EngineChoice = "auto",
    progress: bool | None = None,
) -> Results:
    """Share out the model's score, above that of its mean prediction, among the features.

    Features that interact split their joint part, where shuffling counts it for each of them.

    Parameters
    ----------
    model : fitted model
    X : array, list of rows, frame or sparse matrix
        Best held out from training.
    y : array-like
    scoring : name or scorer, or a list or dict of them
        A mean over rows, or "r2". None is "neg_brier_score" for a classifier and "r2" otherwise.
    background : table, optional
        Rows from which an absent feature takes its values. None is X.
    sample_weight : array-like, optional
        Weights the score, and the rows of X as a background.
    features : list or dict, optional
        Names or positions to report on, or groups of them by name, which count as one.
    feature_names : list of str, optional
        For arrays; frames bring their own.
    clusters : array-like of one or two columns, False or None
        Rows with the same label depend on each other, which the intervals allow for. False
        declares the rows independent. None checks whether neighbouring rows are alike.
    random_state : int, RandomState or Generator, optional
        Seeds the orders and the background rows that are drawn.
    n_jobs : int, optional
        None runs compiled kernels on every core and calls the model serially. An integer sets
        both.
    engine : {"auto", "predict", "compiled"}
        "predict" only ever calls the model; "compiled" raises where it can't apply.
    progress : bool, optional
        None shows a bar on a terminal or in a notebook after two seconds.

    Returns
    -------
    Importances, or with several scorers a dict of them by name

    Examples
    --------
    >>> import featimp
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(300, 6, random_state=0)
    >>> forest = featimp.RandomForestRegressor(50, random_state=0).fit(X[:200], y[:200])
    >>> result = featimp.sage_importance(forest, X[200:], y[200:], random_state=0)
    >>> result.feature_names[result.importances_mean.argmax()]
    'x3'
    """
    model = as_estimator(model)
    problem = as_problem(
        model, X, y, sample_weight, scoring, refit_default, feature_names, features
    )
    problem = problem.in_model_order().fitted(model, problem.target)
    metrics, table, seed = problem.bind()[0], problem.table, draw_seeds(random_state, 1)[0]
    donors, chances = np.arange(table.n_rows), problem.target.weights
    if background is not None:
        table = table.extended(as_background(background, table))
        donors, chances = np.arange(len(donors), table.n_rows), None
    dependence, names, results = problem.dependence(clusters), problem.features.names, {}
    for scorer in problem.scorers:
        if not isinstance(metric := metrics.get(scorer.name), RowMetric):
            raise FeatureImportanceError(
                "scoring must be a mean over rows, such as 'r2', 'accuracy' or 'neg_log_loss', "
                f"got {scorer.name!r}"
            )
        votes = metric.method == "predict" and problem.caller.classes is not None
        predictor = Predictor(model, table, "predict_proba" if votes else metric.method, engine)
        players = players_of(problem.features, table.n_columns)
        game = ScoreGame(metric, votes, players, donors, chances, seed)
        with default_threads(thread_count(n_jobs)):
            require_short_chains(predictor.for_any_columns, game.n_players, DONORS)
            baseline = _baseline(problem, metric, game, predictor)
            evaluator, start = predictor.for_any_columns, game.start(predictor)
        with progress_bar(1, "Sampling", progress) as advance:
            run = partial(_sample, game, predictor, start, n_jobs)
            pilot = np.linspace(0, len(game.weighted) - 1, min(PILOT_ROWS, len(game.weighted)))
            n_rounds = _rounds_needed(
                run(game.weighted[pilot.astype(int)], 2, lambda _: advance(0))
            )
            by_row, by_round = run(game.weighted, n_rounds, advance).balanced()
        influences = by_row[:, : len(names)]
        influences = influences - metric.denominator_shares[:, None] * influences.sum(axis=0)
        variance = sampling_variance(influences, metric.target.shares, dependence)
        kind = dependence.description, dependence.is_serial
        results[scorer.name] = Importances(
            names,
            by_round[: len(names)],
            "sage_importance",
            "repeats",
            Uncertainty(np.sqrt(variance.value), variance.freedom, *kind),
            baseline,
            scorer.name,
            evaluator.engine,
            evaluator.reason,
            f"part of the improvement in {plain_name(scorer.name)}",
            "SAGE importance",
        )
    return problem.package(results)


def _baseline(problem: Problem, metric: RowMetric, game: ScoreGame, predictor: Predictor) -> float:
    model, table, classes = predictor.model, problem.table, problem.caller.classes
    if game.votes and not hasattr(model, "predict_proba"):
        raise FeatureImportanceError(
            f"SAGE averages probabilities, and {type(model).__name__} has no predict_proba"
        )
    own = game.response(game.own(predictor))
    if game.votes and (own != call(model, "predict", classes, table.native, table.n_rows)).any():
        raise FeatureImportanceError(
            "scoring must be of probabilities, such as 'neg_brier_score', for a model that "
            "doesn't predict its likeliest class"
        )
    return metric.score(own)


def _sample(
    game: ScoreGame,
    predictor: Predictor,
    start: Array,
    n_jobs: int | None,
    rows: Indices,
    n_rounds: int,
    advance: Any,
) -> ScoreShares:
    shares, calls_model = ScoreShares(game, n_rounds), bool(predictor.for_any_columns.calls)
    tasks = game.tasks(rows, n_rounds, predictor.table.n_columns)
    share_out(partial(game.play, start), predictor, tasks, shares.add, n_jobs, calls_model, advance)
    return shares


def _rounds_needed(pilot: ScoreShares) -> int:
    noise, between = pilot.variances()
    return int(np.clip(np.ceil(noise / (NOISE_SHARE * between or np.inf)), 1, MOST_ROUNDS))
