# Ranks: a column's distinct values numbered from 0, and stored in no more bits than they need.
# Uses support/sort, trees/rowwise

from cython cimport floating
from libc.stdint cimport INT32_MAX, UINT32_MAX, int32_t, uint32_t, uint64_t
from libc.string cimport memcpy

from growing cimport Packing


cdef enum:
    WIDEST_PACKED = 25  # so that four bytes hold a rank wherever in a byte it starts
    RANK_SLACK = 4  # bytes that a read may pass the last rank by


cdef inline Packing packing_for(Py_ssize_t n_rows) noexcept nogil:
    cdef uint32_t bits = bit_length(<uint32_t>n_rows)
    return Packing(bits, (1 << bits) - 1) if bits <= WIDEST_PACKED else Packing(32, INT32_MAX)


cdef inline Py_ssize_t packed_size(Packing packing, Py_ssize_t count) noexcept nogil:
    return (count * packing.bits + 31) // 32 * 4


cdef void pack_ranks(
    Packing packing, const int32_t* ranks, Py_ssize_t n, char* out
) noexcept nogil:
    cdef uint64_t waiting = 0
    cdef uint32_t n_waiting = 0, word
    cdef Py_ssize_t i
    for i in range(n):
        waiting |= <uint64_t>ranks[i] << n_waiting
        n_waiting += packing.bits
        word = <uint32_t>waiting
        memcpy(out, &word, 4)
        out += n_waiting // 32 * 4
        waiting >>= n_waiting & 32
        n_waiting %= 32
    if n_waiting:
        word = <uint32_t>waiting
        memcpy(out, &word, 4)


cdef inline uint32_t word_at(const char* start) noexcept nogil:
    cdef uint32_t word
    memcpy(&word, start, 4)
    return word


cdef inline int32_t rank_at(Packing packing, const char* ranks, size_t index) noexcept nogil:
    cdef size_t bit = index * packing.bits
    return word_at(ranks + bit // 8) >> bit % 8 & packing.missing


cdef inline void put_rank(Packing packing, char* ranks, size_t index, uint32_t rank) noexcept nogil:
    """Into a place that holds zeros."""
    cdef size_t bit = index * packing.bits
    cdef uint32_t word = word_at(ranks + bit // 8) | rank << bit % 8
    memcpy(ranks + bit // 8, &word, 4)


cdef inline void locate_ranks(
    Packing packing, uint32_t* at, uint32_t* shifts, Py_ssize_t n
) noexcept nogil:
    """Turn indices into the bytes and bits where their ranks start, for gather_ranks."""
    cdef uint32_t bit
    cdef Py_ssize_t i
    for i in range(padded(n)):
        bit = at[i] % 8 * packing.bits
        at[i], shifts[i] = at[i] // 8 * packing.bits + bit // 8, bit % 8


cdef inline void gather_ranks(
    Packing packing, const char* ranks, const uint32_t* at, const uint32_t* shifts, uint32_t shift,
    bint is_by_column, Py_ssize_t n, int32_t* out,
) noexcept nogil:
    """By column each rank has its own shift, and by row all have one. Callers pass a constant."""
    cdef uint32_t group[PAD]  # stored as one vector, so that the next loop can load it at once
    cdef Py_ssize_t lane
    for _ in range(padded(n) // PAD):
        for lane in range(PAD):
            group[lane] = word_at(ranks + at[lane])
        for lane in range(PAD):
            group[lane] >>= shifts[lane] if is_by_column else shift
        for lane in range(PAD):
            out[lane] = group[lane] & packing.missing
        at += PAD
        out += PAD
        shifts += PAD


cdef void rank_values(
    const floating* values, Py_ssize_t n, int32_t* ranks, int32_t missing, uint64_t* items,
    uint64_t* scratch,
) noexcept nogil:
    """Number the distinct values from 0."""
    cdef Py_ssize_t i, end, count = 0, row
    cdef int32_t rank = -1
    cdef uint32_t previous = 0
    cdef uint64_t* ordered
    cdef uint64_t* run
    for i in range(n):
        ranks[i] = missing
        if floating is float:
            items[count] = make_item(float_key(values[i]), i)
        else:
            items[count] = make_item(item_key(double_key(values[i])), i)
        count += values[i] == values[i]
    ordered = sort_items(items, scratch, count, UINT32_MAX)
    scratch = items if ordered == scratch else scratch
    i = 0
    while i < count:
        end = i + 1
        if floating is double:
            while end < count and item_key(ordered[end]) == item_key(ordered[i]):
                end += 1
        if end == i + 1:
            rank += (item_key(ordered[i]) != previous) | (floating is double)
            previous = item_key(ordered[i])
            ranks[item_position(ordered[i])] = rank
            i = end
            continue
        # Doubles that share their high half are ordered by the low one.
        for row in range(i, end):
            ordered[row] = make_item(
                <uint32_t>double_key(values[item_position(ordered[row])]), <uint32_t>ordered[row]
            )
        run = sort_items(ordered + i, scratch, end - i, UINT32_MAX)
        for row in range(end - i):
            rank += row == 0 or item_key(run[row]) != item_key(run[row - 1])
            ranks[item_position(run[row])] = rank
        i = end


cdef void close_gaps(
    int32_t* ranks, Py_ssize_t n, int32_t missing_before, int32_t* renumbered, Py_ssize_t n_before,
    int32_t missing,
) noexcept nogil:
    """Renumber a sample of another column's ranks as ranking the sample itself would."""
    cdef Py_ssize_t i
    cdef int32_t total = 0
    for i in range(n_before):
        renumbered[i] = 0
    for i in range(n):
        ranks[i] = <int32_t>n_before if ranks[i] == missing_before else ranks[i]
        renumbered[ranks[i]] = 1
    for i in range(n_before):
        renumbered[i], total = total, total + renumbered[i]
    renumbered[n_before] = missing
    for i in range(n):
        ranks[i] = renumbered[ranks[i]]
