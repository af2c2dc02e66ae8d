"""Data for the model readers, and the check of a reading against the model's own library."""

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import is_classifier

from featimp import _core
from featimp.inputs.table import as_table
from featimp.readers import Linear, read_model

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


def read(model, X):
    """The reading, and X as it encodes it."""
    table = as_table(X)
    reading = read_model(model, table, 2)
    return reading, reading.encode(table)


def raw_outputs(reading, X):
    if sparse.issparse(X):
        cells, X = X.tocoo(), np.full(X.shape, reading.absent, X.dtype)
        X[cells.row, cells.col] = cells.data
    if isinstance(reading.model, Linear):
        return X @ reading.model.weights + reading.model.intercept
    raw = np.empty((len(X), reading.model.n_outputs))
    _core.predict(reading.model, X, raw)
    return raw / len(reading.model.trees) if reading.averaged else raw


def assert_faithful(model, X, tolerance=1e-14, raw_tolerance=0.0):
    """Every method matches: labels and, by default, raw scores exactly."""
    reading, encoded = read(model, X)
    raw = raw_outputs(reading, encoded)
    raw.flags.writeable = False
    methods = {"predict", "predict_proba", "decision_function"}
    assert set(reading.links) == {method for method in methods if hasattr(model, method)}
    for method, link in reading.links.items():
        expected = np.asarray(getattr(model, method)(X)).reshape(len(raw), -1)
        found = link(raw)
        np.testing.assert_array_equal(link(raw[None, :, None])[0, :, 0], found)
        if method == "predict" and is_classifier(model):
            assert found.dtype == np.int64
            np.testing.assert_array_equal(model.classes_[found], expected)
            continue
        if method == "predict_proba" and expected.shape[1] == 2:
            expected = expected[:, 1:]
        limit = raw_tolerance if method == "decision_function" else tolerance
        np.testing.assert_allclose(found, expected, rtol=limit, atol=limit, strict=True)
    return reading


def at_thresholds(model, X, dtype):
    """Rows of X with one cell at a threshold, or up to two units in the last place either side."""
    rng = np.random.default_rng(0)
    blocks = [X.astype(dtype)]
    for tree in read(model, X)[0].model.trees[:4]:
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
