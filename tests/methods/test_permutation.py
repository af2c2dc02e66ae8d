from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets, ensemble, inspection
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import accuracy_score
from sklearn.model_selection import train_test_split
from slow_shuffles import Formula, rough_table

import featimp
from featimp import permutation_importance

SQUARED = "neg_mean_squared_error"


def test_the_diabetes_example_of_sklearns_guide():
    X, y = datasets.load_diabetes(return_X_y=True, as_frame=True)
    X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
    model = Ridge(alpha=1e-2).fit(X_train, y_train)
    result = permutation_importance(model, X_test, y_test, n_repeats=30, random_state=0)
    found = [(result[name].mean, result[name].std) for name in ("s5", "bmi", "bp", "sex")]
    expected = [(0.204, 0.050), (0.176, 0.048), (0.088, 0.033), (0.056, 0.023)]
    np.testing.assert_allclose(found, expected, atol=5e-4)


def test_friedmans_function_has_its_closed_form():
    X, y = datasets.make_friedman1(100_000, 7, noise=1, random_state=0)

    def friedman(X):
        a, b, c, d, e = X.T[:5]
        return 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e

    features = {f"x{i}": i for i in range(7)} | {"pair": [0, 1]}
    result = permutation_importance(
        Formula(friedman), X, y, scoring=SQUARED, features=features, n_repeats=2, random_state=0
    )
    expected = [12.973, 12.973, 4.444, 16.667, 4.167, 0, 0, 22.375]
    np.testing.assert_allclose(result.importances_mean, expected, rtol=0.02)
    assert list(result.p_values()[5:7]) == [1, 1]


def test_the_five_feature_study():
    X, y = datasets.make_classification(
        1200, 5, n_informative=2, n_redundant=1, weights=[0.6, 0.4], flip_y=0.03,
        random_state=42, shuffle=False,
    )  # fmt: skip
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.35, stratify=y, random_state=42)
    forest = ensemble.RandomForestClassifier(max_depth=6, random_state=42)
    for model, expected in [
        (forest, [0.9452, 0.0890, 0.0676, 0.3305, 0.0044, 0.0037]),
        (LogisticRegression(), [0.8619, 0.0125, 0.2898, 0.0244, 0.0040, 0.0051]),
    ]:
        result = permutation_importance(
            model.fit(X, y), X_test, y_test, n_repeats=15, random_state=42
        )
        found = [result.baseline_score, *result.importances_mean]
        np.testing.assert_allclose(found, expected, atol=5e-5)
    mdi = featimp.mean_decrease_impurity(forest).importances_mean
    np.testing.assert_allclose(mdi, [0.1758, 0.3089, 0.4527, 0.0339, 0.0286], atol=5e-5)


@pytest.mark.parametrize("seed", range(3))
def test_conditioning_on_strobls_design(seed):
    covariance = np.eye(12)
    covariance[:4, :4] = 0.9 + 0.1 * np.eye(4)
    rng = np.random.default_rng(seed)
    X = rng.multivariate_normal(np.zeros(12), covariance, [1000, 2000, 10_000][seed])
    slopes = np.array([5, 5, 2, 0, -5, -5, -2, 0, 0, 0, 0, 0])
    y = X @ slopes + rng.normal(0, 0.5, len(X))
    marginal = np.array([50, 50, 8, 0, 50, 50, 8])
    conditional = np.array([6.61, 6.61, 1.06, 0, 50, 50, 8])
    linear = Ridge().fit(X, y)
    linear.coef_, linear.intercept_ = slopes * 1.0, 0.0
    plain = permutation_importance(linear, X, y, scoring=SQUARED, random_state=0)
    np.testing.assert_allclose(plain.importances_mean[:7], marginal, rtol=0.15)
    options = {"scoring": SQUARED, "conditional": True, "features": range(7), "random_state": 0}
    found = permutation_importance(linear, X, y, **options)
    moved = (marginal - found.importances_mean)[:3] / (marginal - conditional)[:3]
    assert (moved >= 0.75).all()
    np.testing.assert_allclose(found.importances_mean[3:], marginal[3:], rtol=0.15)
    called = permutation_importance(Formula(lambda X: X @ slopes), X, y, **options)
    assert (found.engine, called.engine) == ("compiled", "predict")
    np.testing.assert_allclose(called.importances, found.importances, atol=1e-9)


def test_conditioning_finds_a_category_that_a_number_repeats():
    rng = np.random.default_rng(0)
    level, other = rng.integers(0, 4, 600), rng.normal(size=600)
    X = pd.DataFrame({"name": np.array(list("cadb"))[level], "code": level, "other": other})
    X.loc[::9, "other"] = np.nan
    model = featimp.RandomForestRegressor(10, max_features=1, random_state=0).fit(X, level + other)
    plain, conditional = (
        permutation_importance(model, X, level + other, conditional=choice, random_state=0)
        for choice in (False, True)
    )
    assert (plain.importances_mean > 0.1).all()
    assert not conditional.importances[:2].any()
    assert conditional["other"].mean == pytest.approx(plain["other"].mean)


def test_within_shuffles_only_among_rows_with_one_label():
    rng = np.random.default_rng(0)
    day = rng.integers(0, 5, 200)
    X, seen = np.column_stack([day, np.arange(200)]), []
    model = Formula(lambda X: seen.append(X[:, 1].copy()) or X[:, 0] + X[:, 1] / 99)
    result = permutation_importance(model, X, X[:, 0], within=[f"d{d}" for d in day])
    assert not result.importances[0].any()
    for donors in seen[-5:]:
        assert sorted(donors) == list(range(200))
        assert (day[donors] == day).all()
        assert (donors != np.arange(200)).mean() > 0.9


def test_max_samples_scores_the_baseline_on_the_same_rows_with_their_weights():
    X, y, weights = rough_table(0, 400)
    X[:, 4] = 0
    model = ensemble.RandomForestClassifier(5, random_state=0).fit(X[:200], y[:200])
    options = {"max_samples": 0.5, "sample_weight": weights, "random_state": 0}
    found = permutation_importance(model, X, y, **options)
    theirs = inspection.permutation_importance(model, X, y, **options)
    their_scores = model.score(X, y, weights) - theirs.importances
    np.testing.assert_allclose(found.baseline_score - found.importances, their_scores, atol=1e-12)
    assert not found.importances[4].any()


def test_missingness_alone_can_rank_first_and_zero_weights_hide_a_feature():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(600, 3)), rng.random(600) < 0.5
    X[y, 1] = np.nan
    model = featimp.RandomForestClassifier(10, random_state=0).fit(X[:300], y[:300])
    assert permutation_importance(model, X[300:], y[300:]).importances_mean.argmax() == 1
    model = Formula(lambda X: X[:, 0] * (X[:, 2] > 0))
    weighted = permutation_importance(model, X, X[:, 0], sample_weight=X[:, 2] <= 0)
    assert weighted["x0"].mean == 0


def test_a_persistent_feature_is_shuffled_not_shifted():
    noise = np.random.default_rng(0).normal(size=5000)
    x = np.convolve(noise, 0.99 ** np.arange(1000))[:5000]
    result = permutation_importance(Formula(lambda X: X[:, 0]), x[:, None], x, random_state=0)
    np.testing.assert_allclose(result.importances, 2, rtol=0.05)


def test_columns_in_another_order_are_matched_by_name():
    X, y, _ = rough_table(0, n_columns=3)
    frame = pd.DataFrame(X, columns=list("abc"))
    model = ensemble.RandomForestClassifier(3, random_state=0).fit(frame, y)
    straight = permutation_importance(model, frame, y, random_state=0)
    turned = permutation_importance(model, frame[list("cab")], y, random_state=0)
    assert turned.feature_names == list("cab")
    np.testing.assert_array_equal(turned.importances, straight.importances[[2, 0, 1]])
    with pytest.raises(featimp.FeatureImportanceError, match=r"lacks \['c'\] and adds \['z'\]"):
        permutation_importance(model, frame.set_axis(list("zba"), axis=1), y)


def test_calls_on_one_model_from_several_threads_agree():
    X, y, _ = rough_table(0, 1000)
    model = featimp.RandomForestClassifier(40, random_state=0).fit(X, y)
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda _: permutation_importance(model, X, y, random_state=0), range(8))
    expected = permutation_importance(model, X.tolist(), list(y), random_state=0)
    for result in results:
        np.testing.assert_array_equal(result.importances, expected.importances)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"X": []}, featimp.EmptyInputError, "X must have rows"),
        ({"y": []}, featimp.EmptyInputError, "y must"),
        ({"y": [0, 1]}, featimp.LengthMismatchError, r"y .*\(4\), got 2"),
        ({"sample_weight": [1]}, featimp.LengthMismatchError, "sample_weight"),
        ({"feature_names": ["a"]}, featimp.LengthMismatchError, "feature_names"),
        ({"X": [[1, 2], [3], [4, 5], [6, 7]]}, featimp.RaggedInputError, "got 1 in row 1"),
        ({"estimator": Formula(lambda X: X[1:, 0])}, featimp.PredictionCountError, r"\(4\)"),
        ({"estimator": Formula(lambda X: X)}, featimp.PredictionCountError, "outputs"),
        ({"estimator": Formula(lambda X: X[:, 0] * np.nan)}, ValueError, "finite"),
        ({"sample_weight": [1, -1, 1, 1]}, ValueError, "not negative, got -1.0 in row 1"),
        ({"sample_weight": [1, np.inf, 1, 1]}, ValueError, "finite"),
        ({"sample_weight": [0, 0, 0, 0]}, ValueError, "all zero"),
        ({"y": [0, 1, np.nan, 1]}, ValueError, "NaN in row 2"),
        ({"y": pd.Series(["a", None, "b", "a"], dtype="string")}, ValueError, "NaN in row 1"),
        ({"feature_names": ["a", "a"]}, ValueError, "duplicate"),
        ({"X": pd.DataFrame(np.eye(4, 2), columns=["a", "a"])}, ValueError, "duplicate"),
        ({"X": pd.DataFrame(np.eye(4, 2), columns=[1, 0]), "features": [0]}, ValueError, "label"),
        ({"features": ["z"]}, ValueError, "got 'z'"),
        ({"features": []}, featimp.EmptyInputError, "features"),
        ({"n_repeats": 0}, ValueError, "n_repeats"),
        ({"max_samples": 5}, ValueError, "max_samples"),
        ({"estimator": Ridge}, ValueError, r"instance, such as Ridge\(\)"),
        ({"X": {"a": [1, 2, 3, 4]}}, ValueError, "got dict"),
        ({"random_state": -1}, ValueError, "random_state"),
        ({"conditional": "yes"}, ValueError, "conditional"),
        ({"engine": "fast"}, ValueError, "engine"),
        ({"n_jobs": 0}, ValueError, "n_jobs"),
        ({"within": [1, 2, 3, 4]}, ValueError, "nothing is shuffled"),
        ({"scoring": "r3"}, ValueError, "got 'r3'"),
        ({"scoring": accuracy_score}, ValueError, "make_scorer"),
        ({"scoring": "neg_log_loss", "X": 2 * np.eye(4, 2)}, ValueError, "must return 0 to 1"),
        ({"n_repeats": True}, ValueError, "n_repeats"),
        ({"max_samples": True}, ValueError, "max_samples"),
        ({"n_jobs": True}, ValueError, "n_jobs"),
        ({"y": np.ma.array([0, 1, 0, 1], mask=[0, 0, 1, 0])}, ValueError, "NaN in row 2"),
        ({"sample_weight": np.ma.array(np.ones(4), mask=[0, 1, 0, 0])}, ValueError, "row 1"),
    ],
)
def test_bad_arguments_are_named(changes, error, message):
    arguments = {"estimator": Formula(lambda X: X[:, 0]), "X": np.eye(4, 2), "y": [0, 1, 0, 1]}
    with pytest.raises(error, match=message) as raised:
        permutation_importance(**arguments | changes)
    assert isinstance(raised.value, featimp.FeatureImportanceError)


def test_labels_that_the_model_never_saw_are_an_error():
    model = LogisticRegression().fit(np.eye(2), ["low", "high"])
    with pytest.raises(featimp.FeatureImportanceError, match="the model's classes"):
        permutation_importance(model, np.eye(2), ["low.", "high."])
