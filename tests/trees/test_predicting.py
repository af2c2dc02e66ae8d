import numpy as np
import pytest
from sklearn.tree import DecisionTreeRegressor

import featimp
from featimp import _core
from featimp.readers.sklearn_forests import convert_tree, leaf_values


def test_the_mean_depth_is_that_of_the_training_rows():
    X = np.random.default_rng(0).exponential(size=(200, 3))
    model = DecisionTreeRegressor(random_state=0).fit(X, X[:, 0] ** 4)
    found = _core.mean_depth(convert_tree(model, leaf_values(model), True))
    assert found == pytest.approx(model.decision_path(X).sum() / len(X) - 1)


@pytest.mark.parametrize("n_rows", [1, 33, 101])
def test_any_cut_into_tasks_gives_the_same_predictions(monkeypatch, n_rows):
    X = np.random.default_rng(0).normal(size=(n_rows, 3))
    model = featimp.RandomForestRegressor(7, random_state=0, n_jobs=1).fit(X, X[:, 0])
    expected = model.predict(X)
    monkeypatch.setattr("featimp.trees.predicting._FEWEST_STEPS", 1)
    monkeypatch.setattr("featimp.trees.predicting._MOST_WALKS", 5)
    np.testing.assert_array_equal(model.set_params(n_jobs=3).predict(X), expected)
