# Searching, and stable sorting of items: words with a key above a position.

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from bits cimport DIGIT_BITS, FEW_BITS, FEW_ITEMS


ctypedef fused ordered_t:
    int32_t
    int64_t
    double


cdef inline uint64_t make_item(uint32_t key, uint32_t position) noexcept nogil:
    return <uint64_t>key << 32 | position


cdef inline uint32_t item_key(uint64_t item) noexcept nogil:
    return <uint32_t>(item >> 32)


cdef inline Py_ssize_t item_position(uint64_t item) noexcept nogil:
    return <uint32_t>item


cdef inline int bit_length(uint32_t value) noexcept nogil:
    # Read from a double's exponent, which needs neither a loop nor a compiler's builtin.
    cdef double number = value + 0.5
    cdef uint64_t bits
    memcpy(&bits, &number, 8)
    return <int>(bits >> 52) - 1022


cdef inline uint32_t float_key(float value) noexcept nogil:
    """An integer that orders as the number does, with -0 equal to 0."""
    cdef uint32_t bits
    value += <float>0
    memcpy(&bits, &value, 4)
    return bits ^ (<uint32_t>(<int32_t>bits >> 31) | 0x80000000U)


cdef inline uint64_t double_key(double value) noexcept nogil:
    cdef uint64_t bits
    value += 0.0
    memcpy(&bits, &value, 8)
    return bits ^ (-(bits >> 63) | 0x8000000000000000ULL)


cdef inline void place_by_counting(
    const uint64_t* items, uint64_t* out, Py_ssize_t n, Py_ssize_t lanes
) noexcept nogil:
    # Callers pass a constant for `lanes`, so that the inner loop becomes a few vector steps.
    cdef int32_t distinct[FEW_ITEMS]
    cdef int32_t place[FEW_ITEMS]
    cdef Py_ssize_t i, lane
    cdef int32_t other
    for lane in range(lanes):
        distinct[lane] = <int32_t>(item_key(items[lane]) << FEW_BITS | <uint32_t>lane)
        place[lane] = 0
    for i in range(n):
        other = distinct[i]
        for lane in range(lanes):
            place[lane] += distinct[lane] > other
    for i in range(n):
        out[place[i]] = items[i]


cdef uint64_t* radix_sort(
    uint64_t* items, uint64_t* scratch, Py_ssize_t n, int key_bits
) noexcept nogil:
    cdef uint32_t starts[1 << DIGIT_BITS]
    cdef int widest = min(<int>DIGIT_BITS, bit_length(<uint32_t>n) + 1)
    cdef int passes = (key_bits + widest - 1) // widest
    cdef int bits = (key_bits + passes - 1) // max(passes, 1), shift = 32
    cdef uint32_t mask = (1U << bits) - 1, total, digit
    cdef Py_ssize_t i
    for _ in range(passes):
        memset(starts, 0, sizeof(uint32_t) << bits)
        for i in range(n):
            starts[items[i] >> shift & mask] += 1
        if starts[items[0] >> shift & mask] < n:
            total = 0
            for digit in range(mask + 1):
                starts[digit], total = total, total + starts[digit]
            for i in range(n):
                digit = items[i] >> shift & mask
                scratch[starts[digit]] = items[i]
                starts[digit] += 1
            items, scratch = scratch, items
        shift += bits
    return items


cdef inline uint64_t* sort_items(
    uint64_t* items, uint64_t* scratch, Py_ssize_t n, uint32_t largest_key
) noexcept nogil:
    """Return whichever of the two buffers ends up sorted. Both have FEW_ITEMS of slack."""
    cdef Py_ssize_t i, j
    if n > FEW_ITEMS:
        return radix_sort(items, scratch, n, bit_length(largest_key))
    if largest_key >> (31 - FEW_BITS):
        for i in range(n):
            j = i
            while j and item_key(scratch[j - 1]) > item_key(items[i]):
                scratch[j] = scratch[j - 1]
                j -= 1
            scratch[j] = items[i]
    elif n <= 8:
        place_by_counting(items, scratch, n, 8)
    elif n <= 16:
        place_by_counting(items, scratch, n, 16)
    else:
        place_by_counting(items, scratch, n, FEW_ITEMS)
    return scratch


cdef inline Py_ssize_t first_above(
    const ordered_t* rising, Py_ssize_t start, Py_ssize_t end, ordered_t limit
) noexcept nogil:
    """A binary search, without branches."""
    cdef Py_ssize_t size = end - start
    while size > 1:
        start += size // 2 * (rising[start + size // 2 - 1] <= limit)
        size -= size // 2
    return start + (size == 1 and rising[start] <= limit)
