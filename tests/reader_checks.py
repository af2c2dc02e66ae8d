"""Data for the model readers, and the check of a reading against the model's own library."""

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import is_classifier

from featimp import _core, readers
from featimp.inputs.table import as_table
from featimp.models.parts import Affine, Called, Inputs, Leaf, Unreadable, leaves
from featimp.readers.encoding import unreadable_on_error, unreadable_state

N_CLASSES = {"binary": 2, "multiclass": 3, "many": 9}


def make_data(seed, task="regression", gaps=0.0, zeros=0.0, n_rows=200):
    """Five columns, one with ties and one unused. Regression targets are positive."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 5))
    X[:, 1] = X[:, 1].round()
    X[rng.random(X.shape) < zeros] = 0
    signal = X[:, 0] + X[:, 1] * X[:, 2] + (X[:, 3] == 0) + 0.3 * rng.normal(size=n_rows)
    missing = rng.random(X.shape) < gaps
    X[missing] = np.nan
    return X, make_target(signal + missing[:, 2], task)


def make_target(signal, task):
    if task in N_CLASSES:
        return signal.argsort().argsort() * N_CLASSES[task] // len(signal)
    y = np.exp(signal / 3)
    return np.column_stack([y, 1 / y]) if task == "outputs" else y


def make_frame(seed, task="regression", n_rows=300):
    """Numbers and categories with gaps. The last column has more levels than a word has bits."""
    rng = np.random.default_rng(seed)
    colour, shop = rng.integers(-1, 4, n_rows), rng.integers(-1, 40, n_rows)
    frame = pd.DataFrame(
        {
            "size": np.where(rng.random(n_rows) < 0.1, np.nan, rng.normal(size=n_rows)),
            "colour": pd.Categorical.from_codes(colour, ["red", "green", "blue", "grey"]),
            "count": rng.integers(0, 9, n_rows),
            "shop": pd.Categorical.from_codes(shop, [f"shop {index}" for index in range(40)]),
        },
        index=rng.permutation(n_rows),
    )
    signal = frame["size"].fillna(1).to_numpy() + colour % 2 + 2 * (shop % 3 == 0)
    return frame, make_target(signal + 0.2 * rng.normal(size=n_rows), task)


def pick(rng, **options):
    """One random value for each setting."""
    return {name: values[rng.integers(len(values))] for name, values in options.items()}


def parts_of(model, X):
    table = as_table(X)
    return readers.read(model, Inputs(np.arange(table.n_columns), table.labels))


def leaf_of(model, X):
    (leaf,) = leaves(parts_of(model, X)["predict"])
    return leaf


def read(model, X):
    """The model's one compiled leaf, and X as it encodes it."""
    leaf = leaf_of(model, X)
    if isinstance(leaf, Called):
        raise Unreadable(leaf.reason)
    encoded = leaf.inputs.table({None: as_table(X)}).native
    with unreadable_on_error(unreadable_state(model)):
        raw_outputs(leaf, encoded[:1])
    return leaf, encoded


def raw_outputs(leaf, X):
    if isinstance(leaf, Affine):
        return (X @ leaf.weights + leaf.intercept).astype(np.result_type(X.dtype, leaf.weights))
    if sparse.issparse(X):
        cells, X = X.tocoo(), np.full(X.shape, leaf.absent, X.dtype)
        X[cells.row, cells.col] = cells.data
    forest = leaf.build(False)
    raw = np.empty((len(X), forest.n_outputs))
    _core.predict(forest, X, raw)
    return raw / len(forest.trees) if leaf.averaged else raw


def linked(part, raw):
    return raw if isinstance(part, Leaf) else part.function(linked(part.inner, raw))


def assert_faithful(model, X, tolerance=1e-14, raw_tolerance=0.0):
    """Every method matches: labels and, by default, raw scores exactly."""
    (leaf, encoded), parts = read(model, X), parts_of(model, X)
    raw = raw_outputs(leaf, encoded)
    raw.flags.writeable = False
    methods = {"predict", "predict_proba", "decision_function"}
    assert set(parts) == {method for method in methods if hasattr(model, method)}
    for method, part in parts.items():
        expected = np.asarray(getattr(model, method)(X)).reshape(len(raw), -1)
        found = linked(part, raw)
        np.testing.assert_array_equal(linked(part, raw[None, :, None])[0, :, 0], found)
        if method == "predict" and is_classifier(model):
            assert found.dtype == np.int64
            np.testing.assert_array_equal(model.classes_[found], expected)
            continue
        if method == "predict_proba" and expected.shape[1] == 2:
            expected = expected[:, 1:]
        limit = raw_tolerance if method == "decision_function" else tolerance
        assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
        np.testing.assert_allclose(found, expected, rtol=limit, atol=limit)
    return leaf


def at_thresholds(model, X, dtype):
    """Rows of X with one cell at a threshold, or up to two units in the last place either side."""
    rng = np.random.default_rng(0)
    blocks = [X.astype(dtype)]
    for tree in read(model, X)[0].build(False).trees[:4]:
        nodes = tree.arrays()
        for node in np.flatnonzero((nodes["left"] >= 0) & (abs(nodes["threshold"]) < 1e30))[:8]:
            values = []
            for precision in (np.float32, np.float64):
                middle = precision(nodes["threshold"][node])
                values += [middle + step * np.spacing(middle) for step in range(-2, 3)]
            block = X[rng.integers(len(X), size=10 * len(values))].astype(dtype)
            block[:, nodes["feature"][node]] = np.tile(np.array(values, float), 10)
            blocks.append(block)
    return np.concatenate(blocks)
