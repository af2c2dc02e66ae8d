"""Columns of any type as numbers: times as microseconds, and categories as codes."""

import datetime
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any, Literal, Self, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np

from featimp import _core
from featimp.arrays import Array, Floats, Indices, Matrix
from featimp.errors import FeatureImportanceError
from featimp.inputs.table import FrameTable, SparseTable, Table
from featimp.inputs.vectors import _is_gap

Kind: TypeAlias = Literal["numbers", "times", "categories"]

# A set split can isolate any rows that have a level to themselves, and so would memorise an
# identifier. In a column with many levels, the rare ones therefore share one code.
FEW_LEVELS = 32
RARE_BELOW = 5

_NUMBERS = (Real, Decimal, np.bool_)
_TIMES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)
_MICROSECOND = datetime.timedelta(microseconds=1)


@dataclass(frozen=True)
class Encoding:
    """Each column's kind, and for categories the sorted levels. Other levels take the next code."""

    labels: list[str] | None
    kinds: list[Kind]
    levels: dict[int, list[str]]

    @classmethod
    def learn(cls, table: Table) -> tuple[Self, Any]:
        """An encoding with every level of the table, and the table in it."""
        labels = None if table.labels is None else [str(label) for label in table.labels]
        if _is_numeric(table):
            return cls(labels, ["numbers"] * table.n_columns, {}), _numbers(table)
        encoding = cls(labels, [], {})
        matrix = np.empty((table.n_rows, table.n_columns), order="F")
        for position in range(table.n_columns):
            kind, values, levels = _read(_column(table, position), None)
            matrix[:, position] = values
            encoding.kinds.append(kind or "numbers")
            if kind == "categories":
                encoding.levels[position] = levels
        return encoding, matrix

    def narrow(self, columns: Indices, matrix: Any) -> Self:
        """The encoding for these columns and the rows in `matrix`, whose codes it rewrites."""
        chosen = columns.tolist()
        levels = {
            position: _pool_levels(self.levels[column], matrix[:, position])
            for position, column in enumerate(chosen)
            if column in self.levels
        }
        labels = None if self.labels is None else [self.labels[column] for column in chosen]
        return type(self)(labels, [self.kinds[column] for column in chosen], levels)

    def apply(self, table: Table) -> Any:
        """A float32 or float64 array, or CSR for a sparse table."""
        if _is_numeric(table) and set(self.kinds) == {"numbers"}:
            return _numbers(table)
        if isinstance(table, SparseTable):
            raise FeatureImportanceError("X must have the times or categories of fit, got sparse")
        matrix = np.empty((table.n_rows, table.n_columns), order="F")
        for position, fitted in enumerate(self.kinds):
            kind, values, levels = _read(_column(table, position), fitted)
            if kind not in (None, fitted):
                name = repr(self.labels[position]) if self.labels else position
                raise FeatureImportanceError(
                    f"column {name} of X must hold {fitted} as it did in fit, got {kind}"
                )
            if kind == "categories":
                codes = {level: code for code, level in enumerate(self.levels[position])}
                values = _recode(values, [codes.get(level, len(codes)) for level in levels])
            matrix[:, position] = values
        return matrix


def _is_numeric(table: Table) -> bool:
    if isinstance(table, FrameTable):
        return all(
            dtype.is_integer() or dtype.is_float() or dtype == nw.Boolean
            for dtype in set(table.frame.schema.values())
        )
    if table.native.dtype.kind == "c":
        raise FeatureImportanceError("Complex data not supported: X must hold real numbers")
    return bool(table.native.dtype.kind in "biuf")


def _numbers(table: Table) -> Any:
    if isinstance(table, FrameTable):
        return table.to_matrix()
    # float32 holds every value of the narrower types.
    is_narrow = np.result_type(table.native.dtype, np.float32) == np.float32
    matrix = table.native.astype(np.float32 if is_narrow else np.float64, copy=False)
    return matrix if isinstance(table, SparseTable) else np.require(matrix, requirements="AE")


def _column(table: Table, position: int) -> tuple[Array, bool]:
    """A column's values, and whether its type says that they are categories."""
    if not isinstance(table, FrameTable):
        return table.native[:, position], False
    series = table.frame[:, position]
    if series.dtype.is_nested():
        raise FeatureImportanceError(
            f"column {series.name!r} of X must hold single values, got {series.dtype}"
        )
    if series.dtype.is_integer() or series.dtype.is_float() or series.dtype == nw.Boolean:
        series = series.cast(nw.Float64)
    if series.dtype in (nw.Categorical, nw.Enum):
        return np.fromiter(series.to_list(), object, table.n_rows), True
    return series.to_numpy(), series.dtype == nw.String


def _read(column: tuple[Array, bool], fitted: Kind | None) -> tuple[Kind | None, Floats, list[str]]:
    """The kind (None if all gaps), the numbers, and the levels that they index if categories."""
    values, is_category = column
    if values.dtype.kind in "mM":
        return "times", _microseconds(values), []
    if values.dtype.kind == "c":
        raise FeatureImportanceError("Complex data not supported: X must hold real numbers")
    is_category |= fitted == "categories"
    if values.dtype.kind in "biuf" and not is_category:
        return None if np.all(values != values) else "numbers", values.astype(np.float64), []
    cells = values.tolist()
    try:
        present = [cell for cell in dict.fromkeys(cells) if not _is_gap(cell)]
    except TypeError as error:
        raise TypeError(f"the X argument must be a table of strings or numbers: {error}") from None
    kind: Kind
    levels: list[str] = []
    if not is_category and all(isinstance(cell, _TIMES) for cell in present):
        kind, numbers = "times", [_moment(cell) for cell in present]
    elif not is_category and all(isinstance(cell, _NUMBERS) for cell in present):
        kind, numbers = "numbers", [float(cell) for cell in present]
    else:
        texts = [_text(cell) for cell in present]
        levels = sorted(set(texts))
        codes = {level: code for code, level in enumerate(levels)}
        kind, numbers = "categories", [codes[text] for text in texts]
    number_of = dict(zip(present, numbers, strict=True))
    # NumPy reads the None of a gap as NaN.
    numbered = np.array(list(map(number_of.get, cells)), np.float64)
    return kind if present else None, numbered, levels


def _text(cell: Any) -> str:
    # Whole numbers turn into floats beside a gap, and must stay the same level.
    is_whole = isinstance(cell, float | np.floating) and float(cell).is_integer()
    return str(int(cell) if is_whole else cell)


def _microseconds(times: Array) -> Floats:
    whole = times.astype(f"{times.dtype.kind}8[us]")
    return np.asarray(whole.view(np.int64) + (times - whole) / np.timedelta64(1, "us"))


def _moment(cell: Any) -> float:
    if isinstance(cell, datetime.time):
        cell = datetime.datetime.combine(datetime.date(1970, 1, 1), cell)
    if isinstance(cell, datetime.datetime) and cell.tzinfo is not None:
        cell = cell.astimezone(datetime.UTC).replace(tzinfo=None)
    if isinstance(cell, datetime.timedelta):
        return cell / _MICROSECOND
    time = cell if isinstance(cell, np.generic) else np.datetime64(cell)
    return float(_microseconds(np.array([time]))[0])


def _recode(codes: Matrix, new_codes: Any) -> Floats:
    lookup = np.append(np.asarray(new_codes, np.float64), np.nan)
    return np.asarray(lookup[np.where(np.isnan(codes), -1, codes).astype(np.int64)])


def _pool_levels(levels: list[str], codes: Matrix) -> list[str]:
    """The levels that keep a code of their own. `codes` is rewritten to match."""
    counts = np.bincount(codes[~np.isnan(codes)].astype(np.int64), minlength=len(levels))
    kept = np.flatnonzero(counts >= (RARE_BELOW if np.count_nonzero(counts) > FEW_LEVELS else 1))
    commonest = np.argsort(-counts[kept], kind="stable")[: _core.MAX_CATEGORY_CODES - 1]
    kept = np.sort(kept[commonest])
    new_codes = np.full(len(levels), len(kept))
    new_codes[kept] = np.arange(len(kept))
    codes[:] = _recode(codes, new_codes)
    return [levels[code] for code in kept]
