"""What each column of a table holds: numbers, times as microseconds, or levels as text."""

import datetime
from collections.abc import Hashable, Iterator, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any, Literal, NamedTuple, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import get_pandas

from featimp.arrays import Array, Floats, Matrix
from featimp.errors import FeatureImportanceError
from featimp.inputs.table import FrameTable, PandasTable, Table, cells_of, is_number
from featimp.inputs.times import DURATIONS, MOMENTS, as_time
from featimp.inputs.vectors import is_gap

Kind: TypeAlias = Literal["numbers", "times", "categories"]

_NUMBERS = (Real, Decimal, np.bool_)
_TIMES = (datetime.time, *DURATIONS, *MOMENTS)


class Column(NamedTuple):
    """Numbers, with NaN for gaps; or positions in `levels`, with -1. All gaps have no kind."""

    kind: Kind | None
    values: Array
    levels: Sequence[str] = ()
    is_text: bool = False  # rather than of a category type


def read_columns(table: Table, fitted: Sequence[Kind | None]) -> Iterator[Column]:
    """A column that was fitted as categories is read as categories, whatever its type now."""
    return (read_column(table, at, kind == "categories") for at, kind in enumerate(fitted))


def read_column(table: Table, position: int, is_category: bool = False) -> Column:
    if not isinstance(table, FrameTable):
        return _from_array(table.column(position), is_category)
    label: Any = (table.labels or ())[position]
    if isinstance(table, PandasTable):
        return _from_pandas(table.cells(position), label, is_category)
    return _from_series(table.frame.get_column(label), is_category)


def _from_pandas(array: Any, label: Hashable, is_category: bool) -> Column:
    if isinstance(array.dtype, np.dtype):
        return _from_array(np.asarray(array), is_category)
    if array.dtype.type is str:
        return _from_levels(*_factorized(array), True)
    if array.dtype.name == "category":
        return _from_levels(array.codes, array.categories.tolist(), False)
    if array.dtype.name.startswith("period") and not is_category:
        return _from_array(np.asarray(array.to_timestamp()), False)
    series = get_pandas().Series(array, name=label)
    return _from_series(nw.from_native(series, series_only=True), is_category)


def _factorized(text: Any) -> tuple[Array, list[str]]:
    if getattr(text.dtype, "storage", None) != "pyarrow":
        codes, levels = text.factorize()
        return codes, levels.tolist()
    # What pandas does itself, without the wrapping that doubles the time of a short column.
    found = text.__arrow_array__().dictionary_encode()
    found = found.chunk(0) if found.num_chunks == 1 else found.combine_chunks()
    codes = found.indices.fill_null(-1) if found.null_count else found.indices
    return codes.to_numpy(), found.dictionary.to_pylist()


def _from_series(series: Any, is_category: bool) -> Column:
    dtype = series.dtype
    if dtype.is_nested():
        raise FeatureImportanceError(
            f"column {series.name!r} of X must hold single values, got {dtype}"
        )
    if dtype == nw.String or (
        dtype in (nw.Categorical, nw.Enum) and series.implementation.is_polars()
    ):
        series = series.cast(nw.String)
        levels = series.drop_nulls().unique().to_list()
        if not levels:
            return _from_levels(np.full(len(series), -1), levels, False)
        codes = series.replace_strict(levels, list(range(len(levels))), return_dtype=nw.Int64)
        return _from_levels(codes.fill_null(-1).to_numpy(), levels, dtype == nw.String)
    if dtype in (nw.Categorical, nw.Enum):
        return _from_objects(series.to_list(), True)
    values = cells_of(series).astype(np.float64) if is_number(dtype) else series.to_numpy()
    return _from_array(values, is_category)


def _from_array(values: Array, is_category: bool) -> Column:
    if values.dtype.kind == "c":
        raise FeatureImportanceError("Complex data not supported: X must hold real numbers")
    if values.dtype.kind in "mM":
        return Column("times", _microseconds(values))
    if values.dtype.kind not in "biuf" or is_category:
        return _from_objects(values.tolist(), is_category)
    is_empty = values[0] != values[0] and np.isnan(values).all()
    return Column(None if is_empty else "numbers", values)


def _from_objects(cells: list[Any], is_category: bool) -> Column:
    try:
        present = [cell for cell in dict.fromkeys(cells) if not is_gap(cell)]
    except TypeError as error:
        raise TypeError(f"the X argument must be a table of strings or numbers: {error}") from None

    def look_up(numbers: Any) -> Floats:
        # NumPy reads the None of a gap as NaN.
        return np.array(list(map(dict(zip(present, numbers, strict=True)).get, cells)), np.float64)

    if not is_category and all(isinstance(cell, _TIMES) for cell in present):
        return Column("times" if present else None, look_up(map(_moment, present)))
    if not is_category and all(isinstance(cell, _NUMBERS) for cell in present):
        return Column("numbers", look_up(map(float, present)))
    codes = np.fmax(look_up(range(len(present))), -1).astype(np.int64)
    return _from_levels(codes, present, not is_category)


def _from_levels(codes: Array, levels: list[Any], is_text: bool) -> Column:
    if codes[0] < 0 and codes.max() < 0:
        return Column(None, np.full(len(codes), np.nan))
    names = [cell if type(cell) is str else _text(cell) for cell in levels]
    return Column("categories", codes, names, is_text)


def _text(cell: Any) -> str:
    # Whole numbers turn into floats beside a gap, and must stay the same level.
    is_whole = isinstance(cell, float | np.floating) and float(cell).is_integer()
    return str(int(cell) if is_whole else cell)


def _microseconds(times: Array) -> Floats:
    whole = times.astype(f"{times.dtype.kind}8[us]")
    return np.asarray(whole.view(np.int64) + (times - whole) / np.timedelta64(1, "us"))


def _moment(cell: Any) -> float:
    return float(_microseconds(np.array([as_time(cell)]))[0])


class Cells(NamedTuple):
    """Some columns as one matrix of numbers, for figures to show."""

    values: Matrix  # NaN for gaps
    levels: dict[int, list[str]]  # of the columns whose values are positions among them
    times: list[int]  # the columns whose values are microseconds

    @staticmethod
    def of(table: Table, columns: list[int]) -> "Cells":
        """A column of -1 is all gaps."""
        places = [place for place, column in enumerate(columns) if column >= 0]
        if columns != [*range(table.n_columns)]:
            table = table.take_columns([columns[place] for place in places] or [0])
        if table.is_numeric and len(places) == len(columns):
            return Cells(table.to_matrix().copy(), {}, [])
        cells = Cells(np.full((table.n_rows, len(columns)), np.nan), {}, [])
        table = Table(table.to_matrix()) if table.is_numeric else table
        for place, column in zip(
            places, read_columns(table, [None] * table.n_columns), strict=False
        ):
            cells.values[:, place] = column.values
            if column.kind == "categories":
                cells.levels[place] = list(column.levels)
                cells.values[column.values < 0, place] = np.nan
            cells.times.extend([place] * (column.kind == "times"))
        return cells
