# The rows on which a misread model is likeliest to show.

from cython cimport floating
from libc.math cimport INFINITY
from libc.stdint cimport int64_t

import numpy as np


def extreme_rows(const floating[:, :] X not None):
    """For each column, a row with its least value, one with its greatest, and any with NaN."""
    found = np.zeros((X.shape[1], 3), np.int64)
    cdef int64_t[:, ::1] rows = found
    cdef double[:, ::1] ends = np.tile([INFINITY, -INFINITY], (X.shape[1], 1))
    cdef Py_ssize_t row, column
    cdef double value
    with nogil:
        for row in range(X.shape[0]):
            for column in range(X.shape[1]):
                value = X[row, column]
                if ends[column, 0] <= value <= ends[column, 1]:
                    continue
                if value != value:
                    rows[column, 2] = row
                if value < ends[column, 0]:
                    ends[column, 0], rows[column, 0] = value, row
                if value > ends[column, 1]:
                    ends[column, 1], rows[column, 1] = value, row
    return found
