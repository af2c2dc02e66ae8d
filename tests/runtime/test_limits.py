"""Past a limit in docs/limits.md, a call refuses before it starts on the work."""

import numpy as np
import pytest
from scipy import sparse
from slow_shuffles import Formula

import featimp
from featimp import FeatureImportanceError


def untouchable(X):
    pytest.fail("the model was called")


def first_column(X):
    return X[:, 0]


def zeros(n_rows, n_columns):
    """A table that takes no memory."""
    return np.broadcast_to(0.0, (n_rows, n_columns))


def by_row(call):
    X = np.arange(2_002.0).reshape(-1, 2)
    return call(featimp.DecisionTreeRegressor().fit(X, X[:, 0]), X, X[:, 0], by=np.arange(len(X)))


def sparse_pairs():
    tree = featimp.DecisionTreeRegressor().fit(np.eye(300), np.arange(300))
    return featimp.interaction_importance(tree, sparse.eye(2**20, 300, format="csr"), n_repeats=1)


def many_curves():
    X = np.broadcast_to(np.arange(2.0**17)[:, None], (2**17, 2))
    return featimp.feature_effects(untouchable, X, kind="individual", grid_resolution=10_000)


def many_values():
    tree = featimp.DecisionTreeRegressor().fit(np.eye(2, 513), [0, 1])
    return featimp.Explainer(tree)(zeros(2**23, 513))


def long_sage_chains():
    X = np.eye(4, 2_049)
    return featimp.sage_importance(Formula(first_column), X, X[:, 0])


REFUSALS = {
    "4,294,967,296 numbers at most": many_values,
    "134,217,728 at most": lambda: featimp.shap_values(first_column, zeros(2, 11_586)),
    "4,194,304 at most": long_sage_chains,
    "from 2 to 10,000": lambda: featimp.feature_effects(
        untouchable, zeros(9, 2), grid_resolution=10_001
    ),
    "1,073,741,824 values at most": many_curves,
    "5,000 features": lambda: featimp.interaction_importance(untouchable, zeros(9, 5_001)),
    "268,435,456 cells": sparse_pairs,
    "1,000 distinct labels at most": lambda: by_row(featimp.segment_importance),
    "1,000 distinct labels": lambda: by_row(featimp.report),
    "20000 columns at most": lambda: featimp.cluster_features(sparse.eye(2**20, format="csr")),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_a_call_past_its_limit_is_refused(message):
    with pytest.raises(FeatureImportanceError, match=message):
        REFUSALS[message]()
