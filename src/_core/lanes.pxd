# Lanes: a row's donor values for one column, one per repeat, compared and updated all at once.

from cython cimport floating
from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memcpy

cdef enum:
    MAX_LANES = 16
    QUAD = 4

# Compilers don't turn a loop into a vector comparison's bit mask, so x86 spells it out.
cdef extern from *:
    """
    #if defined(__SSE2__) || defined(_M_X64)
    #include <emmintrin.h>
    #define FI_ABOVE4(v, t) _mm_castps_si128(_mm_cmplt_ps(t, _mm_loadu_ps(v)))
    #define FI_ABOVE2(v, t) _mm_castpd_si128(_mm_cmplt_pd(t, _mm_loadu_pd(v)))
    #define FI_ABOVE2X2(v, t) _mm_packs_epi32(FI_ABOVE2(v, t), FI_ABOVE2(v + 2, t))
    #define FI_BITS(above, v, t) (unsigned)_mm_movemask_epi8(_mm_packs_epi16( \\
        _mm_packs_epi32(above(v, t), above(v + 4, t)), \\
        _mm_packs_epi32(above(v + 8, t), above(v + 12, t))))
    #define fi_floats_above(v, t) FI_BITS(FI_ABOVE4, (v), _mm_set1_ps(t))
    #define fi_doubles_above(v, t) FI_BITS(FI_ABOVE2X2, (v), _mm_set1_pd(t))
    #else
    #define FI_BITS(v, t, i) ((v[i] > t) << i | (v[i + 1] > t) << (i + 1))
    #define fi_floats_above(v, t) (unsigned)( \\
        FI_BITS(v, t, 0) | FI_BITS(v, t, 2) | FI_BITS(v, t, 4) | FI_BITS(v, t, 6) | \\
        FI_BITS(v, t, 8) | FI_BITS(v, t, 10) | FI_BITS(v, t, 12) | FI_BITS(v, t, 14))
    #define fi_doubles_above fi_floats_above
    #endif
    """
    uint32_t fi_floats_above(const float* values, float threshold) nogil
    uint32_t fi_doubles_above(const double* values, double threshold) nogil


cdef inline float round_down(double value) noexcept nogil:
    # The largest float32 that isn't above `value`: it divides float32 data in the same place.
    cdef float nearest = <float>value
    cdef int32_t bits
    memcpy(&bits, &nearest, 4)
    bits -= (nearest > value) * ((bits >> 31) | 1)
    memcpy(&nearest, &bits, 4)
    return nearest


cdef inline uint32_t lanes_above(const floating* values, double threshold) noexcept nogil:
    # Reads MAX_LANES values, however many are in use.
    cdef float limit
    if floating is float:
        limit = round_down(threshold)
        return fi_floats_above(values, limit)
    else:
        return fi_doubles_above(values, threshold)


cdef inline double on_grid(double value, double shift) noexcept nogil:
    # Fixed point inside a double: rounded to the last place of `shift`, values add up exactly, so
    # equal sets of them give equal totals in any order.
    return (value + shift) - shift


cdef extern from *:
    """
    #if defined(_MSC_VER)
    #include <intrin.h>
    static int fi_lowest_bit(uint64_t word) { unsigned long i; _BitScanForward64(&i, word); return i; }
    #else
    #define fi_lowest_bit __builtin_ctzll
    #endif
    """
    int lowest_bit "fi_lowest_bit"(uint64_t word) nogil
