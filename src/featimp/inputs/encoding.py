"""Columns of any type as numbers: times as microseconds, and categories as codes."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from featimp import _core
from featimp.arrays import Array, Floats, Indices, Matrix
from featimp.errors import FeatureImportanceError
from featimp.inputs.cells import Column, Kind, read_columns
from featimp.inputs.numerals import parse_levels, spells_numbers
from featimp.inputs.table import SparseTable, Table

# A set split can isolate any rows that have a level to themselves, and so would memorise an
# identifier. In a column with many levels, the rare ones therefore share one code.
FEW_LEVELS = 32
RARE_BELOW = 5


@dataclass(frozen=True)
class Encoding:
    """Each column's kind, and for categories the sorted levels. Other levels take the next code."""

    labels: list[str] | None
    kinds: list[Kind]
    levels: dict[int, list[str]]

    @classmethod
    def learn(cls, table: Table, parses_text: bool = True) -> tuple[Self, Any]:
        """An encoding with every level of the table, and the table in it. With `parses_text`, a
        text column of amounts is read as numbers."""
        labels = None if table.labels is None else [str(label) for label in table.labels]
        if table.is_numeric:
            return cls(labels, ["numbers"] * table.n_columns, {}), table.numbers()
        encoding = cls(labels, [], {})
        matrix = np.empty((table.n_rows, table.n_columns), order="F")
        columns = read_columns(table, [None] * table.n_columns)
        for position, column in enumerate(columns):
            is_amount = parses_text and column.is_text and spells_numbers(column.levels)
            encoding.kinds.append("numbers" if is_amount else column.kind or "numbers")
            if encoding.kinds[-1] == "categories":
                encoding.levels[position] = sorted(set(column.levels))
            matrix[:, position] = encoding._numbers(position, column)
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
        if self.kinds.count("numbers") == len(self.kinds) and table.is_numeric:
            return table.numbers()
        if isinstance(table, SparseTable):
            raise FeatureImportanceError("X must have the times or categories of fit, got sparse")
        matrix = np.empty((table.n_rows, table.n_columns), order="F")
        for position, column in enumerate(read_columns(table, self.kinds)):
            matrix[:, position] = self._numbers(position, column)
        return matrix

    def _numbers(self, position: int, column: Column) -> Array:
        fitted = self.kinds[position]
        if column.kind == fitted != "categories":
            return column.values
        name = repr(position if self.labels is None else self.labels[position])
        if column.is_text and fitted == "numbers":
            return _recode(column.values, parse_levels(column.levels, name))
        if column.kind not in (None, fitted):
            raise FeatureImportanceError(
                f"column {name} of X must hold {fitted} as it did in fit, got {column.kind}"
            )
        if column.kind != "categories":
            return column.values
        codes = {level: code for code, level in enumerate(self.levels[position])}
        return _recode(column.values, [codes.get(level, len(codes)) for level in column.levels])


def _recode(codes: Array, new_codes: Any) -> Floats:
    """A code of -1 becomes NaN."""
    return np.array([*new_codes, np.nan]).take(codes)


def _pool_levels(levels: list[str], codes: Matrix) -> list[str]:
    """The levels that keep a code of their own. `codes` is rewritten to match."""
    indices = np.fmax(codes, -1).astype(np.int64)
    counts = np.bincount(indices + 1, minlength=len(levels) + 1)[1:]
    kept = np.flatnonzero(counts >= (RARE_BELOW if np.count_nonzero(counts) > FEW_LEVELS else 1))
    if len(kept) == len(levels) < _core.MAX_CATEGORY_CODES:
        return levels
    commonest = np.argsort(-counts[kept], kind="stable")[: _core.MAX_CATEGORY_CODES - 1]
    kept = np.sort(kept[commonest])
    new_codes = np.full(len(levels), len(kept))
    new_codes[kept] = np.arange(len(kept))
    codes[:] = _recode(indices, new_codes)
    return [levels[code] for code in kept]
