"""Tables in FlatBuffers, the encoding of CatBoost's models. Fields go by their numbers."""

import struct
from typing import Any

import numpy as np

from featimp.arrays import Array


class Record:
    """The table that the offset at `pointer` leads to."""

    def __init__(self, data: bytes, pointer: int) -> None:
        self._data = data
        self._start = self._follow(pointer)

    def number(self, field: int, layout: str = "<i", default: float = 0) -> Any:
        at = self._field(field)
        return self._read(layout, at) if at else default

    def vector(self, field: int, dtype: Any = "<i4") -> Array:
        first, length = self._items(field)
        return np.frombuffer(self._data, dtype, length, first)

    def record(self, field: int) -> "Record":
        return Record(self._data, self._field(field))

    def records(self, field: int) -> "list[Record]":
        first, length = self._items(field)
        return [Record(self._data, first + 4 * item) for item in range(length)]

    def _items(self, field: int) -> tuple[int, int]:
        if not (at := self._field(field)):
            return 0, 0
        return self._follow(at) + 4, self._read("<I", self._follow(at))

    def _field(self, field: int) -> int:
        """Where it is, or 0 if it is absent."""
        offsets, place = self._start - self._read("<i", self._start), 4 + 2 * field
        offset = self._read("<H", offsets + place) if place < self._read("<H", offsets) else 0
        return int(offset and self._start + offset)

    def _follow(self, at: int) -> int:
        return int(at + self._read("<I", at))

    def _read(self, layout: str, at: int) -> Any:
        return struct.unpack_from(layout, self._data, at)[0]
