from functools import partial

import numpy as np
import pytest
from reader_checks import assert_faithful, make_data, read
from releases import SKLEARN
from scipy import sparse
from sklearn import linear_model as lm
from sklearn.base import clone, is_classifier
from sklearn.utils import all_estimators, get_tags

import featimp
from featimp.models.parts import Unreadable
from featimp.readers.sklearn_linear import MODELS

pytestmark = pytest.mark.filterwarnings("ignore")

CLASSES = [cls for name, cls in all_estimators() if f"sklearn.{name}" in MODELS]


@pytest.mark.parametrize("cls", CLASSES)
def test_every_model(cls):
    model = cls()
    quick = {"cv": 2, "Cs": 2, "max_subpopulation": 20, "random_state": 0}
    model.set_params(**{name: quick[name] for name in quick.keys() & model.get_params().keys()})
    tags = get_tags(model).target_tags
    tasks = ["regression"] * tags.single_output + ["outputs"] * tags.multi_output
    for task in ["binary", "multiclass"] if is_classifier(model) else tasks:
        X, y = make_data(0, task, n_rows=80)
        assert_faithful(clone(model).fit(X, y), X, 1e-12, 1e-12)


@pytest.mark.parametrize("loss", ["log_loss", "modified_huber"])
@pytest.mark.parametrize("task", ["binary", "many"])
def test_one_against_the_rest_with_sparse_coefficients(loss, task):
    X, y = make_data(0, task, zeros=0.5)
    model = lm.SGDClassifier(loss=loss, random_state=0).fit(X, y).sparsify()
    assert_faithful(model, sparse.csr_array(X), 1e-12, 1e-12)


@pytest.mark.skipif(SKLEARN >= (1, 8), reason="scikit-learn 1.8 has no multi_class")
@pytest.mark.parametrize("cls", [lm.LogisticRegression, partial(lm.LogisticRegressionCV, Cs=2)])
@pytest.mark.parametrize("task", ["binary", "multiclass"])
@pytest.mark.parametrize(
    "options", [{"multi_class": "ovr"}, {"multi_class": "multinomial"}, {"solver": "liblinear"}]
)
def test_the_links_of_older_logistic_regressions(cls, task, options):
    X, y = make_data(0, task)
    model = cls(**options).fit(X, y)
    assert_faithful(model, X, 1e-12, 1e-12)
    is_halved = (task, options) == ("binary", {"multi_class": "multinomial"})
    assert featimp.shap_values(model, X).unit == ("decision score" if is_halved else "log-odds")


@pytest.mark.parametrize("fitted", [np.float32, np.float64])
@pytest.mark.parametrize("given", [np.float32, np.float64, np.int64])
def test_outputs_have_the_precision_of_the_model(fitted, given):
    X, y = make_data(0, "binary")
    model = lm.LogisticRegression(fit_intercept=False).fit(X.astype(fitted), y)
    assert_faithful(model, X.astype(given), 1e-6, 1e-6)


def test_refusals():
    X, y = make_data(0, "outputs")
    with pytest.raises(Unreadable, match="NaN"):
        read(lm.Ridge().fit(X, y), np.vstack([X, np.full(5, np.nan)]))
    with pytest.raises(Unreadable, match="several outputs"):
        read(lm.RidgeClassifier().fit(X, y > 1), X)
