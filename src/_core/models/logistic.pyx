# The logistic function, in a form that vectorises, since the C library's exp doesn't.
# Uses support/cpu, support/checks

from cython cimport floating
from libc.math cimport exp, expf
from libc.stdint cimport uint64_t
from libc.string cimport memcpy


cdef inline double plain_exp(double x) noexcept nogil:
    """Within about an ulp, for x from -700 to 710."""
    cdef double shifted = x * 1.4426950408889634 + 1.5 * 2.0 ** 52  # its low bits hold x / ln 2
    cdef double whole = shifted - 1.5 * 2.0 ** 52, half_scale, series = 0, factor = 1 / 6227020800.0
    cdef double rest = (x - whole * 0.693145751953125) - whole * 1.4286068203094173e-06  # ln 2
    cdef uint64_t bits
    cdef int k
    for k in range(13, 1, -2):  # two terms a step, which halves the wait for each other
        series = series * (rest * rest) + (factor * rest + factor * k)  # factor is 1 / k!
        factor *= k * (k - 1)
    memcpy(&bits, &shifted, 8)
    bits = (bits + 1022) << 52
    memcpy(&half_scale, &bits, 8)
    return (1 + (rest + rest * rest * series)) * half_scale * 2


cdef inline void fill_logistic(const floating* raw, floating* out, Py_ssize_t count) noexcept nogil:
    cdef floating one = 1, odds
    cdef double x
    cdef Py_ssize_t i
    for i in range(count):
        x = -raw[i]
        odds = <floating>plain_exp(710 if x > 710 else -700 if x < -700 else x)
        out[i] = one / (one + odds)


cdef avx2_void fill_logistic_avx2(
    const floating* raw, floating* out, Py_ssize_t count
) noexcept nogil:
    fill_logistic(raw, out, count)


cdef avx512_void fill_logistic_avx512(
    const floating* raw, floating* out, Py_ssize_t count
) noexcept nogil:
    fill_logistic(raw, out, count)


def logistic(const floating[::1] raw not None, floating[::1] out not None):
    """Fill `out` with 1 / (1 + exp(-raw)), each step rounded to the arrays' precision."""
    cdef Py_ssize_t count = raw.shape[0]
    check_shape("out", (out.shape[0],), (count,))
    if count == 0:
        return
    with nogil:
        if vector_level == AVX512:
            fill_logistic_avx512(&raw[0], &out[0], count)
        elif vector_level == AVX2:
            fill_logistic_avx2(&raw[0], &out[0], count)
        else:
            fill_logistic(&raw[0], &out[0], count)


def exponential(const floating[::1] raw not None, floating[::1] out not None):
    """Fill `out` with the C library's exp of `raw`, which is the one that boosters call."""
    cdef Py_ssize_t i
    check_shape("out", (out.shape[0],), (raw.shape[0],))
    with nogil:
        for i in range(raw.shape[0]):
            out[i] = expf(<float>raw[i]) if floating is float else exp(raw[i])
