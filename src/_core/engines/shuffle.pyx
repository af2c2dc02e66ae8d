# Shuffling: one column in place, and the check on donors that other kernels rely on.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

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


cdef int check_donors(
    const int32_t[:, :] donors, Py_ssize_t n_lanes, Py_ssize_t first_row, Py_ssize_t n_rows,
    Py_ssize_t limit,
) except -1:
    cdef Py_ssize_t lane, row
    check_shape("donors", (donors.shape[0], donors.shape[1]), (n_lanes, n_rows))
    if not 0 <= first_row <= limit - n_rows:
        raise ValueError(f"{n_rows} rows from {first_row} on don't fit in {limit}")
    for lane in range(n_lanes):
        for row in range(n_rows):
            if not 0 <= donors[lane, row] < limit:
                raise ValueError(f"donors must be below {limit}, got {donors[lane, row]}")
    return 0
