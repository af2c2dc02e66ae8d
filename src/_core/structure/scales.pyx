# Columns on a common scale, for correlations: standardised, or as average ranks. Gaps stay NaN.
# Uses support/checks, support/memory, trees/ranks

from cython cimport floating
from libc.math cimport INFINITY, NAN, sqrt
from libc.stdint cimport INT32_MAX, int32_t, uint64_t
from libc.string cimport memset

from bits cimport FEW_ITEMS


cdef enum:
    COLUMNS_ABREAST = 16  # a row's share of them is a cache line or two, in either memory order


def standardise(const floating[:, :] X not None, double[:, :] out not None):
    """Fill `out` with the columns at mean 0 and variance 1, or at 0 where they are constant."""
    cdef Py_ssize_t n = X.shape[0], first = 0, width, i, j
    cdef double[COLUMNS_ABREAST] low, high, count, mean, squares
    cdef double x
    check_shape("out", (out.shape[0], out.shape[1]), (n, X.shape[1]))
    with nogil:
        while first < X.shape[1]:
            width = min(<Py_ssize_t>COLUMNS_ABREAST, X.shape[1] - first)
            for j in range(width):
                low[j], high[j], count[j], mean[j], squares[j] = INFINITY, -INFINITY, 0, 0, 0
            for i in range(n):
                for j in range(width):
                    x = X[i, first + j]
                    low[j], high[j] = x if x < low[j] else low[j], x if x > high[j] else high[j]
                    count[j] += x == x
            # On [0, 1] no square overflows, and a constant column is exactly 0.
            for j in range(width):
                high[j] = high[j] - low[j] if high[j] > low[j] else 1
            for i in range(n):
                for j in range(width):
                    out[i, first + j] = x = (X[i, first + j] - low[j]) / high[j]
                    mean[j] += x if x == x else 0
            for j in range(width):
                mean[j] /= max(count[j], 1)
            for i in range(n):
                for j in range(width):
                    x = out[i, first + j] - mean[j]
                    squares[j] += x * x if x == x else 0
            for j in range(width):
                squares[j] = sqrt(count[j] / squares[j]) if squares[j] > 0 else 1
            for i in range(n):
                for j in range(width):
                    out[i, first + j] = (out[i, first + j] - mean[j]) * squares[j]
            first += width


def average_ranks(const floating[:, :] X not None, double[:, :] out not None):
    """Fill `out` with each column's ranks from 1, where equal values share their mean."""
    cdef Py_ssize_t n = X.shape[0], room = n + FEW_ITEMS, column, i
    check_shape("out", (out.shape[0], out.shape[1]), (min(n, INT32_MAX), X.shape[1]))
    cdef Arena arena = Arena()
    cdef floating* values = <floating*>arena.take(n, sizeof(floating))
    cdef int32_t* ranks = <int32_t*>arena.take(n, sizeof(int32_t))
    cdef uint64_t* items = <uint64_t*>arena.take(room, 2 * sizeof(uint64_t))
    cdef double* averages = <double*>arena.take(n + 1, sizeof(double))  # by rank; last for gaps
    cdef double below
    with nogil:
        for column in range(X.shape[1]):
            for i in range(n):
                values[i] = X[i, column]
            rank_values(<const floating*>values, n, ranks, <int32_t>n, items, items + room)
            memset(averages, 0, (n + 1) * sizeof(double))
            for i in range(n):
                averages[ranks[i]] += 1
            below, averages[n] = 0, NAN
            for i in range(n):
                averages[i], below = below + (averages[i] + 1) / 2, below + averages[i]
            for i in range(n):
                out[i, column] = averages[ranks[i]]
