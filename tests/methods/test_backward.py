import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_friedman1
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.estimator_checks import parametrize_with_checks

import featimp
from featimp import BackwardSelector, FeatureImportanceError


def forest(kind=featimp.RandomForestRegressor):
    return kind(30, max_features=0.4, random_state=0)


def two_of_six(n_rows=400):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 6))
    return X, 2 * X[:, 1] - X[:, 4] + 0.3 * rng.normal(size=n_rows)


def test_friedmans_five():
    X, y = make_friedman1(700, 20, noise=1, random_state=0)
    selector = BackwardSelector(forest(), cv=3, random_state=0).fit(X, y)
    assert selector.support_[:5].all() and selector.n_features_ == selector.support_.sum() <= 7
    sizes = selector.cv_results_["n_features"]
    kept = [np.sum(selector.ranking_ <= rank) for rank in range(1, selector.ranking_.max() + 1)]
    assert kept == sizes[sizes >= selector.n_features_].tolist()


def test_noise_scores_at_chance_at_every_size():
    X, y = np.random.default_rng(0).normal(size=(100, 500)), np.arange(100) % 2
    y = np.random.default_rng(1).permutation(y)
    model = forest(featimp.RandomForestClassifier).set_params(max_features="sqrt")
    selector = BackwardSelector(model, scoring="accuracy", step=0.5, random_state=0).fit(X, y)
    assert np.abs(selector.cv_results_["mean_test_score"] - 0.5).max() < 0.16


@pytest.mark.parametrize("model", [forest(), Ridge()])
def test_of_two_that_say_the_same_one_is_kept(model):
    X, y = two_of_six()
    X[:, 0] = 3 * X[:, 1] + 0.02 * X[:, 0]
    support = BackwardSelector(model, random_state=0).fit(X, y).support_
    assert support[:2].sum() == 1 and support[2:].tolist() == [False, False, True, False]


def test_the_whole_tables_score_is_scikit_learns_with_weights():
    (X, y), weights = two_of_six(), np.arange(400) % 5
    selector = BackwardSelector(Ridge(50), cv=KFold(3)).fit(X, y, sample_weight=weights)
    for fold, (train, test) in enumerate(KFold(3).split(X)):
        model = Ridge(50).fit(X[train], y[train], weights[train])
        score = selector.cv_results_[f"split{fold}_test_score"][-1]
        assert score == pytest.approx(model.score(X[test], y[test], weights[test]))
    plain = BackwardSelector(forest(), cv=3, min_features=6).fit(X, y).cv_results_
    assert plain["mean_test_score"] == pytest.approx(cross_val_score(forest(), X, y, cv=3).mean())


def test_no_fit_sees_a_folds_test_rows():
    seen = []

    class Watched(Ridge):
        def fit(self, X, y):
            seen.append(set(y))
            return super().fit(X, y)

    X, y = two_of_six(60)
    BackwardSelector(Watched(), cv=[(np.arange(40), np.arange(40, 60))]).fit(X, y)
    assert all(rows <= set(y[:40]) for rows in seen[:11]) and seen[11] == set(y)


def test_purged_folds_subjects_and_groups_of_columns():
    (X, y), days = two_of_six(), np.arange(400)
    purged = featimp.PurgedKFold(3, start=days, end=days + 3)
    assert BackwardSelector(forest(), cv=purged).fit(X, y).get_support(True).tolist() == [1, 4]
    selector = BackwardSelector(forest(), features={"pair": [0, 1]}, cv=3).fit(
        X, y, groups=days // 4
    )
    assert selector.get_support(True).tolist() == [0, 1, 4] and selector.n_features_ == 2


def test_a_pipeline_that_names_its_columns():
    X, y = two_of_six()
    frame = pd.DataFrame(X, columns=[*"abcdef"]).assign(e=np.where(X[:, 4] > 0, "up", "down"))
    columns = make_column_transformer((OneHotEncoder(), ["e"]), remainder="passthrough")
    selector = BackwardSelector(make_pipeline(columns, Ridge()), random_state=0)
    whole = make_pipeline(selector, forest()).set_output(transform="pandas").fit(frame, y)
    pd.testing.assert_frame_equal(
        pickle.loads(pickle.dumps(whole[0])).transform(frame), frame[["b", "e"]]
    )
    pyplot.switch_backend("agg")
    line = whole[0].plot().lines[0]
    pyplot.close()
    np.testing.assert_array_equal(line.get_ydata(), whole[0].cv_results_["mean_test_score"])


@pytest.mark.parametrize("options", [{"step": 1}, {"min_features": 0}, {"scoring": ["r2"]}])
def test_bad_settings_are_named(options):
    with pytest.raises(FeatureImportanceError, match=next(iter(options))):
        BackwardSelector(**options).fit(*two_of_six())


@parametrize_with_checks([BackwardSelector(cv=2, step=0.5, n_jobs=1)])
def test_estimator_checks(estimator, check):
    check(estimator)
