import numpy as np
import pytest
from reader_checks import make_data
from sklearn import inspection
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.preprocessing import QuantileTransformer, StandardScaler

from featimp import permutation_importance

OPTIONS = {"n_repeats": 3, "random_state": 0}


def assert_same_as_sklearn(model, X, y, scoring, engine="compiled", tolerance=1e-9):
    found = permutation_importance(model, X, y, scoring=scoring, **OPTIONS)
    expected = inspection.permutation_importance(model, X, y, scoring=scoring, **OPTIONS)
    for name, result in found.items():
        assert result.engine == engine, result.engine_reason
        np.testing.assert_allclose(result.importances, expected[name].importances, atol=tolerance)
    return found


@pytest.mark.parametrize(
    "inner", [Ridge(), RandomForestRegressor(5), HistGradientBoostingRegressor(max_iter=9)]
)
@pytest.mark.parametrize(
    "transform",
    [
        {"func": np.log, "inverse_func": np.exp},
        {"func": lambda y: y ** (1 / 3), "inverse_func": lambda y: y**3},
        {"transformer": StandardScaler()},
        {"transformer": QuantileTransformer(n_quantiles=20)},
    ],
)
def test_a_transformed_target(inner, transform):
    X, y = make_data(0)
    model = TransformedTargetRegressor(inner, **transform).fit(X, y)
    found = assert_same_as_sklearn(model, X, y, ["r2", "neg_mean_absolute_percentage_error"])
    assert found["neg_mean_absolute_percentage_error"].p_values()[0] < 0.01


def test_an_inverse_that_looks_across_rows_is_called():
    X, y = make_data(0)
    model = TransformedTargetRegressor(
        Ridge(), func=np.log, inverse_func=lambda y: y - y.mean(), check_inverse=False
    )
    assert_same_as_sklearn(model.fit(X, y), X, y, ["r2"], "predict")
