# The logarithm, in a form that vectorises, since the C library's doesn't.

from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from bits cimport Logarithm


cdef inline Logarithm split_log(double x) noexcept nogil:
    """Of |x|, within about a last place, and finite at 0."""
    cdef uint64_t bits, exponent
    cdef double whole, z, square, fourth, even, odd
    memcpy(&bits, &x, 8)
    # x is a power of two times a number from sqrt(1/2) to sqrt(2), whose log is 2 atanh(z).
    bits = (bits & 0x7FFFFFFFFFFFFFFFULL) + (0x3FF0000000000000ULL - 0x3FE6A09E667F3BCDULL)
    exponent = bits >> 52 | 0x4330000000000000ULL  # in the last places of 2**52
    bits = (bits & 0x000FFFFFFFFFFFFFULL) + 0x3FE6A09E667F3BCDULL
    memcpy(&whole, &exponent, 8)
    memcpy(&x, &bits, 8)
    z = (x - 1) / (x + 1)
    square = z * z
    fourth = square * square
    # The polynomial through (2 atanh(z) - 2z) / z**3 at seven Chebyshev points of z squared.
    even = 0.28571428625975487 + fourth * (0.18182889125261723 + fourth * 0.14616449685043406)
    odd = 0.39999999999899505 + fourth * (0.2222221113479508 + fourth * 0.15331721600556042)
    return Logarithm(
        whole - (2.0 ** 52 + 1023),
        2 * z + z * square * ((0.666666666666667 + square * odd) + fourth * even),
    )


cdef inline double binary_log(double x) noexcept nogil:
    cdef Logarithm log = split_log(x)
    return log.twos + log.rest * 1.4426950408889634


cdef inline double natural_log(double x) noexcept nogil:
    cdef Logarithm log = split_log(x)
    return log.twos * 0.6931471805599453 + log.rest
