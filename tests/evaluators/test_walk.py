import tracemalloc

import numpy as np
import pytest
from releases import needs_multiclass_brier
from scipy import sparse
from sklearn import ensemble, inspection, tree
from sklearn.metrics import get_scorer
from slow_shuffles import drops_by_loop, rough_table, row_orders

import featimp
from featimp import permutation_importance
from featimp.evaluators import leaf, walk
from featimp.reducers import reducer


def assert_same_as_sklearn(model, X, y, scoring, n_repeats=3, **options):
    options |= {"scoring": scoring, "n_repeats": n_repeats, "random_state": 1}
    expected = inspection.permutation_importance(model, X, y, **options)
    for engine in ("compiled", "predict"):
        # One at a time too, since a rank score changes how the walk sums.
        for chosen in [scoring, *([name] for name in scoring)]:
            found = permutation_importance(
                model, X, y, engine=engine, **options | {"scoring": chosen}
            )
            for name in chosen:
                assert found[name].engine == engine
                np.testing.assert_allclose(
                    found[name].importances, expected[name].importances, rtol=0, atol=1e-9
                )


@pytest.mark.parametrize("seed", range(10))
def test_classifiers_equal_sklearn_with_ties_nan_and_weights(seed):
    rng = np.random.default_rng(seed)
    n_classes = 2 + seed % 2
    X, y, weights = rough_table(seed, 300, n_classes=n_classes, missing=0.1 * (seed % 3))
    X = X.round(seed % 2).astype([np.float32, np.float64][seed // 2 % 2])
    library = [ensemble, featimp][seed // 5]
    kind = [library.RandomForestClassifier, library.ExtraTreesClassifier][rng.integers(2)]
    model = kind(n_estimators=6, min_samples_leaf=int(rng.choice([1, 3])), random_state=seed)
    model.fit(X[:150], y[:150])
    scoring = ["accuracy", "neg_log_loss", "roc_auc" if n_classes == 2 else "roc_auc_ovr"]
    assert_same_as_sklearn(model, X[150:], y[150:], scoring, sample_weight=weights[150:])


@pytest.mark.parametrize("n_repeats", [1, 4, 7, 16, 21])
@pytest.mark.parametrize("n_outputs", [1, 2, 3])
def test_regressors_equal_sklearn_for_any_number_of_lanes(n_repeats, n_outputs):
    X, y, _ = rough_table(n_repeats, n_columns=3, n_classes=0)
    y = np.column_stack([y**power for power in range(1, n_outputs + 1)]).squeeze()
    model = tree.DecisionTreeRegressor(random_state=0).fit(X[:80], y[:80])
    assert_same_as_sklearn(model, X[80:], y[80:], ["r2"], n_repeats)


def test_votes_within_rounding_of_a_tie_go_as_the_model_has_them():
    rng = np.random.default_rng(0)
    X, y = rng.integers(0, 4, (1500, 4)).astype(float), rng.integers(0, 2, 1500)
    model = ensemble.RandomForestClassifier(4, min_samples_leaf=2, random_state=0)
    model.fit(X[:300], y[:300])
    assert (np.abs(model.predict_proba(X)[:, 1] - 0.5) < 1e-12).sum() > 10
    assert_same_as_sklearn(model, X, y, ["accuracy", "roc_auc"])


@pytest.mark.parametrize("y_of", [lambda y: y + 1e10, lambda y: np.where(y > 3, 1e13, y)])
def test_offsets_and_outliers_in_the_leaves_cost_no_precision(y_of):
    X, y, _ = rough_table(0, 400, n_classes=0, missing=0)
    model = ensemble.RandomForestRegressor(5, random_state=0).fit(X, y_of(y))
    rows = np.ptp(np.column_stack([model.predict(X), y_of(y)]), axis=1) < 100
    options = {"scoring": "neg_mean_absolute_error", "random_state": 0}
    found = permutation_importance(model, X[rows], y_of(y)[rows], **options)
    expected = inspection.permutation_importance(model, X[rows], y_of(y)[rows], **options)
    np.testing.assert_allclose(found.importances, expected.importances, rtol=1e-12, atol=1e-12)


def test_values_at_a_threshold_and_one_ulp_either_side():
    X, y, _ = rough_table(0, n_classes=0, missing=0)
    for dtype in (np.float32, np.float64):
        model = featimp.DecisionTreeRegressor(max_depth=5, random_state=0).fit(X, y)
        cuts = model._forest.trees[0].arrays()["threshold"].astype(dtype)
        edges = np.concatenate([cuts, np.nextafter(cuts, dtype(9)), np.nextafter(cuts, dtype(-9))])
        assert_same_as_sklearn(model, np.random.default_rng(0).choice(edges, X.shape), y, ["r2"])


@needs_multiclass_brier
def test_groups_may_overlap_and_move_by_one_order():
    X, y, _ = rough_table(3, n_classes=3)
    model = ensemble.RandomForestClassifier(5, random_state=0).fit(X, y)
    groups = {"a": [0, 1], "b": [2, 4], "c": [1, 2, 3], "all": range(5)}
    scorer = get_scorer("neg_brier_score")
    expected = drops_by_loop(
        lambda X: scorer(model, X, y), X, list(map(list, groups.values())), row_orders(0, len(X), 5)
    )
    for engine in ("compiled", "predict"):
        found = permutation_importance(
            model, X, y, scoring=scorer, features=groups, random_state=0, engine=engine
        )
        assert found.feature_names == list(groups)
        np.testing.assert_allclose(found.importances, expected, atol=1e-12)


def test_results_are_identical_whatever_the_threads_tiles_and_subset(monkeypatch):
    X, y, weights = rough_table(0, 1500)
    model = ensemble.RandomForestClassifier(30, min_samples_leaf=2, random_state=0).fit(X, y)
    options = {"scoring": ["neg_log_loss", "roc_auc"], "sample_weight": weights, "random_state": 0}
    one = permutation_importance(model, X, y, n_jobs=1, **options)
    two = permutation_importance(model, X, y, n_jobs=2, **options)
    subset = permutation_importance(model, X, y, features=["x3", 1], **options)
    monkeypatch.setattr(reducer, "WORKING_BYTES", 0)
    monkeypatch.setattr(walk, "TILE_ROW_TREES", 1)
    tiled = permutation_importance(model, X, y, n_jobs=2, **options)
    for name, result in one.items():
        np.testing.assert_array_equal(two[name].importances, result.importances)
        np.testing.assert_array_equal(two[name].confidence_interval(), result.confidence_interval())
        np.testing.assert_array_equal(subset[name].importances, result.importances[[3, 1]])
        np.testing.assert_array_equal(tiled[name].importances, result.importances)
        np.testing.assert_allclose(tiled[name].confidence_interval(), result.confidence_interval())


@pytest.mark.parametrize("engine", ["compiled", "predict"])
def test_a_wide_sparse_matrix_is_never_dense_as_a_whole(engine, monkeypatch):
    X, y, _ = rough_table(0, 300, missing=0)
    X[X < 0] = 0
    wide = sparse.hstack([X, sparse.csr_array((300, 500_000))], format="csr")  # 1.2 GB if dense
    dense_model = tree.DecisionTreeClassifier(max_depth=4, random_state=0).fit(X, y)
    model = tree.DecisionTreeClassifier()
    vars(model).update(vars(dense_model), n_features_in_=wide.shape[1])
    monkeypatch.setattr(leaf, "DENSE_VALUES", 1000)
    monkeypatch.setattr(model, "tree_", _widened(dense_model.tree_, wide.shape[1]))
    options = {"n_repeats": 2, "random_state": 0}
    tracemalloc.start()
    found = permutation_importance(model, wide, y, features=range(6), engine=engine, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6
    expected = inspection.permutation_importance(dense_model, X, y, **options)
    np.testing.assert_allclose(found.importances[:5], expected.importances, atol=1e-12)
    assert not found.importances[5].any()


def _widened(nodes, n_features):
    _, n_classes, n_outputs, *n_categories = nodes.__reduce__()[
        1
    ]  # the last from scikit-learn 1.10
    wide = type(nodes)(
        n_features, n_classes, n_outputs, *(np.full(n_features, -1) for _ in n_categories)
    )
    wide.__setstate__(nodes.__getstate__())
    return wide


def test_a_tree_thousands_of_levels_deep():
    X = np.column_stack([np.arange(3000.0), np.zeros(3000)])
    y = np.arange(3000) % 2
    model = tree.DecisionTreeClassifier(random_state=0).fit(X, y)
    assert model.get_depth() > 2000
    assert_same_as_sklearn(model, X[::7], y[::7], ["accuracy"])


def test_infinities_go_where_the_model_sends_them():
    X, y, _ = rough_table(0)
    X[::5, 1], X[1::7, 1] = np.inf, -np.inf
    model = featimp.RandomForestClassifier(5, random_state=0).fit(X, y)
    found = permutation_importance(model, X, y, random_state=0, engine="compiled")
    expected = drops_by_loop(lambda X: model.score(X, y), X, range(5), row_orders(0, len(X), 5))
    np.testing.assert_allclose(found.importances, expected, atol=1e-12)
    with pytest.raises(ValueError, match="infinity"):
        permutation_importance(tree.DecisionTreeClassifier().fit(np.clip(X, -9, 9), y), X, y)
