/* Narrow values to float32 and back, a vector at a time. */
#include "kernel/narrow.h"

#include "kernel/simd/vector.h"

enum { LANES = VECTOR_BYTES / sizeof(float) };

typedef uint32_t words __attribute__((vector_size(VECTOR_BYTES)));
typedef uint16_t halves __attribute__((vector_size(VECTOR_BYTES / 2)));
typedef int8_t quarters __attribute__((vector_size(VECTOR_BYTES / 4)));

INLINE f32v from_f16(halves in)
{
#if defined(__AVX512F__)
    return (f32v)_mm512_cvtph_ps((__m256i)in);
#elif defined(__F16C__)
    return (f32v)_mm256_cvtph_ps((__m128i)in);
#else
    words half = __builtin_convertvector(in, words);
    words special = (words)((half & 0x7c00) == 0x7c00) & 0x7f800000;
    return (f32v)((half & 0x8000) << 16 | (half & 0x7fff) << 13 | special) * 0x1p112F;
#endif
}

INLINE void widen_as(km_narrow narrow, const char *in, size_t count, float *out)
{
    size_t i = 0, size = km_narrow_size(narrow);
    for (; i + LANES <= count; i += LANES) {
        halves half;
        quarters quarter;
        memcpy(narrow == KM_I8 ? (void *)&quarter : &half, in + i * size, LANES * size);
        f32v wide = narrow == KM_F16 ? from_f16(half)
                    : narrow == KM_BF16
                        ? (f32v)(__builtin_convertvector(half, words) << 16)
                        : __builtin_convertvector(__builtin_convertvector(quarter, i32v), f32v);
        memcpy(out + i, &wide, sizeof wide);
    }
    km_narrow_kernels_scalar.widen(narrow, in + i * size, count - i, out + i);
}

static void widen(km_narrow narrow, const void *in, size_t count, float *out)
{
    if (narrow == KM_F16)
        widen_as(KM_F16, in, count, out);
    else if (narrow == KM_BF16)
        widen_as(KM_BF16, in, count, out);
    else
        widen_as(KM_I8, in, count, out);
}

/* Nothing is rounded, so the bits only move. A NaN is quiet, and so stays one. */
static void unwiden(km_narrow narrow, const float *in, size_t count, void *out)
{
    size_t i = 0, size = km_narrow_size(narrow);
    for (; i + LANES <= count; i += LANES) {
        f32v wide = f32_load(in + i);
        if (narrow == KM_I8) {
            quarters quarter =
                __builtin_convertvector(__builtin_convertvector(wide, i32v), quarters);
            memcpy((char *)out + i, &quarter, sizeof quarter);
            continue;
        }
        words bits = (words)wide >> 16;
        if (narrow == KM_F16)
            bits = (bits & 0x8000) | ((words)(wide * 0x1p-112F) >> 13 & 0x7fff);
        halves half = __builtin_convertvector(bits, halves);
        memcpy((char *)out + i * size, &half, sizeof half);
    }
    km_narrow_kernels_scalar.unwiden(narrow, in + i, count - i, (char *)out + i * size);
}

const km_narrow_kernels KM_ISA_SYMBOL(km_narrow_kernels) = {widen, unwiden};
