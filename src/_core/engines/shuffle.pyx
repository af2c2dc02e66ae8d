# Shuffling: one column in place, and the check on donors that other kernels rely on.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

ctypedef fused Word:
    uint8_t
    uint16_t
    uint32_t
    uint64_t

cdef extern from *:
    """
    typedef struct { void* state; uint64_t (*next)(void*); } fi_bit_generator;
    """
    # The start of NumPy's bitgen_t.
    ctypedef struct BitGenerator "fi_bit_generator":
        void* state
        uint64_t (*next)(void*) noexcept nogil

from cpython.pycapsule cimport PyCapsule_GetPointer


def shuffle_words(Word[:] column not None, const int64_t[:] rows, bit_generator):
    """Fisher-Yates on `column`, among `rows` if given, with a NumPy bit generator."""
    cdef Py_ssize_t count = column.shape[0] if rows is None else rows.shape[0], i, a, b
    cdef BitGenerator* bits = <BitGenerator*>PyCapsule_GetPointer(
        bit_generator.capsule, "BitGenerator"
    )
    if rows is not None:
        for i in range(count):
            if not 0 <= rows[i] < column.shape[0]:
                raise IndexError(f"rows must be below {column.shape[0]}, got {rows[i]}")
    with bit_generator.lock, nogil:
        for i in range(count - 1, 0, -1):
            # The remainder of 64 random bits is uniform to within count / 2**64.
            a, b = i, bits.next(bits.state) % <uint64_t>(i + 1)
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
