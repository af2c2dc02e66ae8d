"""Columns of every type go in as they are."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from tree_reference import ESTIMATORS, assert_same_trees, signal_table, small_model

from featimp import DecisionTreeRegressor, FeatureImportanceError
from featimp.trees import growing, ranked

DAYS = [datetime.datetime(2020, 1, day) for day in (1, 2, 3)]


def mixed_frame():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "text": rng.choice(np.array(["x", "y", "z", None]), 120),
            "category": pd.Categorical(rng.choice([*"pqrs"], 120), [*"srqpo"]),
            "flag": rng.random(120) < 0.5,
            "count": pd.array(rng.choice(np.array([1, 2, 3, None]), 120), "Int64"),
            "when": pd.to_datetime(rng.integers(0, 10**9, 120), unit="s", utc=True),
            "wait": pd.to_timedelta(rng.integers(0, 99, 120), unit="h"),
        },
        index=rng.permutation(120),
    )
    return frame, rng.integers(0, 3, 120)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_every_frame_library_gives_the_same_model(name):
    frame, y = mixed_frame()
    model = small_model(name).fit(frame, y)
    assert model.feature_importances_.all()
    assert_array_equal(model.feature_names_in_, frame.columns)
    for other in (pl.from_pandas(frame), pa.Table.from_pandas(frame, preserve_index=False)):
        assert_same_trees(model, small_model(name).fit(other, y))
        assert_array_equal(model.predict(other), model.predict(frame))


@pytest.mark.parametrize(
    "column",
    [
        pd.Series(["a", "b", None], dtype="string"),
        pd.Series(["a", 2, None], dtype=object),
        pd.Series([10, 20, None], dtype="category"),
        pd.Series([False, True, None], dtype="boolean"),
        pd.Series([1, 2, None], dtype="UInt8"),
        pd.Series([0.5, 1.5, None], dtype="Float32"),
        pd.Series([*DAYS[:2], None]),
        pd.Series([*DAYS[:2], None]).dt.tz_localize("Asia/Tokyo"),
        pd.Series([DAYS[0].date(), DAYS[1].date(), None]),
        pd.Series([DAYS[1] - DAYS[0], DAYS[2] - DAYS[0], None]),
        pl.Series(["a", "b", None], dtype=pl.Enum(["b", "a"])),
        pl.Series(["a", "b", None]),
        pd.Series(["a", "b", None], dtype=pd.ArrowDtype(pa.string())),
        pl.Series([False, True, None]),
        pl.Series([DAYS[0].date(), DAYS[1].date(), None]),
        pl.Series([datetime.time(1), datetime.time(2), None]),
    ],
    ids=lambda column: str(column.dtype),
)
@pytest.mark.parametrize("splitter", ["best", "random"])
def test_two_values_and_a_gap_are_told_apart(column, splitter):
    tree = DecisionTreeRegressor(splitter=splitter).fit(column.to_frame(), [1, 2, 4])
    assert_array_equal(tree.predict(column.to_frame()), [1, 2, 4])
    for row, expected in enumerate([1, 2, 4]):
        assert tree.predict(column[row : row + 1].to_frame()) == [expected]


def test_one_split_parts_any_set_of_levels():
    levels = np.arange(300).repeat(5)
    X, y = levels.astype(str)[:, None], np.random.default_rng(0).integers(0, 2, 300)[levels]
    assert_array_equal(DecisionTreeRegressor(max_depth=1).fit(X, y).predict(X), y)


@pytest.mark.parametrize("heavier", [0, 1])
def test_unseen_levels_and_gaps_follow_the_heavier_child(heavier):
    weights = np.where(np.arange(2) == heavier, 3, 1)
    tree = DecisionTreeRegressor().fit([["a"], ["b"]], [0, 1], weights)
    assert_array_equal(tree.predict(pd.DataFrame(["new", None])), [heavier] * 2)
    assert DecisionTreeRegressor().fit([[0], [1]], [0, 1], weights).predict([[np.nan]]) == heavier


def test_levels_are_matched_by_value_and_not_by_code():
    frame, y = mixed_frame()
    tree = DecisionTreeRegressor().fit(frame, y)
    recoded = frame.assign(
        category=frame["category"].cat.reorder_categories([*"opqrs"]),
        text=frame["text"].astype("category"),
        when=frame["when"].dt.tz_convert("America/Lima").dt.as_unit("ns"),
    )
    assert_array_equal(tree.predict(recoded), y)


def test_an_identifier_is_not_memorised():
    X, y = signal_table()
    frame = pd.DataFrame({"x": X[:, 0], "id": [f"row {row}" for row in range(200)]})
    assert_array_equal(DecisionTreeRegressor().fit(frame, y).feature_importances_, [1, 0])


def test_more_levels_than_codes_keeps_the_commonest():
    levels = np.arange(1_100).repeat(np.where(np.arange(1_100) < 1_000, 6, 5))
    X, y = levels.astype(str)[:, None], levels % 2
    predicted = DecisionTreeRegressor().fit(X, y).predict(X)
    assert_array_equal(predicted[levels < 1_000], y[levels < 1_000])


def test_columns_are_matched_by_name():
    frame, y = mixed_frame()
    tree = DecisionTreeRegressor().fit(frame, y)
    assert_array_equal(tree.predict(frame[frame.columns[::-1]]), y)
    with pytest.raises(FeatureImportanceError, match=r"lacks \['flag'\] and adds \['other'\]"):
        tree.predict(frame.rename(columns={"flag": "other"}))
    with pytest.raises(FeatureImportanceError, match="'when' of X must hold times"):
        tree.predict(frame.assign(when="today"))
    numbered = frame.set_axis([5, 4, 3, 2, 1, 0], axis=1)
    assert_array_equal(tree.fit(numbered, y).predict(numbered[[0, 1, 2, 3, 4, 5]]), y)


@pytest.mark.parametrize("name", ESTIMATORS[2:])
def test_a_read_only_mapped_table(name, tmp_path):
    X, y = signal_table(3_000)
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    model = small_model(name, n_jobs=2).fit(mapped, y > 0)
    assert_same_trees(model, small_model(name, n_jobs=1).fit(X, y > 0))
    assert_array_equal(model.predict(mapped), model.predict(X))


@pytest.mark.parametrize("splitter", ["best", "random"])
def test_a_wide_sparse_table_stays_sparse(splitter):
    rows = np.arange(200_000)  # 160 GB if dense
    X = sparse.csr_array((np.ones(len(rows), "f4"), (rows, np.where(rows % 2, rows, 0))))
    tree = DecisionTreeRegressor(splitter=splitter, max_depth=1, random_state=0).fit(X, rows % 2)
    assert_array_equal(tree.predict(X), rows % 2)


def amounts():
    rng = np.random.default_rng(0)
    values = np.where(rng.random(200) < 0.1, np.nan, rng.normal(0, 2000, 200).round(2))
    return values, np.nan_to_num(values) + rng.normal(size=200)


@pytest.mark.parametrize(
    "hold",
    [
        lambda cells: pd.DataFrame({"x": cells}),
        lambda cells: pd.DataFrame({"x": cells}, dtype=object),
        lambda cells: pl.DataFrame({"x": cells}),
        lambda cells: pa.table({"x": cells}),
        lambda cells: np.array(cells)[:, None],
    ],
)
@pytest.mark.parametrize(("step", "form"), [(0.01, "{!r}"), (1, " {:.0f}"), (2000, " {:.0f}")])
def test_numbers_that_came_as_text_give_the_same_model(hold, step, form):
    values, y = amounts()
    values = (values / step).round() * step
    cells = [" " if np.isnan(value) else form.format(value) for value in values.tolist()]
    clean = DecisionTreeRegressor(random_state=0).fit(values[:, None], y)
    tree = DecisionTreeRegressor(random_state=0).fit(hold(cells), y)
    assert_same_trees(tree, clean)
    assert_array_equal(tree.predict(hold(cells[:3])), clean.predict(values[:3, None]))


@pytest.mark.parametrize(
    ("form", "gap", "culprit"),
    [("{:.0f}", "?", r"\?"), ("{:,.2f}", "", ".*,.*"), ("${:.2f}", "", r"\$.*")],
)
def test_text_among_amounts_is_an_error_unless_they_are_declared_levels(form, gap, culprit):
    values, y = amounts()
    frame = pd.DataFrame({"x": [gap if np.isnan(v) else form.format(abs(v)) for v in values]})
    with pytest.raises(FeatureImportanceError, match=f"'x' of X must hold numbers.*'{culprit}'"):
        DecisionTreeRegressor().fit(frame, y)
    tree = DecisionTreeRegressor().fit(frame.astype("category"), y)
    assert_array_equal(tree.predict(frame), tree.predict(frame.astype("category")))


@pytest.mark.parametrize(
    ("form", "count"), [("{}", 40), ("{:05}?", 40), (" {:03}", 40), ("{}.5", 9), ("1.2.{}", 40)]
)
def test_codes_stay_levels(form, count):
    codes = np.arange(count).repeat(5)
    X = [[form.format(code)] for code in codes]
    assert_array_equal(DecisionTreeRegressor(max_depth=1).fit(X, codes % 2).predict(X), codes % 2)


@pytest.mark.parametrize("name", ["RandomForestClassifier", "RandomForestRegressor"])
def test_mostly_zeros_give_the_same_trees_however_they_are_held(name, monkeypatch):
    rng = np.random.default_rng(0)
    shares = np.geomspace(0.001, 0.2, 12)  # with and without an index of their entries
    X = rng.normal(size=(1500, 12)) * (rng.random((1500, 12)) < shares)
    X[rng.random(X.shape) < 0.002] = np.nan
    y = np.nansum(X, axis=1) + rng.normal(size=1500) > 0
    assert ranked._is_mostly_zeros(X)
    models = [small_model(name).fit(table, y) for table in (X, sparse.csr_array(X))]
    monkeypatch.setattr(ranked, "_SPARSE_SHARE", 0)
    for model in models:
        assert_same_trees(model, small_model(name).fit(X, y), exactly=False)


def test_periods_are_times():
    months, y = pd.Series([*pd.period_range("2020", periods=60, freq="M"), None]), np.arange(61)
    tree = DecisionTreeRegressor().fit(months.to_frame(), y)
    assert_array_equal(tree.predict(months.dt.start_time.to_frame()), y)


@pytest.mark.parametrize("name", ["RandomForestRegressor", "ExtraTreesRegressor"])
@pytest.mark.parametrize(("n_rows", "dtype"), [(255, "f4"), (700, "f8"), (5_000, "f4")])
def test_a_copy_by_row_changes_no_tree(name, n_rows, dtype, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 14)).astype(dtype)[:, ::2]  # in neither memory order
    y = X.sum(axis=1)
    X[rng.random(X.shape) < 0.05] = np.nan
    by_column = small_model(name, n_jobs=1).fit(X, y)
    monkeypatch.setattr(growing, "_TREES_WORTH_A_COPY", 1)
    monkeypatch.setattr(growing, "_CACHED_CELLS", 1_000)  # so that threads share the copying
    assert_same_trees(small_model(name, n_jobs=2).fit(X, y), by_column)
