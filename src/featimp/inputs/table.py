"""One view of arrays, frames and sparse matrices that keeps the type a model was trained on."""

from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from featimp.arrays import Array, Floats, Indices, Matrix
from featimp.errors import EmptyInputError, FeatureImportanceError, RaggedInputError
from featimp.inputs.names import fitted_order
from featimp.inputs.vectors import unmasked

MAX_ROWS = 2**31 - 1


class Table:
    """An array, by position. `native` is what a model is given; nothing changes it."""

    def __init__(self, native: Any, labels: list[Hashable] | None = None) -> None:
        self.native = native
        self.labels = labels
        self.n_rows: int = native.shape[0]
        self.n_columns: int = native.shape[1]

    def column(self, position: int) -> Array:
        return np.asarray(self.native[:, position])

    def take_rows(self, rows: Array) -> Self:
        return type(self)(self.native[rows])

    def take_columns(self, columns: Sequence[int] | Indices) -> Self:
        return type(self)(self.native[:, columns])

    def borrow(self, source: Self, donors: Mapping[int, Array]) -> Self:
        """A copy in which each column in `donors` has the values of those rows of `source`."""
        cells = self.native.copy(order="K")
        for column, rows in donors.items():
            cells[:, column] = source.native[rows, column]
        return type(self)(cells)

    def assign(self, values: Mapping[int, Floats]) -> Self:
        """A copy in which these columns of numbers have other values, in their own dtype."""
        cells = self.native.copy(order="K")
        for column, numbers in values.items():
            cells[:, column] = numbers
        return type(self)(cells)

    def is_integer(self, column: int) -> bool:
        return bool(self.native.dtype.kind in "biu")

    def extended(self, other: Self) -> Self:
        """These rows, and then the other's."""
        return type(self)(np.concatenate([self.native, other.native]))

    def like(self, other: "Table") -> "Table":
        """A table with the same columns, as this type of table. Frames are matched by name."""
        return Table(
            other.to_matrix() if isinstance(other, SparseTable) else np.asarray(other.native)
        )

    @property
    def is_numeric(self) -> bool:
        return bool(self.native.dtype.kind in "biuf")

    @property
    def is_plain(self) -> bool:
        """Whether it is NumPy's own numbers, dense, which every library reads the same way."""
        return type(self.native) is np.ndarray and _is_plain(self.native.dtype)

    def numbers(self) -> Any:
        """Float32 or float64, with NaN for gaps; CSR if sparse. It may be a view of X."""
        return _as_floats(self.native, "X")

    def to_matrix(self) -> Matrix:
        """The numbers, dense."""
        return np.asarray(self.numbers())


class SparseTable(Table):
    """Held as CSR."""

    def column(self, position: int) -> Array:
        return np.asarray(self.native[:, [position]].toarray()[:, 0])

    def borrow(self, source: Self, donors: Mapping[int, Array]) -> Self:
        own, by_column = self.native.tocsc(), source.native.tocsc()
        donated = (by_column[:, [column]][rows] for column, rows in donors.items())
        order = np.arange(self.n_columns)
        order[list(donors)] = self.n_columns + np.arange(len(donors))
        return type(self)(sparse.hstack([own, *donated], format="csc")[:, order].tocsr())

    def assign(self, values: Mapping[int, Floats]) -> Self:
        given = np.zeros((self.n_rows, self.n_columns), self.native.dtype)
        source = type(self.native)(Table(given).assign(values).native)
        return self.borrow(type(self)(source), dict.fromkeys(values, np.arange(self.n_rows)))

    def extended(self, other: Self) -> Self:
        return type(self)(sparse.vstack([self.native, other.native], format="csr"))

    def like(self, other: Table) -> Table:
        return SparseTable(type(self.native)(other.numbers()))

    @property
    def is_numeric(self) -> bool:
        return True

    def to_matrix(self) -> Matrix:
        return np.asarray(self.numbers().toarray())


class FrameTable(Table):
    """A Polars or Arrow table."""

    def __init__(self, native: Any) -> None:
        self.native = native
        super().__init__(native, list(self.frame.columns))

    @cached_property
    def frame(self) -> nw.DataFrame[Any]:
        frame: nw.DataFrame[Any] = nw.from_native(self.native, eager_only=True)
        return frame

    def column(self, position: int) -> Array:
        return cells_of(self.frame[:, position])

    def take_rows(self, rows: Array) -> Self:
        return type(self)(self.frame[rows].to_native())

    def take_columns(self, columns: Sequence[int] | Indices) -> Self:
        return type(self)(self.frame[:, [int(column) for column in columns]].to_native())

    def borrow(self, source: Self, donors: Mapping[int, Array]) -> Self:
        donated = [source.frame[:, int(column)][rows] for column, rows in donors.items()]
        frame = self.frame.with_columns(donated) if donated else self.frame.clone()
        return type(self)(frame.to_native())

    def assign(self, values: Mapping[int, Floats]) -> Self:
        old, backend = self.frame, self.frame.implementation
        new = [
            nw.new_series(old.columns[at], numbers, backend=backend).cast(old[:, at].dtype)
            for at, numbers in values.items()
        ]
        return type(self)(old.with_columns(new).to_native()) if new else self

    def is_integer(self, column: int) -> bool:
        return bool(self._dtypes[column].is_integer())

    def extended(self, other: Self) -> Self:
        theirs = other.frame.schema
        casts = [
            nw.col(name).cast(nw.Float64 if is_number(dtype) else dtype)
            for name, dtype in self.frame.schema.items()
            if dtype != theirs[name]
        ]
        frames = (each.with_columns(casts) if casts else each for each in (self.frame, other.frame))
        return type(self)(nw.concat(frames).to_native())

    def like(self, other: Table) -> Table:
        if other.labels is not None and self.labels is not None:
            other = other.take_columns(fitted_order(self.labels, other.labels))
        if type(other.native) is type(self.native):
            return other
        columns = {name: other.column(at) for at, name in enumerate(self.frame.columns)}
        return type(self)(nw.from_dict(columns, backend=self.frame.implementation).to_native())

    @cached_property
    def _dtypes(self) -> list[Any]:
        return self.frame.schema.dtypes()

    @property
    def is_numeric(self) -> bool:
        return all(map(is_number, set(self._dtypes)))

    def numbers(self) -> Matrix:
        if all(dtype in (nw.Float32, nw.Float64) for dtype in set(self._dtypes)):
            whole = self.frame.to_numpy()
            if whole.dtype != object:  # as pandas gives for nullable columns with gaps
                return _as_floats(whole, "X")
        matrix = np.empty((self.n_rows, self.n_columns), order="F")
        for position, column in enumerate(self.frame.iter_columns()):
            matrix[:, position] = _as_floats(cells_of(column), f"column {column.name!r}")
        return matrix


class PandasTable(FrameTable):
    """By position throughout, since a label may be anything, even NaN."""

    def __init__(self, native: Any) -> None:
        Table.__init__(self, native, native.columns.tolist())

    @cached_property
    def frame(self) -> nw.DataFrame[Any]:
        named = self.native.set_axis([str(label) for label in self.labels or ()], axis=1)
        frame: nw.DataFrame[Any] = nw.from_native(named, eager_only=True)
        return frame

    def cells(self, position: int) -> Any:
        """A column as pandas stores it. On a small frame, a Series costs more than the trees do."""
        return self.native._get_column_array(position)

    def take_rows(self, rows: Array) -> Self:
        return type(self)(self.native.take(rows))

    def take_columns(self, columns: Sequence[int] | Indices) -> Self:
        return type(self)(self.native.take(columns, axis=1))

    def borrow(self, source: Self, donors: Mapping[int, Array]) -> Self:
        frame = self.native.copy(deep=False)
        for column, rows in donors.items():
            cells = source.cells(column).take(rows)
            # In a Series, since pandas would guess a narrower dtype for bare objects.
            frame.isetitem(column, _series(cells, frame.index, cells.dtype))
        return type(self)(frame)

    def assign(self, values: Mapping[int, Floats]) -> Self:
        frame = self.native.copy(deep=False)
        for column, numbers in values.items():
            series = _series(numbers.copy(), frame.index, None)
            frame.isetitem(column, series.astype(self._own_dtypes[column]))
        return type(self)(frame)

    def is_integer(self, column: int) -> bool:
        return self._own_dtypes[column].kind in "iu"

    def like(self, other: Table) -> Table:
        return PandasTable(super().like(other).native.set_axis(self.native.columns, axis=1))

    def extended(self, other: Self) -> Self:
        pandas = nw.dependencies.get_pandas()
        both = pandas.concat([self.native, other.native])
        both = both.reset_index(drop=True)
        for column, dtype in enumerate(self._own_dtypes):
            if dtype.name == "category" and dtype != both.dtypes.iloc[column]:
                cells = both.iloc[:, column]
                levels = dtype.categories.union(cells.dropna().unique(), sort=False)
                both.isetitem(column, cells.astype(pandas.CategoricalDtype(levels, dtype.ordered)))
        return type(self)(both)

    @cached_property
    def _own_dtypes(self) -> list[Any]:
        return list(self.native._mgr.get_dtypes())  # `dtypes` is a Series, 30 times as slow

    @property
    def is_numeric(self) -> bool:
        return all(dtype.kind in "biuf" for dtype in self._own_dtypes)

    @cached_property
    def is_plain(self) -> bool:
        return all(map(_is_plain, self._own_dtypes))

    def numbers(self) -> Matrix:
        if not self.is_plain:
            return super().numbers()
        is_single = all(dtype.char == "f" for dtype in self._own_dtypes)
        return _as_floats(self.native.to_numpy("f4" if is_single else "f8"), "X")


def _series(cells: Any, index: Any, dtype: Any) -> Any:
    return nw.dependencies.get_pandas().Series(cells, index, dtype, copy=False)


def _is_plain(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf" and dtype.itemsize <= 8


def is_number(dtype: Any) -> bool:
    return bool(dtype.is_integer() or dtype.is_float() or dtype == nw.Boolean)


def cells_of(column: Any) -> Array:
    """With NaN for gaps. Arrow refuses to cast large integers to floats, so NumPy does."""
    values: Array = column.to_numpy()
    if values.dtype != object:
        return values
    return np.where(column.is_null().to_numpy(), np.nan, values)


def as_table(X: Any, more_axes: bool = False) -> Table:
    """Wrap an array, a list of rows, a frame or a sparse matrix, without copying it."""
    table = X if isinstance(X, Table) else _wrap(X)
    if len(table.native.shape) > 2 and not more_axes:
        raise _not_a_table(table.native)
    if table.n_rows == 0 or table.n_columns == 0:
        raise EmptyInputError(
            f"X must have rows and columns, got shape ({table.n_rows}, {table.n_columns})"
        )
    if table.n_rows > MAX_ROWS:
        raise FeatureImportanceError(f"X may have {MAX_ROWS} rows at most, got {table.n_rows}")
    return table


def _wrap(X: Any) -> Table:
    if type(X) is np.ndarray and X.ndim > 1:  # the tests below take as long as explaining a row
        return Table(X)
    if nw.dependencies.is_pandas_dataframe(X) and X.columns.is_unique:
        return PandasTable(X)
    if sparse.issparse(X) and X.ndim == 2:
        return SparseTable(X.tocsr())
    if hasattr(type(X), "collect_schema") and not hasattr(X, "shape"):
        raise FeatureImportanceError("X must be in memory, got a lazy frame: call .collect() first")
    if nw.dependencies.is_into_dataframe(X):
        try:
            return _wrap(X.to_native()) if hasattr(type(X), "to_native") else FrameTable(X)
        except nw.exceptions.DuplicateError as error:
            raise FeatureImportanceError(f"X has duplicate feature names. {error}") from None
    array = _from_rows(X) if isinstance(X, list | tuple) else np.asarray(unmasked(X))
    if array.ndim < 2:
        raise _not_a_table(X)
    return Table(array)


def _not_a_table(X: Any) -> FeatureImportanceError:
    return FeatureImportanceError(
        f"X must be rows by columns, got {type(X).__name__} of shape {np.shape(X)}"
    )


def _from_rows(rows: Sequence[Any]) -> Array:
    if not rows:
        return np.empty((0, 0))
    lengths = [len(row) if hasattr(row, "__len__") else 1 for row in rows]
    for position, length in enumerate(lengths):
        if length != lengths[0]:
            raise RaggedInputError(
                f"every row of X must have {lengths[0]} values like the first, "
                f"got {length} in row {position}"
            )
    rows = [unmasked(row) for row in rows]
    array = np.asarray(rows)
    # NumPy would turn the numbers beside a string into strings.
    return np.asarray(rows, dtype=object) if array.dtype.kind in "US" else array


def _as_floats(values: Any, name: str) -> Matrix:
    if values.ndim > 2:
        raise _not_a_table(values)
    if values.dtype.kind in "cmM":
        raise FeatureImportanceError(f"{name} must hold real numbers, got {values.dtype}")
    try:
        # float32 holds every value of the narrower types.
        is_narrow = values.dtype.kind in "biuf" and np.can_cast(values.dtype, np.float32)
        is_aligned = sparse.issparse(values) or values.flags.aligned
        floats: Matrix = values.astype("f4" if is_narrow else "f8", copy=not is_aligned)
        return floats
    except (TypeError, ValueError) as error:
        raise FeatureImportanceError(f"{name} must hold numbers: {error}") from None
