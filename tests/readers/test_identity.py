import functools
import subprocess
import sys

import pytest
from reader_checks import assert_faithful, make_data, read
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor

from featimp.models.parts import Unreadable
from featimp.readers.independence import treats_rows_independently

X, y = make_data(0)


def assert_refused(model, method):
    with pytest.raises(Unreadable, match=f"{method} is patched|no reader for the {method} of"):
        read(model, X)
    assert not treats_rows_independently(model)


def test_a_subclass_that_only_adds_is_read():
    class Described(RandomForestRegressor):
        def predict_interval(self, X): ...

    assert_faithful(Described(3).fit(X, y), X)


@pytest.mark.parametrize(
    ("family", "method"),
    [
        (RandomForestRegressor, "predict"),
        (RandomForestRegressor, "_validate_X_predict"),
        (GradientBoostingRegressor, "_raw_predict"),
        (LogisticRegression, "decision_function"),
    ],
)
@pytest.mark.parametrize("where", ["subclass", "instance", "class"])
def test_a_replaced_method_is_noticed(family, method, where, monkeypatch):
    original = getattr(family, method)

    @functools.wraps(original)
    def replacement(*args):
        return -original(*args)

    model = family().fit(X[:20], y[:20] > 1)
    read(model, X)
    if where == "subclass":
        model.__class__ = type(family.__name__, (family,), {method: replacement})
    elif where == "instance":
        setattr(model, method, functools.partial(replacement, model))
    else:
        monkeypatch.setattr(family, method, replacement)
    assert_refused(model, method)


def test_a_method_borrowed_from_elsewhere_in_the_library_is_noticed():
    model = LogisticRegression().fit(X, y > 1)
    model.predict = LogisticRegression().fit(X, y < 1).predict
    assert_refused(model, "predict")

    class Scores(LogisticRegression):
        predict = LogisticRegression.decision_function

    assert_refused(Scores().fit(X, y > 1), "predict")


def test_one_patched_tree_in_a_forest_is_noticed():
    model = RandomForestRegressor(5).fit(X, y)
    model.estimators_[2].predict = lambda X, check_input: X[:, 0]
    assert_refused(model, "predict")


def test_intelex_forests_are_not_misread():
    ensemble = pytest.importorskip("sklearnex.ensemble")
    with pytest.raises(Unreadable):
        read(ensemble.RandomForestRegressor(3).fit(X, y), X)
    with pytest.raises(Unreadable):
        read(ensemble.ExtraTreesClassifier(3).fit(X, y > 1), X)


def test_unknown_and_unfitted_models():
    for model in (SVR().fit(X, y), type("RandomForestRegressor", (), {"predict": len})()):
        with pytest.raises(Unreadable, match="no reader"):
            read(model, X)
    with pytest.raises(Unreadable, match="isn't fitted"):
        read(DecisionTreeRegressor(), X)


def test_no_boosting_library_is_imported():
    check = "assert not {'lightgbm', 'xgboost', 'catboost'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", f"import sys, featimp.readers; {check}"], check=True)
