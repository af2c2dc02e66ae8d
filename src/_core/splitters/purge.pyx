# Folds that are contiguous in time, and the training rows that testing some of them leaves.
# Uses support/memory, support/sort

cimport cython
from libc.stdint cimport INT64_MAX, INT64_MIN, int64_t

import numpy as np


cdef struct Fold:
    Py_ssize_t first  # position in time order
    int64_t opening  # the earliest start
    int64_t closing  # the latest start
    int64_t window_end  # the latest end
    int64_t last_barred  # the latest start that is within the window or the embargo after it


cdef object ordered_keys(const double[:, ::1] times):
    found = np.empty((times.shape[0], times.shape[1]), np.int64)
    cdef int64_t[:, ::1] keys = found
    cdef Py_ssize_t side, i
    for side in range(times.shape[0]):
        for i in range(times.shape[1]):
            keys[side, i] = <int64_t>(double_key(times[side, i]) ^ 0x8000000000000000ULL)
    return found


cdef void cut_folds(
    const int64_t* starts, Py_ssize_t n, const int64_t* changes, Py_ssize_t n_starts, Fold* folds,
    Py_ssize_t n_folds,
) noexcept nogil:
    """Equal folds, with each edge moved to the nearest place where the start changes."""
    cdef Py_ssize_t fold, wanted, change = 0, slack = 0
    for fold in range(n_folds + 1):
        wanted = fold * (n // n_folds) + min(fold, n % n_folds)
        while change < n_starts and changes[change] + changes[change + 1] <= 2 * wanted:
            change += 1
        # Push edges apart, so that a start with very many rows leaves no fold empty.
        slack = min(max(slack, change - fold), n_starts - n_folds)
        folds[fold].first = changes[slack + fold]
    for fold in range(n_folds):
        folds[fold].opening = starts[folds[fold].first]
        folds[fold].closing = starts[folds[fold + 1].first - 1]


@cython.final
@cython.auto_pickle(False)
cdef class PurgedFolds:
    """`times` has each row's start, then each row's end, in int64 or float64. With fewer distinct
    starts (`n_starts`) than `n_folds`, there is nothing to split."""

    cdef const int64_t[:, ::1] spans
    cdef Arena arena
    cdef Fold* folds
    cdef Py_ssize_t n_folds
    cdef readonly Py_ssize_t n_starts

    def __cinit__(
        self, times not None, Py_ssize_t n_folds, Py_ssize_t embargo_rows, int64_t embargo_ticks
    ):
        cdef const int64_t[:, ::1] spans = ordered_keys(times) if times.dtype.kind == "f" else times
        cdef Py_ssize_t n = spans.shape[1], i
        if spans.shape[0] != 2 or min(n, n_folds) < 1 or min(embargo_rows, embargo_ticks) < 0:
            raise ValueError("times must have two rows, and no count may be negative")
        ordered = np.empty(n, np.int64)
        cdef int64_t[::1] starts = ordered
        starts[:] = spans[0]
        ordered.sort()
        cdef Arena scratch = Arena()
        cdef int64_t* changes = <int64_t*>scratch.take(n + 1, sizeof(int64_t))
        self.spans, self.arena, self.n_starts, changes[0] = spans, Arena(), 1, 0
        for i in range(1, n):
            changes[self.n_starts] = i
            self.n_starts += starts[i] != starts[i - 1]
        changes[self.n_starts] = n
        if self.n_starts < n_folds:
            return
        self.n_folds, self.folds = n_folds, <Fold*>self.arena.take(n_folds + 1, sizeof(Fold))
        with nogil:
            cut_folds(&starts[0], n, changes, self.n_starts, self.folds, n_folds)
            self.find_windows(changes)
            for i in range(n_folds):
                self.bar(self.folds + i, &starts[0], min(embargo_rows, n), embargo_ticks)

    cdef void find_windows(self, int64_t* openings) noexcept nogil:
        cdef Py_ssize_t i
        cdef int64_t start
        cdef Fold* fold
        for i in range(self.n_folds):
            openings[i], self.folds[i].window_end = self.folds[i].opening, INT64_MIN
        for i in range(self.spans.shape[1]):
            start = self.spans[0, i]
            fold = self.folds + max(1, first_above(openings, 0, self.n_folds, start)) - 1
            fold.window_end = max(fold.window_end, self.spans[1, i])

    cdef void bar(
        self, Fold* fold, const int64_t* starts, Py_ssize_t embargo_rows, int64_t embargo_ticks
    ) noexcept nogil:
        cdef Py_ssize_t n = self.spans.shape[1]
        cdef int64_t horizon = min(fold.window_end, INT64_MAX - embargo_ticks) + embargo_ticks
        cdef Py_ssize_t n_barred = min(n, first_above(starts, 0, n, horizon) + embargo_rows)
        fold.last_barred = starts[max(1, n_barred) - 1]

    def split(self, tuple test_folds not None, bint past_only):
        """The training rows and the test rows, each in increasing order."""
        cdef Py_ssize_t n = self.spans.shape[1], n_tested = len(test_folds), size = 0, i, index
        cdef Arena arena = Arena()
        cdef Fold* tested = <Fold*>arena.take(n_tested, sizeof(Fold))
        for i, index in enumerate(test_folds):
            if not 0 <= index < self.n_folds:
                raise ValueError(f"test_folds must be below {self.n_folds}, got {index}")
            tested[i] = self.folds[index]
            tested[i].last_barred = INT64_MAX if past_only else tested[i].last_barred
            size += self.folds[index + 1].first - self.folds[index].first
        found = np.empty(n + size + 2, np.int64)
        cdef int64_t[::1] train = found
        cdef int64_t* test = &train[n + 1]
        cdef const int64_t* starts = &self.spans[0, 0]
        cdef const int64_t* ends = &self.spans[1, 0]
        cdef Py_ssize_t n_train = 0, n_test = 0
        cdef bint is_test, is_barred
        with nogil:
            for i in range(n):
                is_test = is_barred = False
                for index in range(n_tested):
                    is_test |= (
                        (tested[index].opening <= starts[i]) & (starts[i] <= tested[index].closing)
                    )
                    is_barred |= (
                        (tested[index].opening <= ends[i])
                        & (starts[i] <= tested[index].last_barred)
                    )
                train[n_train] = test[n_test] = i
                n_train += not is_barred
                n_test += is_test & (n_test < size)
        return found[:n_train], found[n + 1:n + 1 + n_test]
