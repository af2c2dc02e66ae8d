"""Saved models: this release's, earlier ones', and damaged ones."""

import copy
import pickle
import pickletools
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tree_reference import ESTIMATORS, assert_same_trees, small_model

import featimp
from featimp import FeatureImportanceError, oob_impurity_importance
from featimp.trees import saving

FIXTURE = Path(__file__).parents[1] / "fixtures" / "models-format-1.pickle"
X = [[np.nan if row % 5 == 0 else row * 7 % 11, "abc"[row % 3], row % 2] for row in range(16)]
Y = [row * row % 7 % 3 for row in range(16)]


def restored(model, state):
    blank = type(model).__new__(type(model))
    blank.__setstate__(state)
    return blank


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_round_trip_holds_plain_arrays_and_changes_nothing(name):
    assert repr(pickle.loads(pickle.dumps(small_model(name)))) == repr(small_model(name))
    model = small_model(name).fit(X, Y)
    saved = pickle.dumps(model)
    words = {word for _, word, _ in pickletools.genops(saved) if isinstance(word, str)}
    assert {word for word in words if "featimp" in word} == {"featimp.trees.estimators"}
    loaded = pickle.loads(saved)
    assert_same_trees(model, loaded)
    assert_array_equal(model.predict(X), loaded.predict(X))
    assert_array_equal(model.feature_importances_, loaded.feature_importances_)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_models_saved_in_format_1_still_open(name):
    # Each was saved beside the answers that it gave then. Never write this file again.
    model, answers = pickle.loads(FIXTURE.read_bytes())[name]
    assert type(model) is getattr(featimp, name)
    assert_array_equal(getattr(model, "predict_proba", model.predict)(X), answers["predictions"])
    assert_allclose(model.feature_importances_, answers["mdi"], rtol=1e-12)
    if model.bootstrap:
        found = oob_impurity_importance(model, X, Y).importances
        assert_allclose(found, answers["debiased"], atol=1e-12)
    if not model.bootstrap:
        for tree, leaves in zip(
            model._forest.trees, model.apply(X).reshape(len(X), -1).T, strict=True
        ):
            assert_allclose(tree.arrays()["cover"][leaves], np.bincount(leaves)[leaves])


def test_a_newer_format_is_refused(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(saving, "FORMAT", 3)
        saved = pickle.dumps(small_model("RandomForestRegressor").fit(X, Y))
    with pytest.raises(FeatureImportanceError, match="up to format 2, got format 3"):
        pickle.loads(saved)


def damage(rng, holder):
    """Remove or spoil one entry, at any depth."""
    keys = list(holder) if isinstance(holder, dict) else range(len(holder))
    key = keys[rng.integers(len(keys))]
    value = holder[key]
    if isinstance(value, dict | list) and value and rng.random() < 0.85:
        return damage(rng, value)
    choices = [None, -1, 0, 1, 2**31, 2**70, np.nan, "text", [], np.zeros(3)]
    if isinstance(value, np.ndarray) and value.size and rng.random() < 0.8:
        choices = [value[1:], value[::-1], value[None], value.astype("f2"), value.repeat(2, -1)]
        for number in (-1, 0, 1, len(value), 2**31 - 1, 2**40, np.nan, np.inf):
            choices.append(value.copy())
            choices[-1].flat[rng.integers(value.size)] = np.array(number).astype(value.dtype)
    holder[key] = choices[rng.integers(len(choices))]
    if rng.random() < 0.05:
        del holder[key]


@pytest.mark.parametrize("name", ESTIMATORS)
def test_damaged_state_is_refused_or_still_works(name):
    rng, model, refused = np.random.default_rng(0), small_model(name).fit(X, Y), 0
    whole = model.__getstate__()
    parameters = {key: whole.pop(key) for key in model.get_params()}
    for _ in range(400):
        state = copy.deepcopy(whole)
        with np.errstate(all="ignore"):
            damage(rng, state["_forest"] if rng.random() < 0.5 else state)
        try:
            loaded = restored(model, state | parameters)
            assert len(loaded.predict(X)) == len(X)
            assert np.isfinite(loaded.feature_importances_).all()
            if loaded.bootstrap:
                oob_impurity_importance(loaded, X, Y)
        except FeatureImportanceError:
            refused += 1
    assert refused > 200


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("left", 0, "its own ancestor"),
        ("right", 10**6, "out of range"),
        ("feature", 3, "column 3, of 3"),
        ("category_start", 10**6, "category set"),
        ("gain", -1, "split score"),
    ],
)
def test_the_error_says_what_is_damaged(name, value, message):
    model = small_model("DecisionTreeRegressor").fit(X, Y)
    state = model.__getstate__()
    state["_forest"][0][name][0] = value
    with pytest.raises(FeatureImportanceError, match=f"damaged.*{message}"):
        restored(model, state)
