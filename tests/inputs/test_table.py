import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import featimp
from featimp.inputs.cells import read_column
from featimp.inputs.table import as_table

COLUMNS = {"a": [1, None, 0], "b": [None, 0, 1]}
PANDAS = ["float32", "Float64", "Int8", "boolean", "double[pyarrow]", "int64[pyarrow]", "object"]


@pytest.mark.parametrize(
    "frame",
    [
        *(pd.DataFrame(COLUMNS).astype(dtype) for dtype in PANDAS),
        pd.DataFrame(COLUMNS).astype({"a": "float[pyarrow]", "b": "float64"}),
        pd.DataFrame(COLUMNS).astype("Int8").astype(object),
        *(pl.DataFrame(COLUMNS).cast(dtype) for dtype in (pl.Float32, pl.UInt8, pl.Boolean)),
        pa.table(COLUMNS),
        pl.DataFrame(COLUMNS).cast(pl.Float64).to_arrow(),
    ],
)
def test_every_kind_of_gap_becomes_nan(frame):
    matrix = as_table(frame).to_matrix()
    np.testing.assert_array_equal(matrix, [[1, np.nan], [np.nan, 0], [0, 1]])
    assert matrix.dtype.kind == "f"


def test_a_column_that_is_not_numbers_is_named():
    with pytest.raises(featimp.FeatureImportanceError, match="column 'b' must hold numbers"):
        as_table(pd.DataFrame({"a": [1.0], "b": ["one"]})).to_matrix()


def test_a_lazy_frame_is_refused_with_the_remedy():
    with pytest.raises(featimp.FeatureImportanceError, match="collect"):
        as_table(pl.LazyFrame(COLUMNS))


MIXED = pd.DataFrame(
    {
        "objects": pd.Series(["a", None, "b"], dtype=object),
        "text": ["a", None, "b"],
        "levels": pd.Categorical(["y", "x", None], ["y", "x", "z"]),
        "gaps": pd.array([1, None, 3], "Int8"),
        "zoned": pd.date_range("2020", periods=3, tz="Asia/Tokyo"),
        "whole": np.arange(3, dtype=np.uint8),
    }
).set_axis([7, 7, 2])


def test_borrowed_columns_keep_their_dtypes_and_the_index():
    table, rows = as_table(MIXED), np.array([2, 0, 0])
    found = table.borrow(table, dict.fromkeys(range(table.n_columns), rows))
    pd.testing.assert_frame_equal(found.native, MIXED.iloc[rows].set_axis(MIXED.index))
    assert [table.is_integer(at) for at in range(6)] == [
        name in ("gaps", "whole") for name in MIXED
    ]


@pytest.mark.parametrize(
    "dtype", ["str", "string[python]", "string[pyarrow]", pd.ArrowDtype(pa.string())]
)
@pytest.mark.parametrize("second", [["c", "a"], [None, "é", "a"], [None]])
@pytest.mark.parametrize("first", [["b", "a", "b"], [None]])
def test_text_in_several_chunks_gives_back_its_cells(dtype, first, second):
    frame = pd.concat([pd.DataFrame({"a": part}, dtype=dtype) for part in (first, second)])
    found = read_column(as_table(frame), 0)
    assert [found.levels[code] if code >= 0 else None for code in found.values] == first + second
