"""Permutation importance on a forest's own training rows."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from featimp.arrays import Seed
from featimp.errors import FeatureImportanceError
from featimp.inputs.features import FeatureChoice
from featimp.inputs.vectors import as_codes
from featimp.methods.arguments import as_problem, draw_seeds
from featimp.methods.bagging import out_of_bag_mask
from featimp.methods.permutation import shuffle_fitted
from featimp.methods.study import Repeats, Shuffling
from featimp.scoring.defaults import refit_default
from featimp.scoring.scorers import Scoring, Scorings


def oob_permutation_importance(
    forest: Any,
    X: Any,
    y: Any,
    *,
    scoring: Scoring | Scorings = None,
    n_repeats: Repeats = 5,
    sample_weight: Any = None,
    features: FeatureChoice = None,
    feature_names: Iterable[Any] | None = None,
    within: Any = None,
    clusters: Any = None,
    conditional: bool = False,
    random_state: Seed = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Any:
    """Permutation importance with each training row predicted by the trees that didn't see it.

    `forest` is one of ours or scikit-learn's, fitted with a bootstrap on exactly `X` and `y`.
    Rows that every tree trained on are left out. `scoring=None` is "neg_brier_score" for a
    classifier and "r2" for a regressor. The rest is as in `permutation_importance`.
    """
    problem = as_problem(
        forest, X, y, sample_weight, scoring, refit_default, feature_names, features
    ).in_model_order(forest)
    n_rows = problem.table.n_rows
    shuffling = Shuffling(n_repeats, as_codes(within, n_rows, "within"), conditional, "compiled")
    voters = out_of_bag_mask(forest, problem.table, problem.target.values)
    rows = np.flatnonzero(voters.any(axis=0))
    if not rows.size:
        raise FeatureImportanceError("forest must leave some rows out of bag, got none")
    return shuffle_fitted(
        "oob_permutation_importance",
        forest,
        problem,
        shuffling,
        np.random.RandomState(draw_seeds(random_state, 1)[0]),
        as_codes(clusters, n_rows, "clusters"),
        n_jobs,
        progress,
        rows if rows.size < n_rows else None,
        voters,
    )
