# Classes along a single column, as single-feature importance fits them by the thousand.
#
# Gain is convex along a run of one class, so the best cut is never inside one (Fayyad and Irani
# 1992). Where no limit counts rows or forbids cuts, one row can stand for the whole run.
# Uses support/memory, support/sort, trees/ranks

from libc.stdint cimport int32_t, uint32_t, uint64_t

from bits cimport FEW_ITEMS
from growing cimport ColumnsView, Runs, Sample


cdef int open_runs(Runs* runs, Arena arena, const ColumnsView* data) except -1:
    cdef Py_ssize_t i, n = data.n_rows, room = n + FEW_ITEMS
    cdef uint64_t* items = <uint64_t*>arena.take(room, 2 * sizeof(uint64_t))
    runs.last_row = <int32_t*>arena.take(room, sizeof(int32_t))
    with nogil:
        for i in range(n):
            items[i] = make_item(rank_at(data.packing, data.by_column, i), i)
        runs.by_rank = sort_items(items, items + room, n, data.packing.missing)
    return 0


cdef void merge_runs(const Runs* runs, const ColumnsView* data, Sample* samples) noexcept nogil:
    """Give the mass of each run to its first row. Rows of no mass are passed over."""
    cdef const uint64_t* items = runs.by_rank
    cdef Py_ssize_t i, row, start = 0, end, head = -1
    cdef double label
    cdef bint is_mixed
    while start < data.n_rows:
        # Rows of one value go together, so they join a run only if they all have its class.
        end, label, is_mixed = start, -1, item_key(items[start]) == <uint32_t>data.packing.missing
        while end < data.n_rows and item_key(items[end]) == item_key(items[start]):
            row = item_position(items[end])
            runs.last_row[row] = <int32_t>row
            if samples[row].mass > 0:
                is_mixed |= label >= 0 and label != samples[row].target
                label = samples[row].target
            end += 1
        for i in range(start, end if label >= 0 and not is_mixed else start):
            row = item_position(items[i])
            if samples[row].mass == 0:
                continue
            if head >= 0 and samples[head].target == label:
                samples[head].mass += samples[row].mass
                samples[row].mass, runs.last_row[head] = 0, <int32_t>row
            else:
                head = row
        head, start = -1 if is_mixed else head, end
