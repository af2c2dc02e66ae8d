# Random draws from a 64-bit state: SplitMix64 (Steele, Lea and Flood 2014).

from libc.stdint cimport uint32_t, uint64_t


cdef inline uint64_t scramble(uint64_t bits) noexcept nogil:
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBULL
    return bits ^ bits >> 31


cdef inline uint64_t draw_bits(uint64_t* state) noexcept nogil:
    state[0] += 0x9E3779B97F4A7C15ULL
    return scramble(state[0])


cdef inline double draw_fraction(uint64_t* state) noexcept nogil:
    return <double><long long>(draw_bits(state) >> 11) * (1.0 / 9007199254740992.0)


cdef inline Py_ssize_t draw_below(uint64_t* state, Py_ssize_t limit) noexcept nogil:
    # The high half of a 64 by 32 bit product, whose bias is below 2**-32.
    cdef uint64_t bits = draw_bits(state)
    return ((bits >> 32) * limit + (<uint64_t><uint32_t>bits * limit >> 32)) >> 32
