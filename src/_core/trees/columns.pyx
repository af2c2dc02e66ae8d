# Columns: the training matrix as the split search reads it, by rank or by value.
# Uses support/checks, support/memory, support/sort, trees/ranks

cimport cython
from cython cimport floating
from libc.math cimport INFINITY, fabs
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

from bits cimport FEW_ITEMS, count_bits
from growing cimport ColumnsView, Packing, Presence

import numpy as np

cdef enum:
    ROWS_PER_INDEXED_ENTRY = 128
    ROWS_PER_COPY = 128
    MAX_CODES = 1024  # of one category column
    MAX_TRAINING_SIZE = 1 << 30  # rows or columns; a tree's nodes must count in 32 bits

MAX_CATEGORY_CODES = MAX_CODES
MAX_TRAINING_ROWS = MAX_TRAINING_SIZE


cdef inline double number_at(const ColumnsView* data, Py_ssize_t offset) noexcept nogil:
    if data.is_double:
        return (<const double*>(data.values + offset))[0]
    return (<const float*>(data.values + offset))[0]


cdef inline int64_t look_up_entry(const Presence* presence, size_t row) noexcept nogil:
    cdef uint64_t up_to_row = presence[row // 64].rows << (63 - row % 64)
    return (presence[row // 64].first + count_bits(up_to_row)) * <int64_t>(up_to_row >> 63) - 1


cdef inline int64_t find_entry(
    const ColumnsView* data, Py_ssize_t row, Py_ssize_t column
) noexcept nogil:
    """Where a sparse matrix stores this cell, or -1."""
    if data.presence[column] != NULL:
        return look_up_entry(data.presence[column], row)
    cdef int64_t first = data.starts[column], end = data.starts[column + 1]
    cdef int64_t entry = first_above(data.entry_rows, first, end, <int32_t>row) - 1
    return entry if entry >= first and data.entry_rows[entry] == row else -1


cdef inline double value_at(
    const ColumnsView* data, Py_ssize_t row, Py_ssize_t column
) noexcept nogil:
    cdef int64_t entry
    if data.starts == NULL:
        return number_at(data, row * data.row_stride + column * data.column_stride)
    entry = find_entry(data, row, column)
    return number_at(data, entry * data.row_stride) if entry >= 0 else 0


@cython.final
@cython.auto_pickle(False)
cdef class Columns:
    """A dense or canonical CSC matrix to grow trees on, once every column is prepared.

    Category columns hold codes below MAX_CATEGORY_CODES, or NaN. Best splits need `ranked`.
    """

    cdef ColumnsView view
    cdef list owners
    cdef Arena arena
    cdef uint8_t[::1] is_prepared
    cdef Py_ssize_t longest

    def __cinit__(self, matrix, const uint8_t[::1] is_category not None, bint ranked):
        cdef ColumnsView* view = &self.view
        view.n_rows, view.n_columns = matrix.shape
        if not (0 < view.n_rows <= MAX_TRAINING_SIZE and 0 < view.n_columns <= MAX_TRAINING_SIZE):
            raise ValueError(
                f"X must have 1 to {MAX_TRAINING_ROWS} rows and columns, got {matrix.shape}"
            )
        check_shape("is_category", (is_category.shape[0],), (view.n_columns,))
        self.is_prepared = np.zeros(view.n_columns, np.uint8)
        cdef uint8_t[::1] is_irregular = np.zeros(view.n_columns, np.uint8)
        self.owners, self.arena = [is_category, is_irregular], Arena()
        view.is_category, view.is_irregular = &is_category[0], &is_irregular[0]
        view.is_ranked = ranked
        view.is_double = matrix.dtype == np.float64
        is_dense = isinstance(matrix, np.ndarray)
        if is_dense:
            self.longest = view.n_rows
            self.hold_values(matrix)
        else:
            self.hold_sparse(matrix)
        view.packing = packing_for(view.n_rows if is_dense else INT32_MAX)
        if ranked:
            view.column_size = packed_size(view.packing, view.n_rows)
            # So that writing a row's last rank touches no other row.
            view.row_size = (view.n_columns - 1) * view.packing.bits // 8 + RANK_SLACK
        else:
            view.column_size = view.n_rows * matrix.dtype.itemsize
            view.row_size = view.n_columns * matrix.dtype.itemsize
        if not is_dense and ranked:
            view.by_column = <char*>self.arena.take(matrix.nnz, sizeof(int32_t))
        elif is_dense and (ranked or not matrix.flags.f_contiguous):
            view.by_column = self.take_cells(view.n_columns, view.column_size)
            view.by_row = view.values if matrix.flags.c_contiguous and not ranked else NULL
        else:
            view.by_column = <char*>view.values

    cdef char* take_cells(self, Py_ssize_t count, Py_ssize_t size) except NULL:
        # NumPy asks for huge pages, which spare a large table's gathers many misses.
        cdef uint8_t[::1] cells = np.zeros(count * size + RANK_SLACK, np.uint8)
        self.owners.append(cells)
        return <char*>&cells[0]

    cdef hold_values(self, values):
        cdef const float[:, :] singles
        cdef const double[:, :] doubles
        if self.view.is_double:
            doubles = values
            self.view.values = <const char*>&doubles[0, 0]
        else:
            singles = values
            self.view.values = <const char*>&singles[0, 0]
        self.view.row_stride, self.view.column_stride = values.strides
        self.owners.append(values)

    cdef hold_sparse(self, matrix):
        if matrix.format != "csc" or not matrix.has_canonical_format:
            raise ValueError("a sparse matrix must be CSC, sorted and without duplicates")
        matrix.check_format()
        cdef const int64_t[::1] starts = matrix.indptr.astype(np.int64)
        cdef const int32_t[::1] rows = np.append(matrix.indices.astype(np.int32), np.int32(0))
        self.hold_values(np.append(matrix.data, matrix.dtype.type(0)).reshape(-1, 1))
        self.view.starts, self.view.entry_rows = &starts[0], &rows[0]
        self.owners += [starts, rows]
        self.longest = np.diff(starts).max() + 1
        self.index_entries()

    cdef index_entries(self):
        cdef ColumnsView* view = &self.view
        cdef Arena arena = self.arena
        cdef Py_ssize_t column, first, end, entry, row, n_words = view.n_rows // 64 + 1
        cdef Presence* presence
        view.presence = <Presence**>arena.take_zeros(view.n_columns, sizeof(Presence*))
        for column in range(view.n_columns):
            first, end = view.starts[column], view.starts[column + 1]
            if (end - first) * ROWS_PER_INDEXED_ENTRY < view.n_rows:
                continue
            presence = <Presence*>arena.take_zeros(n_words, sizeof(Presence))
            view.presence[column] = presence
            for entry in range(end - 1, first - 1, -1):
                row = view.entry_rows[entry]
                presence[row // 64].rows |= 1ULL << row % 64
                presence[row // 64].first = entry

    def prepare(self, Py_ssize_t first, Py_ssize_t last):
        """Rank or copy these columns. Threads may prepare different ones at once."""
        check_span(first, last, self.view.n_columns)
        cdef Arena arena = Arena()
        cdef Py_ssize_t column, room = self.longest + FEW_ITEMS
        cdef uint64_t* scratch = <uint64_t*>arena.take(room, 4 * sizeof(uint64_t))
        for column in range(first, last):
            self.is_prepared[column] = False
        with nogil:
            for column in range(first, last):
                if self.view.is_double:
                    prepare_column(&self.view, column, <double*>scratch, scratch + room, room)
                else:
                    prepare_column(&self.view, column, <float*>scratch, scratch + room, room)
                self.is_prepared[column] = True

    def inherit(
        self, Columns parent not None, const int64_t[::1] rows not None,
        const int64_t[::1] columns not None, Py_ssize_t first, Py_ssize_t last,
    ):
        """As `prepare` without sorting, where this matrix is those rows and columns of `parent`.

        Category columns may have been coded anew, and are left to `prepare`.
        """
        cdef ColumnsView* view = &self.view
        cdef const ColumnsView* source = &parent.view
        check_span(first, last, self.view.n_columns)
        check_shape("the sample", (rows.shape[0], columns.shape[0]), (view.n_rows, view.n_columns))
        if not (view.is_ranked and source.is_ranked) or view.starts or source.starts:
            raise ValueError("only dense ranked columns can share ranks")
        cdef Arena arena = Arena()
        cdef int32_t* ranks = <int32_t*>arena.take(view.n_rows, sizeof(int32_t))
        cdef int32_t* renumbered = <int32_t*>arena.take(source.n_rows + 1, sizeof(int32_t))
        cdef Packing packing = source.packing
        cdef Py_ssize_t i, column
        cdef const char* cells
        for i in range(view.n_rows):
            if not 0 <= rows[i] < source.n_rows:
                raise ValueError(f"rows must be below {source.n_rows}, got {rows[i]}")
        for column in range(first, last):
            i = columns[column]
            if not (0 <= i < source.n_columns and parent.is_prepared[i]):
                raise ValueError(f"column {i} isn't a prepared one")
        with nogil:
            for column in range(first, last):
                if view.is_category[column]:
                    continue
                cells = column_cells(source, columns[column])
                for i in range(view.n_rows):
                    ranks[i] = rank_at(packing, cells, rows[i])
                close_gaps(
                    ranks, view.n_rows, packing.missing, renumbered, source.n_rows,
                    view.packing.missing,
                )
                pack_ranks(view.packing, ranks, view.n_rows, column_cells(view, column))
                self.is_prepared[column] = True

    def copy_by_row(self, Py_ssize_t first, Py_ssize_t last):
        """Keep these rows' cells by row too, as must then be done for all: a small node's rows
        stay in the cache that way. Threads may copy different rows at once."""
        check_span(first, last, self.view.n_rows)
        if self.view.starts != NULL or self.view.values in (self.view.by_column, self.view.by_row):
            return
        if self.view.by_row == NULL:
            self.view.by_row = self.take_cells(self.view.n_rows, self.view.row_size)
        cdef ColumnsView view = self.view
        cdef Py_ssize_t end, column, row, size = 8 if view.is_double else 4
        cdef const char* cells
        cdef char* out
        with nogil:
            while first < last:
                end = min(first + ROWS_PER_COPY, last)
                for column in range(view.n_columns):
                    cells = column_cells(&view, column)
                    for row in range(first, end):
                        out = <char*>view.by_row + row * view.row_size
                        if view.is_ranked:
                            put_rank(view.packing, out, column, rank_at(view.packing, cells, row))
                        else:
                            memcpy(out + column * size, cells + row * size, size)
                first = end


cdef int check_span(Py_ssize_t first, Py_ssize_t last, Py_ssize_t count) except -1:
    if not 0 <= first <= last <= count:
        raise ValueError(f"{first} to {last} aren't among {count} rows or columns")
    return 0


cdef inline char* column_cells(const ColumnsView* data, Py_ssize_t column) noexcept nogil:
    return data.by_column + column * data.column_size


cdef void prepare_column(
    ColumnsView* data, Py_ssize_t column, floating* values, uint64_t* scratch, Py_ssize_t room
) noexcept nogil:
    cdef bint is_sparse = data.starts != NULL, is_finite = True
    cdef int64_t first = data.starts[column] if is_sparse else 0
    cdef Py_ssize_t i, n = data.starts[column + 1] - first if is_sparse else data.n_rows
    cdef const char* source = data.values + (
        first * data.row_stride if is_sparse else column * data.column_stride
    )
    cdef int32_t missing = data.packing.missing
    cdef int32_t* ranks = <int32_t*>(scratch + 2 * room)
    for i in range(n):
        values[i] = (<const floating*>(source + i * data.row_stride))[0]
        is_finite &= fabs(values[i]) < INFINITY
    data.is_irregular[column] = data.is_category[column] or not is_finite
    if not data.is_ranked:
        if data.by_column != data.values:
            memcpy(column_cells(data, column), values, n * sizeof(floating))
    elif is_sparse:
        values[n] = 0
        rank_values(values, n + 1, ranks, missing, scratch, scratch + room)
        for i in range(n):
            (<int32_t*>data.by_column)[first + i] = ranks[i] - ranks[n] * (ranks[i] != missing)
    else:
        rank_values(values, n, ranks, missing, scratch, scratch + room)
        pack_ranks(data.packing, ranks, n, column_cells(data, column))
