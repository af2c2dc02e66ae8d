import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import featimp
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
