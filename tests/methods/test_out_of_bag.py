import numpy as np
import pytest
from releases import needs_multiclass_brier
from sklearn import ensemble, metrics
from slow_shuffles import drops_by_loop, rough_table, row_orders

import featimp
from featimp import oob_permutation_importance


@needs_multiclass_brier
@pytest.mark.parametrize("n_classes", [2, 3])
def test_equals_a_loop_over_the_trees_that_left_each_row_out(n_classes):
    X, y, _ = rough_table(0, 100, 3, n_classes)
    forest = ensemble.RandomForestClassifier(5, min_samples_leaf=2, random_state=0).fit(X, y)
    votes = np.array([~np.isin(np.arange(100), rows) for rows in forest.estimators_samples_])
    kept = votes.any(axis=0)
    assert not kept.all()

    def shares(X):
        trees = zip(forest.estimators_, votes[:, kept], strict=True)
        return sum(t.predict_proba(X) * v[:, None] for t, v in trees) / votes.sum(0)[kept, None]

    scores = {
        "accuracy": lambda X: np.mean(shares(X).argmax(axis=1) == y[kept]),
        "neg_brier_score": lambda X: -metrics.brier_score_loss(y[kept], shares(X)),
    }
    found = oob_permutation_importance(forest, X, y, scoring=list(scores), random_state=0)
    exact = oob_permutation_importance(forest, X, y, scoring=list(scores), n_repeats="exact")
    n = kept.sum()
    for name, score in scores.items():
        expected = drops_by_loop(score, X[kept], range(3), row_orders(0, n, 5))
        np.testing.assert_allclose(found[name].importances, expected, atol=1e-12)
        if n_classes == 2:
            every = drops_by_loop(score, X[kept], [1], [np.roll(range(n), s) for s in range(n)])
            assert exact[name]["x1"].mean == pytest.approx(every.mean(), abs=1e-12)


def test_noise_that_our_forest_memorised_gets_about_zero():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(800, 3))
    y = X[:, 0] + rng.normal(size=800)
    forest = featimp.RandomForestRegressor(60, oob_score=True, random_state=0).fit(X, y)
    result = oob_permutation_importance(forest, X, y, random_state=0)
    assert result.baseline_score == pytest.approx(forest.oob_score_)
    assert featimp.permutation_importance(forest, X, y)["x1"].mean > 0.1
    assert abs(result["x1"].mean) < 0.04
    assert result["x0"].mean > 0.5
    with pytest.raises(featimp.FeatureImportanceError, match="training data"):
        oob_permutation_importance(forest, X[::-1], y[::-1])
