# Which vector instructions the kernels use. Every level gives identical results.

cdef enum:
    BASELINE = 0
    AVX2 = 1
    AVX512 = 2

cdef extern from *:
    """
    #if defined(__x86_64__) && defined(__GNUC__)
    #define fi_has __builtin_cpu_supports
    #define FI_HAS_AVX2 (fi_has("avx2") && fi_has("bmi") && fi_has("bmi2") && fi_has("popcnt"))
    #define FI_HAS_AVX512 (FI_HAS_AVX2 && fi_has("avx512f") && fi_has("avx512vl") \\
        && fi_has("avx512bw") && fi_has("avx512dq"))
    #else
    #define FI_HAS_AVX2 0
    #define FI_HAS_AVX512 0
    #endif
    """
    const bint FI_HAS_AVX2
    const bint FI_HAS_AVX512

cdef int best_vector_level = AVX512 if FI_HAS_AVX512 else AVX2 if FI_HAS_AVX2 else BASELINE
cdef int vector_level = best_vector_level


def limit_vector_level(int limit):
    """Use no level above `limit`, and return the one now in use. For tests and benchmarks."""
    global vector_level
    vector_level = max(<int>BASELINE, min(limit, best_vector_level))
    return vector_level
