"""What scikit-learn or NumPy lacks, or works out another way, in some release allowed."""

import numpy as np
import pytest
from sklearn import ensemble, metrics
from slow_shuffles import assert_same_as_sklearn, drops_by_loop, rough_table, row_orders

import featimp
from featimp.scoring.quantiles import quantiles


def test_weighted_quantiles_are_those_of_repeated_rows():
    rng = np.random.default_rng(0)
    values, counts = rng.normal(size=(50, 3)), rng.integers(3, size=50)
    levels = [0, 0.123, 0.5, 0.777, 1]
    expected = np.quantile(values.repeat(counts, axis=0), levels, axis=0, method="inverted_cdf")
    np.testing.assert_array_equal(quantiles(values, levels, counts * 1.0), expected)


@pytest.mark.parametrize("is_weighted", [False, True])
def test_explained_pinball_loss_is_that_of_the_release_in_use(is_weighted):
    X, y, weights = rough_table(0, 43, n_classes=0)
    model = ensemble.RandomForestRegressor(3, random_state=0).fit(X, y)
    scoring = metrics.make_scorer(metrics.d2_pinball_score, alpha=0.3)
    assert_same_as_sklearn(
        model, X, y, scoring=scoring, sample_weight=weights if is_weighted else None
    )


@pytest.mark.parametrize("engine", ["compiled", "predict"])
def test_the_brier_score_takes_several_classes_in_any_release(engine):
    X, y, _ = rough_table(0, n_classes=3)
    model = ensemble.RandomForestClassifier(3, random_state=0).fit(X, y)

    def score(X):
        return -np.square(model.predict_proba(X) - np.eye(3)[y]).sum(axis=1).mean()

    found = featimp.permutation_importance(
        model, X, y, scoring="neg_brier_score", random_state=0, engine=engine
    )
    expected = drops_by_loop(score, X, range(5), row_orders(0, len(X), 5))
    np.testing.assert_allclose(found.importances, expected, atol=1e-12)


@pytest.mark.parametrize("missing", [0, 0.4])
def test_a_forest_knows_its_training_data_despite_gaps_and_weights(missing):
    X, y, weights = rough_table(0, n_classes=0, missing=missing)
    forest = ensemble.RandomForestRegressor(5, random_state=0)
    for given in (weights + 0.1, None):
        found = featimp.oob_permutation_importance(forest.fit(X, y, given), X, y)
        assert found.engine == "compiled"
    with pytest.raises(featimp.FeatureImportanceError, match="training data"):
        featimp.oob_permutation_importance(forest, X[::-1], y[::-1])
