/* Types that files store and that kernels see as float32, which holds each of their values. */
#ifndef KM_KERNEL_NARROW_H
#define KM_KERNEL_NARROW_H

#include <stddef.h>
#include <stdint.h>

#include "kernel/isa.h"

typedef enum { KM_NOT_NARROW, KM_F16, KM_BF16, KM_I8 } km_narrow;

static inline size_t km_narrow_size(km_narrow narrow)
{
    return narrow == KM_I8 ? 1 : 2;
}

/* `in` need not be aligned. */
void km_widen(km_narrow narrow, const void *in, size_t count, float *out);

/* The reverse, for values that the type holds. */
void km_unwiden(km_narrow narrow, const float *in, size_t count, void *out);

/* The bits of the KM_F16 or KM_BF16 nearest to a value, with ties to even. */
uint16_t km_narrow_round(km_narrow narrow, double value);

/* What each instruction set provides. */
typedef struct {
    void (*widen)(km_narrow narrow, const void *in, size_t count, float *out);
    void (*unwiden)(km_narrow narrow, const float *in, size_t count, void *out);
} km_narrow_kernels;

KM_ISA_DECLARE(km_narrow_kernels, km_narrow_kernels);

#endif
