# Shuffling: one column in place, and the check on donors that other kernels rely on.
# Uses support/random

from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t

ctypedef fused Word:
    uint8_t
    uint16_t
    uint32_t
    uint64_t


def shuffle_words(Word[:] column not None, const int64_t[:] rows, uint64_t seed):
    """Fisher-Yates on `column`, among `rows` if given."""
    cdef Py_ssize_t count = column.shape[0] if rows is None else rows.shape[0], i, a, b
    cdef uint64_t state = scramble(seed)
    if rows is not None:
        for i in range(count):
            if not 0 <= rows[i] < column.shape[0]:
                raise IndexError(f"rows must be below {column.shape[0]}, got {rows[i]}")
    with nogil:
        for i in range(count - 1, 0, -1):
            a, b = i, draw_below(&state, i + 1)
            if rows is not None:
                a, b = rows[a], rows[b]
            column[a], column[b] = column[b], column[a]
