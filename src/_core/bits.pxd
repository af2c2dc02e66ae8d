# Rounding, counting and choosing, on the bits of one number.

from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy

cdef enum:
    FEW_ITEMS = 32  # up to here, counting comparisons beats every other sort
    FEW_BITS = 5
    DIGIT_BITS = 11

cdef struct Logarithm:
    double twos
    double rest  # natural


cdef inline float round_down(double value) noexcept nogil:
    # The largest float32 that isn't above `value`: it divides float32 data in the same place.
    cdef float nearest = <float>value
    cdef int32_t bits
    memcpy(&bits, &nearest, 4)
    bits -= (nearest > value) * ((bits >> 31) | 1)
    memcpy(&nearest, &bits, 4)
    return nearest


cdef inline double on_grid(double value, double shift) noexcept nogil:
    # Fixed point inside a double: rounded to the last place of `shift`, values add up exactly, so
    # equal sets of them give equal totals in any order.
    return (value + shift) - shift


cdef inline int count_bits(uint64_t word) noexcept nogil:
    # Compilers make this one instruction where there is one.
    word -= (word >> 1) & 0x5555555555555555ULL
    word = (word & 0x3333333333333333ULL) + ((word >> 2) & 0x3333333333333333ULL)
    return (((word + (word >> 4)) & 0x0F0F0F0F0F0F0F0FULL) * 0x0101010101010101ULL) >> 56


cdef extern from *:
    """
    #if defined(_MSC_VER)
    #include <intrin.h>
    static int fi_lowest_bit(uint64_t w) { unsigned long i; _BitScanForward64(&i, w); return i; }
    #else
    #define fi_lowest_bit __builtin_ctzll
    #endif
    """
    int lowest_bit "fi_lowest_bit"(uint64_t word) nogil


# Both values are worked out first, or the compiler would make a branch that mispredicts.
cdef extern from *:
    """
    static inline int32_t fi_select(int condition, int32_t yes, int32_t no) {
    #if defined(__GNUC__)
        __asm__("" : "+r"(no));
    #endif
        return condition ? yes : no;
    }
    """
    int32_t select "fi_select"(bint condition, int32_t yes, int32_t no) nogil


cdef extern from *:
    # No other pointer reaches the same memory, which lets a loop become vector instructions.
    ctypedef double* sole_doubles "double* __restrict"
