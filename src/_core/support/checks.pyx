# Kernels index without bounds checks, so each checks its arrays once at entry.

from libc.stdint cimport int32_t, int64_t


cdef int check_shape(str name, tuple got, tuple expected) except -1:
    if got != expected:
        raise ValueError(f"{name} must have shape {expected}, got {got}")
    return 0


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


cdef int check_bounds(const int64_t[::1] bounds, Py_ssize_t n_rows, Py_ssize_t total) except -1:
    cdef Py_ssize_t row
    check_shape("bounds", (bounds.shape[0],), (n_rows + 1,))
    for row in range(n_rows):
        if not 0 <= bounds[row] <= bounds[row + 1] <= total:
            raise ValueError(f"bounds must rise from 0 to {total}")
    return 0


cdef int check_below(str name, const int64_t[::1] values, Py_ssize_t limit) except -1:
    cdef Py_ssize_t i
    for i in range(values.shape[0]):
        if not 0 <= values[i] < limit:
            raise ValueError(f"{name} must be below {limit}, got {values[i]}")
    return 0
