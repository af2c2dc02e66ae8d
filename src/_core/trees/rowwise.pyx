# The loops over a node's rows that take most of a fit, in forms that compilers vectorise.
#
# A compiler may not reorder floating-point sums or comparisons, so these are done on integers.
# Buffers run on to a multiple of PAD rows. The extra ones have no weight and the first row's cells.
# Uses support/sort

from cython cimport floating
from libc.math cimport fabs
from libc.stdint cimport (
    INT32_MAX, INT32_MIN, INT64_MAX, INT64_MIN, int32_t, int64_t, uint8_t, uint32_t,
    uint64_t,
)
from libc.string cimport memcpy

from growing cimport Extent, Pair

cdef extern from *:
    """
    #if defined(__GNUC__)
    #define FI_APART_VOID __attribute__((noinline)) void
    #else
    #define FI_APART_VOID void
    #endif
    """
    # For scalar loops: inlined in the grower's one large function, they would lose their registers.
    ctypedef void apart_void "FI_APART_VOID"

cdef enum:
    PAD = 8

ctypedef fused gathered_t:
    float
    double

ctypedef fused bits_t:
    int32_t
    int64_t


cdef inline Py_ssize_t padded(Py_ssize_t n) noexcept nogil:
    return (n + PAD - 1) & -PAD


cdef inline void gather_cells(
    const floating* cells, const uint32_t* at, Py_ssize_t n, gathered_t* out
) noexcept nogil:
    # A group is stored as one vector, so that the next loop can load it without a stall.
    cdef gathered_t group[PAD]
    cdef Py_ssize_t lane
    for _ in range(padded(n) // PAD):
        for lane in range(PAD):
            group[lane] = <gathered_t>cells[at[lane]]
        for lane in range(PAD):
            out[lane] = group[lane]
        at += PAD
        out += PAD


cdef inline bits_t in_order(bits_t bits) noexcept nogil:
    """A number's bits as an integer that compares as it does, and back again."""
    if bits_t is int32_t:
        return bits ^ (bits >> 31 & INT32_MAX)
    else:
        return bits ^ (bits >> 63 & INT64_MAX)


cdef inline void measure_bits(
    const void* cells, Py_ssize_t n, bint are_floats, bits_t low, bits_t high, void* ends
) noexcept nogil:
    """Write the least cell and the greatest. `low` and `high` start at the other's limit."""
    cdef bits_t bits
    cdef Py_ssize_t i
    for i in range(padded(n)):
        memcpy(&bits, <const bits_t*>cells + i, sizeof(bits))
        bits = in_order(bits) if are_floats else bits
        low, high = min(low, bits), max(high, bits)
    if are_floats:
        low, high = in_order(low), in_order(high)
    memcpy(ends, &low, sizeof(bits))
    memcpy(<bits_t*>ends + 1, &high, sizeof(bits))


cdef inline Extent measure_numbers(const floating* numbers, Py_ssize_t n) noexcept nogil:
    cdef floating ends[2]
    if floating is float:
        measure_bits[int32_t](numbers, n, True, INT32_MAX, INT32_MIN, ends)
    else:
        measure_bits[int64_t](numbers, n, True, INT64_MAX, INT64_MIN, ends)
    return Extent(ends[0], ends[1])


cdef inline Extent measure_within(const double* numbers, Py_ssize_t n, double size) noexcept nogil:
    """The extent of the numbers up to this size, and so never of NaN. With none, it is NaN."""
    cdef int64_t bits, low = INT64_MAX, high = INT64_MIN, is_within
    cdef Extent extent
    cdef Py_ssize_t i
    for i in range(padded(n)):
        memcpy(&bits, numbers + i, 8)
        bits, is_within = in_order(bits), -<int64_t>(fabs(numbers[i]) <= size)
        low = min(low, (bits & is_within) | (INT64_MAX & ~is_within))
        high = max(high, (bits & is_within) | (INT64_MIN & ~is_within))
    low, high = in_order(low), in_order(high)
    memcpy(&extent.low, &low, 8)
    memcpy(&extent.high, &high, 8)
    return extent


cdef inline int64_t nearest_whole(double value) noexcept nogil:
    """Below 2**51 in size. Unlike a cast, this has vector instructions."""
    cdef int64_t bits
    value += 1.5 * 2.0 ** 52  # whose last place is 1
    memcpy(&bits, &value, 8)
    return bits - 0x4338000000000000LL


cdef inline Pair sum_above(
    const floating* numbers, floating limit, const int64_t* weights, const int64_t* moments,
    Py_ssize_t n,
) noexcept nogil:
    cdef int64_t is_above, weight = 0, moment = 0
    cdef Py_ssize_t i
    for i in range(padded(n)):
        is_above = -<int64_t>(numbers[i] > limit)
        weight += weights[i] & is_above
        moment += moments[i] & is_above
    return Pair(weight, moment)


cdef inline void add_pairs(
    Pair* cells, const uint32_t* slots, const Pair* pairs, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t lane
    cdef double weight, moment
    cdef Pair* cell
    for _ in range(padded(n) // PAD):
        for lane in range(PAD):
            cell = cells + slots[lane]
            weight, moment = cell.weight + pairs[lane].weight, cell.moment + pairs[lane].moment
            cell.weight, cell.moment = weight, moment
        slots += PAD
        pairs += PAD


cdef inline void add_weights(
    double* cells, const uint32_t* slots, const double* weights, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t lane
    for _ in range(padded(n) // PAD):
        for lane in range(PAD):
            cells[slots[lane]] += weights[lane]
        slots += PAD
        weights += PAD


cdef apart_void select_items(
    const int32_t* keys, Py_ssize_t n, int32_t low, int shift, const uint8_t* is_open,
    uint64_t* items, Py_ssize_t* n_items,
) noexcept nogil:
    """Make an item of each row whose bucket is open."""
    cdef Py_ssize_t group, lane, i, count = 0
    for group in range(padded(n) // PAD):
        for lane in range(PAD):
            i = group * PAD + lane
            items[count] = i
            count += is_open[<uint32_t>(keys[i] - low) >> shift]
    count -= (padded(n) - n) * is_open[<uint32_t>(keys[0] - low) >> shift]
    for i in range(count):
        items[i] = make_item(keys[items[i]] - low, items[i])
    n_items[0] = count


cdef apart_void partition_rows(
    const int32_t* keys, int32_t cut, int32_t* rows, Py_ssize_t n, int32_t* scratch,
    Py_ssize_t* n_left,
) noexcept nogil:
    """Put the rows up to the cut first. Their order stays, so that reads stay ascending."""
    cdef Py_ssize_t i, count = 0
    cdef int32_t row
    for i in range(n):
        row = rows[i]
        rows[count] = scratch[i - count] = row
        count += keys[i] <= cut
    memcpy(rows + count, scratch, (n - count) * sizeof(int32_t))
    n_left[0] = count
