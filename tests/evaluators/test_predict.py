import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn import inspection
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from slow_shuffles import Formula, drops_by_loop, rough_table, row_orders

from featimp import FeatureImportanceError, permutation_importance
from featimp.evaluators import calls, choice


def assert_equal_to_sklearn(model, X, y, engine="auto", **options):
    options = {"n_repeats": 3, "random_state": 0, **options}
    found = permutation_importance(model, X, y, engine=engine, **options)
    expected = inspection.permutation_importance(model, X.copy(), y, **options)
    np.testing.assert_allclose(found.importances, expected.importances, rtol=0, atol=1e-9)
    return found


@pytest.mark.parametrize("stack_rows", [50, 160, 400, 1000, 10_000])
@pytest.mark.parametrize("container", [np.array, pd.DataFrame])
def test_stacks_of_any_size_give_the_same_numbers(stack_rows, container, monkeypatch):
    monkeypatch.setattr(calls, "STACK_ROWS", stack_rows)
    X, y, _ = rough_table(0, missing=0)
    model = make_pipeline(PCA(3), KNeighborsClassifier()).fit(X, y)
    found = assert_equal_to_sklearn(model, container(X), y, scoring="roc_auc")
    assert found.engine == "predict"
    assert "PCA" in found.engine_reason


def test_an_unknown_model_sees_one_whole_table_per_call_shared_by_all_scorers():
    X, y, _ = rough_table(0, n_classes=0, missing=0)
    shapes = []

    def demeaned(X):
        shapes.append(X.shape)
        return (X[:, 0] - X[:, 0].mean()) * X[:, 1].cumsum()

    assert_equal_to_sklearn(Formula(demeaned), X, y)
    shapes.clear()
    permutation_importance(Formula(demeaned), X, y, scoring=["r2", "neg_max_error"], n_repeats=2)
    assert shapes == [X.shape] * (1 + 5 * 2)


@pytest.mark.parametrize("container", [np.array, pd.DataFrame])
def test_a_model_that_writes_to_its_input_changes_neither_the_data_nor_the_result(container):
    def scribble(X):
        X *= 2
        return np.asarray(X)[:, 0]

    X, y, _ = rough_table(0, n_classes=0, missing=0)
    given = container(X.copy())
    found = permutation_importance(Formula(scribble), given, y, random_state=0)
    score = Formula(lambda X: 2 * X[:, 0]).score
    expected = drops_by_loop(lambda X: score(X, y), X, range(5), row_orders(0, len(X), 5))
    np.testing.assert_allclose(found.importances, expected, atol=1e-12)
    np.testing.assert_array_equal(given, X)


def mixed_frame(n=120):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "kind": pd.Categorical(rng.choice(list("xyz"), n), list("zyx")),
            "count": pd.array(rng.choice([1, 2, None], n), "Int64"),
            "flag": rng.random(n) < 0.5,
            "when": pd.to_datetime(rng.integers(0, 900, n), unit="D", utc=True),
            "text": rng.choice(["a", "b", None], n),
            7: rng.normal(size=n).astype(np.float32),
        },
        index=rng.permutation(n) // 2,
    )
    return frame, (frame.kind == "x") + frame[7].to_numpy() * frame.flag


def test_a_frame_keeps_its_dtypes_and_is_shuffled_by_position():
    frame, y = mixed_frame()

    def function(X):
        assert X.dtypes.equals(frame.dtypes)
        assert X.index.equals(frame.index)
        known = X["count"].isna() * 1.0 + X.text.isna() + X.when.dt.year % 2
        return (X.kind == "x") + X[7] * X.flag + known / 5

    assert assert_equal_to_sklearn(Formula(function), frame, y).feature_names[-1] == "7"


@pytest.mark.parametrize("engine", ["auto", "predict"])
def test_polars_into_a_pipeline_that_selects_by_name_equals_pandas(engine):
    frame, y = mixed_frame()
    frame = frame.rename(columns=str)[["kind", "flag", "7"]].astype({"kind": str})
    steps = make_column_transformer((OneHotEncoder(), ["kind"]), (StandardScaler(), ["7"]))
    model = make_pipeline(steps, KNeighborsClassifier()).fit(frame, y > 0.5)
    expected = assert_equal_to_sklearn(model, frame, y > 0.5, engine)
    found = permutation_importance(
        model, pl.from_pandas(frame), pl.Series(y > 0.5), n_repeats=3, random_state=0, engine=engine
    )
    np.testing.assert_array_equal(found.importances, expected.importances)


def test_an_arrow_table_reaches_the_model_as_one():
    X, y, _ = rough_table(0, n_columns=3, n_classes=0, missing=0)
    table = pa.table(dict(zip("abc", X.T, strict=True)))
    found = permutation_importance(Formula(lambda t: t.column("b")), table, y, random_state=0)
    expected = permutation_importance(Formula(lambda X: X[:, 1]), X, y, random_state=0)
    np.testing.assert_array_equal(found.importances, expected.importances)


def test_a_misreading_is_caught_and_the_model_is_called(monkeypatch):
    X, y, _ = rough_table(0)
    model, other = (RandomForestClassifier(3, random_state=seed).fit(X, y) for seed in (0, 1))
    read_model = choice.read
    monkeypatch.setattr(choice, "read", lambda _, *rest: read_model(other, *rest))
    found = assert_equal_to_sklearn(model, X, y)
    assert found.engine == "predict"
    assert "differs from its own" in found.engine_reason
    with pytest.raises(FeatureImportanceError, match=r"can't apply.*differs"):
        permutation_importance(model, X, y, engine="compiled")


@pytest.mark.parametrize("engine", ["compiled", "predict"])
def test_a_read_only_memory_map_with_two_jobs(engine, tmp_path):
    X, y, _ = rough_table(0)
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    model = RandomForestClassifier(3, random_state=0).fit(X, y)
    serial, parallel = (
        permutation_importance(model, mapped, y, random_state=0, engine=engine, n_jobs=n_jobs)
        for n_jobs in (1, 2)
    )
    np.testing.assert_array_equal(parallel.importances, serial.importances)
    np.testing.assert_array_equal(parallel.confidence_interval(), serial.confidence_interval())
    np.testing.assert_array_equal(mapped, X)
