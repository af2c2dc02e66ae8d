"""What CatBoost makes of categories: marks for single levels, and statistics of the target that it
looks up by a hash of some levels and tests. Each is one more input, after the user's columns."""

import json
import struct
import sys
from functools import partial, reduce
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from featimp import _core
from featimp.arrays import Array, Floats, Indices
from featimp.inputs.cells import read_columns
from featimp.inputs.table import Table
from featimp.models.parts import Combination, Unreadable
from featimp.readers.encoding import as_single
from featimp.readers.flatbuffers import Record

_CATEGORIES, _NUMBERS, _MARKS, _STATISTICS = 4, 5, 6, 7  # fields of the model's trees
_ABOVE_CLASS, _OF_CLASS, _MEAN_CLASS, _MEAN, _COUNT, _FREQUENCY = range(6)
_MULTIPLIER, _EMPTY = np.uint64(0x4906BA494954CB65), np.uint64(2**64 - 1)


class Categories:
    """`borders` are those of each further input, in the order that CatBoost numbers its splits."""

    def __init__(self, data: bytes, trees: Record, missing_left: Array) -> None:
        self._missing_left = missing_left
        self._hashes: dict[str, int] = {}  # of the levels seen so far
        self._finders: dict[Any, Any] = {}  # statistics of the same columns share their slots
        self._columns = [each.number(1, default=-1) for each in trees.records(_CATEGORIES)]
        self._numbers = [each.number(2, default=-1) for each in trees.records(_NUMBERS)]
        self._marks = [
            (self._columns[each.number(0, default=-1)], level)
            for each in trees.records(_MARKS)
            for level in each.vector(1).tolist()
        ]
        statistics, n_columns = trees.records(_STATISTICS), len(missing_left)
        self.borders = [[0.5]] * len(self._marks) + [each.vector(1, "<f4") for each in statistics]
        tables = _tables(data) if statistics else {}
        self._statistics = [
            self._statistic(position, each.record(0), tables)
            for position, each in enumerate(statistics, n_columns + len(self._marks))
        ]
        self.combinations = tuple(each for each in self._statistics if len(each.members) > 1)
        further = [column for column, _ in self._marks] + [s.members[0] for s in self._statistics]
        self.columns: Indices = np.array([*range(n_columns), *further], np.int64)

    def encode(self, table: Table) -> Floats:
        """A level is its hash, and a gap lies beyond every border on its side."""
        X = np.empty((table.n_rows, len(self.columns)), order="F")
        if self._numbers:
            numbers = as_single(table.take_columns(self._numbers))
            ends = np.where(self._missing_left[self._numbers], -np.inf, np.inf)
            X[:, self._numbers] = np.where(np.isnan(numbers), ends, numbers)
        levels = read_columns(
            table.take_columns(self._columns), ["categories"] * len(self._columns)
        )
        columns = dict(zip(self._columns, levels, strict=True))
        if (
            new := {level for each in columns.values() for level in each.levels}
            - self._hashes.keys()
        ):
            self._hashes |= _hashes(list(new))
        for position, column in columns.items():
            if not column.values.min() >= 0:
                raise Unreadable("a category column has gaps, which CatBoost refuses")
            X[:, position] = np.take(
                [self._hashes[level] for level in column.levels], column.values
            )
        for position, (source, level) in enumerate(self._marks, table.n_columns):
            X[:, position] = X[:, source] == level
        for each in self._statistics:
            X[:, each.position] = each.compute(X)
        return X

    def _statistic(
        self, position: int, statistic: Record, tables: dict[Any, Record]
    ) -> Combination:
        key = categories, tests, marks, kind, _ = _key(statistic.record(0))
        terms = [(self._columns[index], _as_hash) for index in categories]
        terms += [(self._numbers[index], partial(np.less, border)) for index, border in tests]
        terms += [(self._columns[index], partial(np.equal, level)) for index, level in marks]
        buckets = tables[key].vector(1, np.uint8).view([("hash", "<u8"), ("row", "<u4")])
        hashes = buckets["hash"].copy()
        values = _values(statistic, kind, tables[key]).astype(np.float32)
        values = values[np.where(hashes == _EMPTY, -1, buckets["row"].astype(np.int64))]
        members, readers = zip(*terms, strict=True)
        find = self._finders.setdefault(
            (key[:3], hashes.tobytes()), partial(_find, readers, hashes)
        )
        return Combination(position, members, find, values, members[: len(categories)])


def _hashes(levels: list[str]) -> dict[str, int]:
    """CatBoost shows them only in a model's export, so a tiny model is fitted to have one."""
    library = sys.modules["catboost"]
    least = library.CatBoostRegressor(
        1, depth=1, verbose=0, thread_count=1, allow_writing_files=False
    )
    least.fit([[0, "a"], [1, "b"]], [0, 1], cat_features=[1])
    with TemporaryDirectory() as folder:
        pool = library.Pool([[0, level] for level in levels], cat_features=[1], thread_count=1)
        least.save_model(path := Path(folder, "model.json"), "json", pool=pool)
        pairs = json.loads(path.read_bytes())["features_info"]["cat_features_hash"]
    return {pair["value"]: (pair["hash"] + 2**31) % 2**32 - 2**31 for pair in pairs}


def _as_hash(column: Floats) -> Array:
    return column.astype(np.int64).view(np.uint64)


def _key(base: Record) -> tuple[Any, ...]:
    dtypes = "<i4", "<i4,<f4", "<i4,<i4"
    terms = (tuple(base.record(0).vector(*each).tolist()) for each in enumerate(dtypes))
    return *terms, base.number(1, "<b"), base.number(2)


def _tables(data: bytes) -> dict[Any, Record]:
    """They follow the model's core: a count, and then each with its size."""
    at = 8 + struct.unpack_from("<I", data, 4)[0]
    (count,), at, tables = struct.unpack_from("<I", data, at), at + 4, []
    for _ in range(count):
        tables.append(Record(data, at + 4))
        at += 4 + struct.unpack_from("<I", data, at)[0]
    return {_key(table.record(0)): table for table in tables}


def _values(statistic: Record, kind: int, table: Record) -> Array:
    """For each row of the table, and last for a hash that isn't in it."""
    stored, border = table.vector(2, np.uint8).view("<i4"), statistic.number(1)
    width = 1 if kind >= _COUNT else 2 if kind >= _MEAN_CLASS else table.number(4)
    counts = np.append(stored, np.zeros(width, np.int32)).reshape(-1, width)
    if kind >= _COUNT:
        hits, total = counts[:, 0], table.number(3)
    elif kind >= _MEAN_CLASS:
        hits, total = counts[:, 0].view("<f4"), counts[:, 1]
    else:
        hits = counts[:, border] if kind == _OF_CLASS else counts[:, border + 1 :].sum(axis=1)
        total = counts.sum(axis=1)
    prior, weight, shift, scale = (
        np.float32(statistic.number(field, "<f", field % 2)) for field in range(2, 6)
    )
    return np.asarray(((np.float32(hits) + prior) / (np.float32(total) + weight) + shift) * scale)


def _find(readers: Any, hashes: Array, columns: list[Floats]) -> Indices:
    """A key is a sum of its terms, so those that need no broadcasting are added up first."""
    factors = np.cumprod(np.full(len(columns) + 1, _MULTIPLIER))[:0:-1]
    terms = [
        read(column) * factor
        for read, column, factor in zip(readers, columns, factors, strict=True)
    ]
    keys = reduce(np.add, sorted(terms, key=np.size))
    return _core.look_up_hashes(hashes, keys.ravel()).reshape(keys.shape)
