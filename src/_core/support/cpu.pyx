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
    #define FI_X86 1
    #define FI_AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt")))
    #define FI_AVX512 \\
        __attribute__((target("avx2,bmi,bmi2,popcnt,avx512f,avx512vl,avx512bw,avx512dq")))
    #define FI_AVX2_VOID FI_AVX2 __attribute__((flatten)) void
    #define FI_AVX512_VOID FI_AVX512 __attribute__((flatten)) void
    #define FI_BASELINE_VOID __attribute__((flatten)) void
    #include <immintrin.h>
    #else
    #define FI_X86 0
    #define FI_AVX2_VOID void
    #define FI_AVX512_VOID void
    #define FI_BASELINE_VOID void
    #define FI_HAS_AVX2 0
    #define FI_HAS_AVX512 0
    #endif
    """
    const bint FI_HAS_AVX2
    const bint FI_HAS_AVX512
    # As a return type, each compiles a function, with all that it calls, for one level.
    ctypedef void baseline_void "FI_BASELINE_VOID"
    ctypedef void avx2_void "FI_AVX2_VOID"
    ctypedef void avx512_void "FI_AVX512_VOID"

cdef int best_vector_level = AVX512 if FI_HAS_AVX512 else AVX2 if FI_HAS_AVX2 else BASELINE
cdef int vector_level = best_vector_level


def limit_vector_level(int limit):
    """Use no level above `limit`, and return the one now in use. For tests and benchmarks."""
    global vector_level
    vector_level = max(<int>BASELINE, min(limit, best_vector_level))
    return vector_level
