from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from reader_checks import leaf_of, make_data, make_frame
from scipy import sparse
from sklearn import preprocessing as pre
from sklearn.base import BaseEstimator
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import RFE, SelectKBest, SelectorMixin, f_regression
from sklearn.frozen import FrozenEstimator
from sklearn.impute import KNNImputer, MissingIndicator, SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor

from featimp.inputs.table import as_table
from featimp.models.parts import Unreadable
from featimp.readers.families import final_estimator

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


class OddColumns(SelectorMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.n_features_in_ = X.shape[1]
        return self

    def _get_support_mask(self):
        return np.arange(self.n_features_in_) % 2 == 1


def peel(model, table):
    """The last step's inputs, before it makes numbers of them."""
    leaf = leaf_of(model, table)
    inputs = leaf.inputs if hasattr(leaf, "reason") else leaf.inputs.before
    if inputs.before is None and "SVR" not in leaf.reason:
        raise Unreadable(leaf.reason)
    return SimpleNamespace(sources=inputs.sources, transform=lambda X: inputs.table({None: X}))


def assert_peeled(model, X):
    """Moving an input column must move exactly the outputs that are credited to it."""
    peeled = peel(model, as_table(X))
    transformed = peeled.transform(as_table(X))
    np.testing.assert_array_equal(
        final_estimator(model).predict(transformed.native), model.predict(X)
    )
    order = np.random.default_rng(0).permutation(len(X))
    for column in range(X.shape[1]):
        if isinstance(X, np.ndarray):
            moved = X.copy()
            moved[:, column] = X[order, column]
        elif isinstance(X, pl.DataFrame):
            moved = X.with_columns(X[:, column][order])
        else:
            moved = X.copy()
            moved.isetitem(column, X.iloc[:, column].array[order])
        before = transformed.to_matrix()
        expected = np.where(peeled.sources == column, before[order], before)
        np.testing.assert_array_equal(peeled.transform(as_table(moved)).to_matrix(), expected)
    return peeled


@pytest.mark.parametrize(
    "step",
    [
        "passthrough",
        *(pre.StandardScaler(), pre.MinMaxScaler(), pre.MaxAbsScaler(), pre.RobustScaler()),
        *(pre.PowerTransformer(), pre.QuantileTransformer(n_quantiles=9), pre.Binarizer()),
        *(pre.KBinsDiscretizer(encode=how) for how in ("onehot", "onehot-dense", "ordinal")),
        pre.SplineTransformer(include_bias=False),
        pre.FunctionTransformer(np.tanh),
        SelectKBest(f_regression, k=3),
        OddColumns(),
        make_union(pre.StandardScaler(), "passthrough", "drop", OddColumns()),
        make_pipeline(OddColumns(), pre.KBinsDiscretizer(3), pre.MaxAbsScaler()),
        make_column_transformer(
            (pre.StandardScaler(), [-1, 0]),
            ("drop", slice(1, 2)),
            (pre.StandardScaler(), []),
            (pre.PolynomialFeatures(), [0]),
            remainder=pre.KBinsDiscretizer(2),
        ),
    ],
)
def test_steps_on_numbers(step):
    X, y = make_data(0)
    assert_peeled(make_pipeline(step, SVR()).fit(X, y), X)


@pytest.mark.parametrize(
    "step",
    [
        SimpleImputer(add_indicator=True),
        SimpleImputer(strategy="constant", add_indicator=True),
        SimpleImputer(strategy="median", keep_empty_features=True),
        MissingIndicator(),
        MissingIndicator(features="all"),
    ],
)
def test_imputers_with_an_empty_and_a_full_column(step):
    X, y = make_data(0, gaps=0.2)
    X[:, 1], X[:, 3] = np.nan, y
    assert_peeled(make_pipeline(step, Ridge()).fit(X, y), X)


@pytest.mark.parametrize(
    "encoder",
    [
        pre.OrdinalEncoder(min_frequency=8, encoded_missing_value=-1),
        pre.OneHotEncoder(),
        pre.TargetEncoder(),
        pre.OneHotEncoder(drop="first", min_frequency=8, handle_unknown="infrequent_if_exist"),
        pre.OneHotEncoder(drop="if_binary", max_categories=2, sparse_output=False),
        make_pipeline(SimpleImputer(strategy="most_frequent"), pre.OneHotEncoder()),
    ],
)
def test_frames_in_any_column_order(encoder):
    frame, y = make_frame(0)
    columns = make_column_transformer(
        (encoder, make_column_selector(dtype_include="category")),
        (SimpleImputer(add_indicator=True), ["size"]),
        remainder="passthrough",
    )
    model = make_pipeline(pre.FunctionTransformer(), columns, Ridge()).fit(frame, y)
    assert_peeled(model, frame)
    assert_peeled(model[1:], frame.assign(extra=1).iloc[:, ::-1])


@pytest.mark.parametrize("output", ["pandas", "polars"])
def test_frames_between_the_steps(output):
    frame, y = make_frame(0)
    frame = pl.from_pandas(frame.astype({"colour": str, "shop": str}))
    first = make_column_transformer(
        (pre.OneHotEncoder(sparse_output=False), ["colour"]),
        (SimpleImputer(), ["count", "size"]),
        verbose_feature_names_out=False,
    )
    second = make_column_transformer((pre.StandardScaler(), ["size"]), remainder="passthrough")
    model = make_pipeline(first, second, Ridge()).set_output(transform=output).fit(frame, y)
    assert_peeled(model, frame[:, ::-1])


def test_a_text_column():
    frame, y = make_frame(0)
    frame["shop"] = frame.shop.astype(object).fillna("none")
    columns = make_column_transformer((TfidfVectorizer(), "shop"), ("passthrough", ["count"]))
    assert_peeled(make_pipeline(columns, Ridge()).fit(frame, y), frame)


def test_nested_wrappers():
    X, y = make_data(0)
    inner = make_pipeline(FrozenEstimator(pre.StandardScaler().fit(X)), RFE(Ridge()))
    search = GridSearchCV(make_pipeline(pre.Binarizer(), inner), {}, cv=2).fit(X, y)
    assert_peeled(FrozenEstimator(search), X)
    assert isinstance(final_estimator(FrozenEstimator(search)), Ridge)


def test_sparse_input_stays_sparse():
    X, y = make_data(0, zeros=0.6)
    table = as_table(sparse.csr_array(X))
    model = make_pipeline(pre.MaxAbsScaler(), Ridge()).fit(table.native, y)
    assert sparse.issparse(peel(model, table).transform(table).native)


def test_a_step_that_works_in_place_leaves_x_alone():
    X, y = make_data(0)
    model = make_pipeline(make_pipeline(pre.StandardScaler(copy=False)), Ridge()).fit(X.copy(), y)
    peel(model, as_table(X)).transform(as_table(X))
    np.testing.assert_array_equal(X, make_data(0)[0])


class Doubled(OddColumns):
    def transform(self, X):
        return 2 * X


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        (PCA(), "PCA isn't known to work column by column"),
        (pre.Normalizer(), "Normalizer"),
        (KNNImputer(), "KNNImputer"),
        (pre.FunctionTransformer(np.sort), "FunctionTransformer"),
        (Doubled(), "no reader for the transform"),
    ],
)
def test_other_steps_are_unreadable(step, reason):
    X, y = make_data(0)
    with pytest.raises(Unreadable, match=reason):
        peel(make_pipeline(step, DecisionTreeRegressor()).fit(X, y), as_table(X))


def test_data_that_a_step_rejects_is_unreadable():
    X, y = make_data(0)
    model = make_pipeline(pre.OneHotEncoder(), Ridge()).fit(X, y)
    with pytest.raises(Unreadable, match="unknown categories"):
        peel(model, as_table(X)).transform(as_table(X + 0.5))
