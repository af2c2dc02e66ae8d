# Columns: the training matrix as the split search reads it, by rank or by value.

cimport cython
from cython cimport floating
from libc.math cimport INFINITY, fabs
from libc.stdint cimport (
    INT32_MAX, UINT16_MAX, UINT32_MAX, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t,
)
from libc.string cimport memcpy, memset

from bits cimport count_bits

import numpy as np

cdef enum:
    ROWS_PER_INDEXED_ENTRY = 128
    MAX_CODES = 1024  # of one category column
    MAX_TRAINING_SIZE = 1 << 30  # rows or columns; a tree's nodes must count in 32 bits

MAX_CATEGORY_CODES = MAX_CODES
MAX_TRAINING_ROWS = MAX_TRAINING_SIZE

ctypedef fused rank_t:
    uint16_t
    int32_t

# Which of 64 rows have an entry in a sparse column, and where the first of those is stored.
cdef struct Presence:
    uint64_t rows
    int64_t first


cdef struct ColumnsView:
    Py_ssize_t n_rows
    Py_ssize_t n_columns
    const char* values  # dense, with the two strides; or a CSC matrix's data
    Py_ssize_t row_stride
    Py_ssize_t column_stride
    bint is_double
    const int64_t* starts  # CSC, else NULL
    const int32_t* entry_rows
    Presence** presence  # by column; NULL for one with too few entries to repay the memory
    const uint8_t* is_category
    uint8_t* is_irregular  # by value: a category, or not all finite
    # What the search gathers: ranks, or for random splits values. A sparse zero has rank 0.
    char* by_column
    const char* by_row  # the same cells, or NULL
    Py_ssize_t cell_size
    bint is_ranked
    int32_t missing_rank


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
    cdef int64_t first = data.starts[column], count = data.starts[column + 1] - first, half
    while count > 1:
        half = count >> 1
        first += half if data.entry_rows[first + half] <= row else 0
        count -= half
    return first if count and data.entry_rows[first] == row else -1


cdef inline double value_at(
    const ColumnsView* data, Py_ssize_t row, Py_ssize_t column
) noexcept nogil:
    cdef int64_t entry
    if data.starts == NULL:
        return number_at(data, row * data.row_stride + column * data.column_stride)
    entry = find_entry(data, row, column)
    return number_at(data, entry * data.row_stride) if entry >= 0 else 0


cdef void rank_values(
    const floating* values, Py_ssize_t n, rank_t* ranks, int32_t missing, uint64_t* items,
    uint64_t* spare,
) noexcept nogil:
    """Number the distinct values from 0."""
    cdef Py_ssize_t i, end, count = 0, row
    cdef int32_t rank = -1
    cdef uint32_t previous = 0
    cdef uint64_t* ordered
    cdef uint64_t* run
    for i in range(n):
        ranks[i] = <rank_t>missing
        if floating is float:
            items[count] = make_item(float_key(values[i]), i)
        else:
            items[count] = make_item(item_key(double_key(values[i])), i)
        count += values[i] == values[i]
    ordered = sort_items(items, spare, count, UINT32_MAX)
    spare = items if ordered == spare else spare
    i = 0
    while i < count:
        end = i + 1
        if floating is double:
            while end < count and item_key(ordered[end]) == item_key(ordered[i]):
                end += 1
        if end == i + 1:
            rank += (item_key(ordered[i]) != previous) | (floating is double)
            previous = item_key(ordered[i])
            ranks[item_position(ordered[i])] = <rank_t>rank
            i = end
            continue
        # Doubles that share their high half are ordered by the low one.
        for row in range(i, end):
            ordered[row] = make_item(
                <uint32_t>double_key(values[item_position(ordered[row])]), <uint32_t>ordered[row]
            )
        run = sort_items(ordered + i, spare, end - i, UINT32_MAX)
        for row in range(end - i):
            rank += row == 0 or item_key(run[row]) != item_key(run[row - 1])
            ranks[item_position(run[row])] = <rank_t>rank
        i = end


cdef void close_gaps(
    int32_t* inherited, Py_ssize_t n, int32_t missing_before, int32_t* renumbered,
    Py_ssize_t n_before, rank_t* ranks, int32_t missing,
) noexcept nogil:
    """Renumber a sample of another column's ranks as ranking the sample itself would."""
    cdef Py_ssize_t i
    cdef int32_t total = 0
    for i in range(n_before):
        renumbered[i] = 0
    for i in range(n):
        inherited[i] = <int32_t>n_before if inherited[i] == missing_before else inherited[i]
        renumbered[inherited[i]] = 1
    for i in range(n_before):
        renumbered[i], total = total, total + renumbered[i]
    renumbered[n_before] = missing
    for i in range(n):
        ranks[i] = <rank_t>renumbered[inherited[i]]


@cython.final
@cython.auto_pickle(False)
cdef class Columns:
    """A dense or canonical CSC matrix to grow trees on, once every column is prepared.

    Category columns hold codes below MAX_CATEGORY_CODES, or NaN. Best splits need `ranked`.
    """

    cdef ColumnsView view
    cdef list owners
    cdef object cells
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
        self.owners = [is_category, is_irregular]
        view.is_category, view.is_irregular = &is_category[0], &is_irregular[0]
        view.is_ranked = ranked
        view.is_double = matrix.dtype == np.float64
        is_dense = isinstance(matrix, np.ndarray)
        if is_dense:
            self.longest = view.n_rows
            self.hold_values(matrix)
        else:
            self.hold_sparse(matrix)
        is_narrow = is_dense and view.n_rows <= UINT16_MAX
        view.missing_rank = UINT16_MAX if is_narrow else INT32_MAX
        if ranked:
            shape = matrix.shape[::-1] if is_dense else (1, matrix.nnz + 1)
            self.cells = np.empty(shape, np.uint16 if is_narrow else np.int32)
        elif is_dense and not matrix.flags.f_contiguous:
            self.cells = np.empty(matrix.shape[::-1], matrix.dtype)
            view.by_row = view.values if matrix.flags.c_contiguous else NULL
        if self.cells is None:
            view.by_column, view.cell_size = <char*>view.values, matrix.dtype.itemsize
        else:
            view.by_column, view.cell_size = first_byte(self.cells), self.cells.itemsize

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
        cdef Arena arena = Arena()
        cdef Py_ssize_t column, first, end, entry, row, n_words = view.n_rows // 64 + 1
        cdef Presence* presence
        self.owners.append(arena)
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

    cdef int check_span(self, Py_ssize_t first, Py_ssize_t last) except -1:
        if not 0 <= first <= last <= self.view.n_columns:
            raise ValueError(f"columns {first} to {last} aren't among {self.view.n_columns}")
        return 0

    def prepare(self, Py_ssize_t first, Py_ssize_t last):
        """Rank or copy these columns. Threads may prepare different ones at once."""
        self.check_span(first, last)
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
        self.check_span(first, last)
        check_shape("the sample", (rows.shape[0], columns.shape[0]), (view.n_rows, view.n_columns))
        if not (view.is_ranked and source.is_ranked) or view.starts or source.starts:
            raise ValueError("only dense ranked columns can share ranks")
        cdef Arena arena = Arena()
        cdef uint32_t* sample = <uint32_t*>arena.take(view.n_rows + PAD, sizeof(uint32_t))
        cdef int32_t* inherited = <int32_t*>arena.take(view.n_rows + PAD, sizeof(int32_t))
        cdef int32_t* renumbered = <int32_t*>arena.take(source.n_rows + 1, sizeof(int32_t))
        cdef Py_ssize_t i, column
        cdef char* out
        for i in range(view.n_rows):
            if not 0 <= rows[i] < source.n_rows:
                raise ValueError(f"rows must be below {source.n_rows}, got {rows[i]}")
            sample[i] = <uint32_t>rows[i]
        memset(sample + view.n_rows, 0, PAD * sizeof(uint32_t))
        for column in range(first, last):
            i = columns[column]
            if not (0 <= i < source.n_columns and parent.is_prepared[i]):
                raise ValueError(f"column {i} isn't a prepared one")
        with nogil:
            for column in range(first, last):
                if view.is_category[column]:
                    continue
                gather_ranks(source, columns[column], False, sample, view.n_rows, inherited)
                out = view.by_column + column * view.n_rows * view.cell_size
                if view.cell_size == 2:
                    close_gaps(
                        inherited, view.n_rows, source.missing_rank, renumbered, source.n_rows,
                        <uint16_t*>out, view.missing_rank,
                    )
                else:
                    close_gaps(
                        inherited, view.n_rows, source.missing_rank, renumbered, source.n_rows,
                        <int32_t*>out, view.missing_rank,
                    )
                self.is_prepared[column] = True

    def copy_by_row(self):
        """Keep the cells row by row too: a small node's rows then stay in the cache."""
        if self.view.by_row == NULL and self.view.starts == NULL and self.cells is not None:
            self.owners.append(np.ascontiguousarray(self.cells.T))
            self.view.by_row = first_byte(self.owners[len(self.owners) - 1])


cdef char* first_byte(array) except NULL:
    cdef uint8_t[::1] raw = array.reshape(-1).view(np.uint8)
    return <char*>&raw[0]


cdef void prepare_column(
    ColumnsView* data, Py_ssize_t column, floating* values, uint64_t* scratch, Py_ssize_t room
) noexcept nogil:
    cdef bint is_sparse = data.starts != NULL, is_finite = True
    cdef int64_t first = data.starts[column] if is_sparse else column * data.n_rows
    cdef Py_ssize_t i, n = data.starts[column + 1] - first if is_sparse else data.n_rows
    cdef const char* source = data.values + (
        first * data.row_stride if is_sparse else column * data.column_stride
    )
    cdef char* out = data.by_column + first * data.cell_size
    cdef int32_t* ranks = <int32_t*>(scratch + 2 * room)
    for i in range(n):
        values[i] = (<const floating*>(source + i * data.row_stride))[0]
        is_finite &= fabs(values[i]) < INFINITY
    data.is_irregular[column] = data.is_category[column] or not is_finite
    if not data.is_ranked:
        if data.by_column != data.values:
            memcpy(out, values, n * sizeof(floating))
    elif is_sparse:
        values[n] = 0
        rank_values(values, n + 1, ranks, data.missing_rank, scratch, scratch + room)
        for i in range(n):
            (<int32_t*>out)[i] = ranks[i] - (ranks[n] if ranks[i] != data.missing_rank else 0)
    elif data.cell_size == 2:
        rank_values(values, n, <uint16_t*>out, data.missing_rank, scratch, scratch + room)
    else:
        rank_values(values, n, <int32_t*>out, data.missing_rank, scratch, scratch + room)


cdef inline const char* column_cells(
    const ColumnsView* data, Py_ssize_t column, bint by_row
) noexcept nogil:
    if by_row:
        return data.by_row + column * data.cell_size
    return data.by_column + column * data.n_rows * data.cell_size


cdef inline void gather_ranks(
    const ColumnsView* data, Py_ssize_t column, bint by_row, const uint32_t* at, Py_ssize_t n,
    int32_t* out,
) noexcept nogil:
    if data.cell_size == 2:
        gather_cells(<const uint16_t*>column_cells(data, column, by_row), at, n, out)
    else:
        gather_cells(<const int32_t*>column_cells(data, column, by_row), at, n, out)
