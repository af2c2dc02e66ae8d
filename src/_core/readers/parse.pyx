# Parsing for the model dumps whose size makes Python too slow: LightGBM's text, XGBoost's UBJSON.

from libc.math cimport fma
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

import numpy as np

cdef enum:
    EXACT_POWERS = 23  # 10**22 is the last power of ten that a double holds exactly
    MAX_NESTING = 64

cdef double POWERS_OF_TEN[EXACT_POWERS]
POWERS_OF_TEN[:] = [float(10 ** power) for power in range(23)]


def parse_numbers(bytes text not None):
    """The numbers in a space-separated text, each to the nearest double."""
    numbers = np.empty(len(text) // 2 + 1)
    cdef double[::1] out = numbers
    cdef const char* chars = text
    cdef Py_ssize_t size = len(text), start = 0, stop, count = 0
    while start < size:
        stop = start
        while stop < size and chars[stop] != c" ":
            stop += 1
        if stop > start:
            if not parse_decimal(chars + start, chars + stop, &out[count]):
                out[count] = float(text[start:stop])
            count += 1
        start = stop + 1
    return numbers[:count].copy()


cdef inline bint parse_decimal(const char* at, const char* end, double* out) noexcept nogil:
    """Read a plain decimal of up to 17 significant digits. False for anything else."""
    cdef double sign = -1 if at[0] == c"-" else 1, high, power
    cdef const char* point = NULL
    cdef int64_t digits = 0
    at += sign < 0
    if at == end or at[0] == c".":
        return False
    while at < end:
        if c"0" <= at[0] <= c"9" and digits < 10_000_000_000_000_000LL:
            digits = 10 * digits + (at[0] - c"0")
        elif at[0] == c"." and point == NULL:
            point = at + 1
        else:
            return False
        at += 1
    high = <double>digits
    if point != NULL:
        if end - point >= EXACT_POWERS:
            return False
        # The digits may not fit a double, so correct the quotient by its exact remainder.
        power = POWERS_OF_TEN[end - point]
        high = high / power + (
            fma(-(high / power), power, high) + <double>(digits - <int64_t>high)
        ) / power
    out[0] = sign * high
    return True


cdef struct Cursor:
    const unsigned char* at
    const unsigned char* end


def parse_ubjson(bytes data not None):
    """The subset of UBJSON that XGBoost writes. A typed array comes as (dtype, its bytes)."""
    cdef const unsigned char* start = data
    cdef Cursor cursor = Cursor(start, start + len(data))
    return ubjson_value(&cursor, 0)


cdef dict UBJSON_DTYPES = {
    ord("i"): ("i1", 1), ord("U"): ("u1", 1), ord("I"): (">i2", 2), ord("l"): (">i4", 4),
    ord("L"): (">i8", 8), ord("d"): (">f4", 4), ord("D"): (">f8", 8),
}


cdef object ubjson_value(Cursor* cursor, int depth):
    cdef unsigned char marker = ubjson_take(cursor, 1, 1)[0]
    cdef uint32_t bits
    cdef float single
    if depth > MAX_NESTING:
        raise ValueError("damaged UBJSON: it is nested too deeply")
    if marker == c"{":
        members = {}
        while not ubjson_skip(cursor, c"}"):
            key = ubjson_bytes(cursor, 1).decode()
            members[key] = ubjson_value(cursor, depth + 1)
        return members
    if marker == c"[" and ubjson_skip(cursor, c"$"):
        dtype, size = UBJSON_DTYPES.get(ubjson_take(cursor, 1, 1)[0], (None, 0))
        if size and ubjson_skip(cursor, c"#"):
            return dtype, ubjson_bytes(cursor, size)
    elif marker == c"[" and ubjson_skip(cursor, c"#"):
        items = []
        for _ in range(ubjson_integer(cursor)):
            items.append(ubjson_value(cursor, depth + 1))
        return items
    elif marker == c"S":
        return ubjson_bytes(cursor, 1).decode(errors="replace")
    elif marker == c"d":
        bits = <uint32_t>ubjson_big_endian(cursor, 4)
        memcpy(&single, &bits, 4)
        return single
    elif marker in b"TFZ":
        return None if marker == c"Z" else marker == c"T"
    elif marker in b"iUIlL":
        cursor.at -= 1
        return ubjson_integer(cursor)
    raise ValueError(f"damaged UBJSON: unexpected marker {marker}")


cdef int64_t ubjson_integer(Cursor* cursor) except? -1:
    cdef unsigned char marker = ubjson_take(cursor, 1, 1)[0]
    if marker not in b"iUIlL":
        raise ValueError(f"damaged UBJSON: expected an integer, got marker {marker}")
    cdef int size = 8 if marker == c"L" else 4 if marker == c"l" else 2 if marker == c"I" else 1
    cdef uint64_t sign = 0 if marker == c"U" else <uint64_t>1 << (8 * size - 1)
    return <int64_t>((ubjson_big_endian(cursor, size) ^ sign) - sign)


cdef uint64_t ubjson_big_endian(Cursor* cursor, int size) except? 1:
    cdef const unsigned char* start = ubjson_take(cursor, size, 1)
    cdef uint64_t value = 0
    cdef int index
    for index in range(size):
        value = value << 8 | start[index]
    return value


cdef bytes ubjson_bytes(Cursor* cursor, Py_ssize_t item_size):
    cdef int64_t count = ubjson_integer(cursor)
    cdef const char* start = <const char*>ubjson_take(cursor, count, item_size)
    return start[:count * item_size]


cdef bint ubjson_skip(Cursor* cursor, unsigned char marker) noexcept:
    cdef bint found = cursor.at < cursor.end and cursor.at[0] == marker
    cursor.at += found
    return found


cdef const unsigned char* ubjson_take(Cursor* cursor, int64_t count, Py_ssize_t size) except NULL:
    if not 0 <= count <= (cursor.end - cursor.at) // size:
        raise ValueError("damaged UBJSON: it ends too soon")
    cursor.at += count * size
    return cursor.at - count * size
