# Lanes: a row's donor values for one column, one per repeat, compared and updated all at once.
# Callers pass `level` as a constant, so that the other levels compile away.
# Uses support/cpu

from cython cimport floating
from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from bits cimport round_down
from nodes cimport CATEGORICAL, MISSING_LEFT, TreeView, goes_right

cdef enum:
    MAX_LANES = 16
    QUAD = 4
    STRIP = 64  # rows that share a word, a bit each

# Compilers don't turn loops into operations on bit masks, so x86 spells those out.
cdef extern from *:
    """
    #if FI_X86
    #define FI_PS(n, v, t) _mm##n##_cmp_ps(_mm##n##_loadu_ps(v), _mm##n##_set1_ps(t), _CMP_GT_OQ)
    #define FI_PD(n, v, t) _mm##n##_cmp_pd(_mm##n##_loadu_pd(v), _mm##n##_set1_pd(t), _CMP_GT_OQ)
    static inline unsigned fi_above4f(const float* v, float t) {
        return _mm_movemask_ps(_mm_cmpgt_ps(_mm_loadu_ps(v), _mm_set1_ps(t))); }
    static inline unsigned fi_above2d(const double* v, double t) {
        return _mm_movemask_pd(_mm_cmpgt_pd(_mm_loadu_pd(v), _mm_set1_pd(t))); }
    FI_AVX2 static inline unsigned fi_above8f(const float* v, float t) {
        return _mm256_movemask_ps(FI_PS(256, v, t)); }
    FI_AVX2 static inline unsigned fi_above4d(const double* v, double t) {
        return _mm256_movemask_pd(FI_PD(256, v, t)); }
    #define FI_8F(i) _mm256_castps_si256(FI_PS(256, v + i, t))
    FI_AVX2 static inline uint64_t fi_above32f(const float* v, float t) {
        __m256i low = _mm256_packs_epi32(FI_8F(0), FI_8F(8));
        __m256i bytes = _mm256_packs_epi16(low, _mm256_packs_epi32(FI_8F(16), FI_8F(24)));
        return (unsigned)_mm256_movemask_epi8(
            _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7))); }
    FI_AVX2 static inline void fi_add4(double* sums, __m256i lanes, double x) {
        __m256d terms = _mm256_and_pd(_mm256_castsi256_pd(lanes), _mm256_set1_pd(x));
        _mm256_storeu_pd(sums, _mm256_loadu_pd(sums) + terms); }
    FI_AVX2 static inline void fi_add4f_in(double* s, const float* v, float low, float high,
        int takes_nan, double x) {
        __m128 y = _mm_loadu_ps(v);
        __m128i in = (__m128i)_mm_cmp_ps(y, _mm_set1_ps(low), _CMP_NLE_UQ)
            & (__m128i)_mm_cmp_ps(y, _mm_set1_ps(high), _CMP_LE_OQ);
        in |= (__m128i)_mm_cmp_ps(y, y, _CMP_UNORD_Q) & _mm_set1_epi16(takes_nan);
        fi_add4(s, _mm256_cvtepi32_epi64(in), x); }
    FI_AVX2 static inline void fi_add4d_in(double* s, const double* v, double low, double high,
        int takes_nan, double x) {
        __m256d y = _mm256_loadu_pd(v);
        __m256i in = (__m256i)_mm256_cmp_pd(y, _mm256_set1_pd(low), _CMP_NLE_UQ)
            & (__m256i)_mm256_cmp_pd(y, _mm256_set1_pd(high), _CMP_LE_OQ);
        in |= (__m256i)_mm256_cmp_pd(y, y, _CMP_UNORD_Q) & _mm256_set1_epi16(takes_nan);
        fi_add4(s, in, x); }
    FI_AVX512 static inline unsigned fi_above16f(const float* v, float t) {
        return _mm512_cmp_ps_mask(_mm512_set1_ps(t), _mm512_loadu_ps(v), _CMP_LT_OQ); }
    FI_AVX512 static inline unsigned fi_above16d(const double* v, double t) {
        return _mm512_kunpackb(
            _mm512_cmp_pd_mask(_mm512_set1_pd(t), _mm512_loadu_pd(v + 8), _CMP_LT_OQ),
            _mm512_cmp_pd_mask(_mm512_set1_pd(t), _mm512_loadu_pd(v), _CMP_LT_OQ)); }
    FI_AVX512 static inline uint64_t fi_above64f(const float* v, float t) {
        return _mm512_kunpackd(
            _mm512_kunpackw(fi_above16f(v + 48, t), fi_above16f(v + 32, t)),
            _mm512_kunpackw(fi_above16f(v + 16, t), fi_above16f(v, t))); }
    FI_AVX512 static inline float fi_round_down(double t) {
        return _mm_cvtss_f32(_mm_cvt_roundsd_ss(
            _mm_setzero_ps(), _mm_set1_pd(t), _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC)); }
    FI_AVX512 static inline void fi_add8(double* sums, unsigned lanes, double x) {
        __m512d old = _mm512_loadu_pd(sums);
        _mm512_storeu_pd(sums, _mm512_mask_add_pd(old, lanes, old, _mm512_set1_pd(x))); }
    FI_AVX2 static inline uint64_t fi_blend32(void* out, const void* a, const void* b, int bits) {
        __m256i no = _mm256_loadu_si256(a), yes = _mm256_loadu_si256(b);
        __m256i bit = _mm256_set1_epi64x(0x8040201008040201), spread = _mm256_shuffle_epi8(
            _mm256_set1_epi32(bits),
            _mm256_set_epi64x(0x0303030303030303, 0x0202020202020202, 0x0101010101010101, 0));
        _mm256_storeu_si256(out, _mm256_blendv_epi8(no, yes, _mm256_cmpeq_epi8(spread & bit, bit)));
        return ~(unsigned)_mm256_movemask_epi8(_mm256_cmpeq_epi8(no, yes)); }
    FI_AVX512 static inline uint64_t fi_blend64(
        void* out, const void* a, const void* b, uint64_t bits) {
        __m512i no = _mm512_loadu_si512(a), yes = _mm512_loadu_si512(b);
        _mm512_storeu_si512(out, _mm512_mask_blend_epi8(bits, no, yes));
        return _mm512_cmpneq_epi8_mask(no, yes); }
    #else
    #define fi_above2d(v, t) (unsigned)(((v)[0] > (t)) | ((v)[1] > (t)) << 1)
    #define fi_above4f(v, t) (fi_above2d(v, t) | fi_above2d((v) + 2, t) << 2)
    /* The rest are never reached. */
    #define fi_above8f(v, t) 0
    #define fi_above4d(v, t) 0
    #define fi_above32f(v, t) 0
    #define fi_add4f_in(sums, v, low, high, takes_nan, x)
    #define fi_add4d_in(sums, v, low, high, takes_nan, x)
    #define fi_above16f(v, t) 0
    #define fi_above16d(v, t) 0
    #define fi_above64f(v, t) 0
    #define fi_round_down(t) 0
    #define fi_add8(sums, lanes, x)
    #define fi_blend32(out, a, b, bits) 0
    #define fi_blend64(out, a, b, bits) 0
    #endif
    """
    uint32_t fi_above4f(const float* values, float limit) nogil
    uint32_t fi_above8f(const float* values, float limit) nogil
    uint32_t fi_above16f(const float* values, float limit) nogil
    uint64_t fi_above32f(const float* values, float limit) nogil
    uint64_t fi_above64f(const float* values, float limit) nogil
    void fi_add4f_in(double*, const float*, float, float, int, double) nogil
    void fi_add4d_in(double*, const double*, double, double, int, double) nogil
    uint32_t fi_above2d(const double* values, double limit) nogil
    uint32_t fi_above4d(const double* values, double limit) nogil
    uint32_t fi_above16d(const double* values, double limit) nogil
    float fi_round_down(double value) nogil
    void fi_add8(double* sums, uint32_t lanes, double value) nogil
    uint64_t fi_blend32(void* out, const void* no, const void* yes, int bits) nogil
    uint64_t fi_blend64(void* out, const void* no, const void* yes, uint64_t bits) nogil

cdef double QUAD_WEIGHTS[1 << QUAD][QUAD]
QUAD_WEIGHTS = [[mask >> lane & 1 for lane in range(QUAD)] for mask in range(1 << QUAD)]
cdef uint8_t BYTE_MASKS[256][8]
BYTE_MASKS = [[255 * (bits >> byte & 1) for byte in range(8)] for bits in range(256)]


cdef inline Py_ssize_t padded_lanes(Py_ssize_t n_lanes, int level) noexcept nogil:
    cdef Py_ssize_t unit = 2 * QUAD if level == AVX512 else QUAD
    return (n_lanes + unit - 1) // unit * unit


cdef inline uint32_t lanes_above(const floating* values, double limit, int level) noexcept nogil:
    """Compare MAX_LANES values, however many are in use, with a limit that their type holds."""
    cdef uint32_t above = 0
    cdef int i
    if floating is float:
        if level == AVX512:
            return fi_above16f(values, <float>limit)
        if level == AVX2:
            return fi_above8f(values, <float>limit) | fi_above8f(values + 8, <float>limit) << 8
        for i in range(0, MAX_LANES, 4):
            above |= fi_above4f(values + i, <float>limit) << i
    elif level == AVX512:
        return fi_above16d(values, limit)
    elif level == AVX2:
        for i in range(0, MAX_LANES, 4):
            above |= fi_above4d(values + i, limit) << i
    else:
        for i in range(0, MAX_LANES, 2):
            above |= fi_above2d(values + i, limit) << i
    return above


cdef inline uint64_t strip_above(const floating* values, double limit, int level) noexcept nogil:
    cdef uint64_t above = 0
    cdef int i
    if floating is float:
        if level == AVX512:
            return fi_above64f(values, <float>limit)
        if level == AVX2:
            return fi_above32f(values, <float>limit) | fi_above32f(values + 32, <float>limit) << 32
    for i in range(STRIP // MAX_LANES):
        above |= <uint64_t>lanes_above(values + i * MAX_LANES, limit, level) << i * MAX_LANES
    return above


cdef inline uint32_t lanes_above_threshold(
    const floating* values, double threshold, int level
) noexcept nogil:
    if floating is float:
        threshold = fi_round_down(threshold) if level == AVX512 else round_down(threshold)
    return lanes_above(values, threshold, level)


cdef inline void add_to_lanes(
    double* sums, Py_ssize_t padded, uint32_t lanes, double value, int level
) noexcept nogil:
    cdef double total[QUAD]
    cdef int first, lane
    if level == AVX512:
        fi_add8(sums, lanes, value)
        if padded > 8:
            fi_add8(sums + 8, lanes >> 8, value)
        return
    for first in range(0, MAX_LANES, 4):
        for lane in range(QUAD):
            total[lane] = sums[first + lane] + QUAD_WEIGHTS[lanes >> first & 15][lane] * value
        for lane in range(QUAD):
            sums[first + lane] = total[lane]
        if first + QUAD == padded:
            return


cdef inline void add_to_lanes_between(
    double* sums, Py_ssize_t padded, const floating* values, const floating* ends,
    uint16_t takes_missing, double value,
) noexcept nogil:
    """For AVX2, which is slow to make bits of a comparison and a vector of those again.

    The lanes are those in (ends[0], ends[1]], where NaN is no lower end at all.
    """
    cdef floating low = ends[0], high = ends[1]
    cdef int lane
    for lane in range(0, MAX_LANES, 4):
        if floating is float:
            fi_add4f_in(sums + lane, values + lane, low, high, takes_missing, value)
        else:
            fi_add4d_in(sums + lane, values + lane, low, high, takes_missing, value)
        if lane + QUAD == padded:
            return


cdef inline uint64_t blend_bytes(
    uint8_t* out, const uint8_t* no, const uint8_t* yes, uint64_t bits, int level
) noexcept nogil:
    """Choose each of STRIP bytes by its bit. Returns the bits where the two differ."""
    cdef uint64_t differ = 0, first, change, mask, low = 0x7F7F7F7F7F7F7F7FULL
    cdef int i
    if level == AVX512:
        return fi_blend64(out, no, yes, bits)
    if level == AVX2:
        differ = fi_blend32(out + 32, no + 32, yes + 32, <int>(bits >> 32))
        return differ << 32 | fi_blend32(out, no, yes, <int>bits)
    for i in range(0, STRIP, 8):
        memcpy(&first, no + i, 8)
        memcpy(&change, yes + i, 8)
        memcpy(&mask, BYTE_MASKS[bits >> i & 255], 8)
        change ^= first
        first ^= change & mask
        memcpy(out + i, &first, 8)
        # Set the top bit of each nonzero byte, then gather those by a multiplication.
        differ |= ((change | ((change & low) + low)) & ~low) * 0x0002040810204081ULL >> 56 << i
    return differ


cdef inline uint64_t going_right(
    const TreeView* tree, Py_ssize_t node, double threshold, uint8_t flags, const double* values,
    uint64_t missing, Py_ssize_t count, int level,
) noexcept nogil:
    """A bit for each of `count` values, out of a strip. Later bits mean nothing."""
    cdef uint64_t right = 0
    cdef Py_ssize_t i
    if flags & CATEGORICAL:
        for i in range(count):
            right |= <uint64_t>goes_right(tree, node, values[i]) << i
        return right
    right = values[0] > threshold if count == 1 else strip_above(values, threshold, level)
    return right | (missing & (<uint64_t>(flags & MISSING_LEFT) - 1))
