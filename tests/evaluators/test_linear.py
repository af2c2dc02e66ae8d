import numpy as np
import pytest
from scipy import sparse
from sklearn import inspection
from sklearn.linear_model import LogisticRegression, Ridge
from slow_shuffles import rough_table

from featimp import permutation_importance


@pytest.mark.parametrize("container", [np.array, sparse.csr_array, sparse.csc_matrix])
@pytest.mark.parametrize(
    ("n_classes", "scoring"),
    [(0, "r2"), (2, "roc_auc"), (2, "accuracy"), (2, "neg_log_loss"), (4, "f1_macro")],
)
def test_equals_sklearn(container, n_classes, scoring):
    X, y, weights = rough_table(0, n_classes=n_classes, missing=0)
    X = X.round()  # many equal rows, which must stay tied
    model = (LogisticRegression() if n_classes else Ridge()).fit(X, y)
    options = {"scoring": scoring, "sample_weight": weights, "random_state": 0}
    found = permutation_importance(model, container(X), y, engine="compiled", **options)
    expected = inspection.permutation_importance(model, X, y, **options)
    np.testing.assert_allclose(found.importances, expected.importances, rtol=0, atol=1e-9)


def test_a_margin_of_exactly_zero_votes_as_the_model_does():
    X = np.random.default_rng(0).integers(0, 3, (300, 3)).astype(float)
    y = X[:, 0] > X[:, 1]
    model = LogisticRegression().fit(X, y)
    model.coef_[:], model.intercept_[:] = [0.1, -0.1, 0], 0
    found = permutation_importance(model, X, y, random_state=0, engine="compiled")
    expected = inspection.permutation_importance(model, X, y, random_state=0)
    np.testing.assert_allclose(found.importances, expected.importances, atol=1e-12)
