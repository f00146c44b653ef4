/*
 * Run-time choice of instruction set. A file in simd/ is compiled once per set and exports a table
 * of functions named KM_ISA_SYMBOL(table). Its front end declares the tables with KM_ISA_DECLARE,
 * defines table_scalar in plain C, and calls through KM_ISA_PICK.
 */
#ifndef KM_KERNEL_ISA_H
#define KM_KERNEL_ISA_H

#include <stdbool.h>

/* KM_AVXVNNI and KM_NEONDOT add dot products of bytes to the set before, and share its tables. */
typedef enum {
    KM_SCALAR,
    KM_SSE2,
    KM_AVX2,
    KM_AVXVNNI,
    KM_AVX512,
    KM_NEON,
    KM_NEONDOT,
    KM_ISA_COUNT
} km_isa;

const char *km_isa_name(km_isa isa);
bool km_isa_supported(km_isa isa);

/* The set that $KM_ISA names, else the best that this CPU has. */
km_isa km_isa_current(void);

static inline bool km_isa_has_dot(void)
{
    km_isa isa = km_isa_current();
    return isa == KM_AVXVNNI || isa == KM_AVX512 || isa == KM_NEONDOT;
}

/* For check programs, which run every variant in one process. */
void km_isa_force(km_isa isa);

#define KM_ISA_PASTE(table, isa) table##_##isa
#define KM_ISA_EXPAND(table, isa) KM_ISA_PASTE(table, isa)
#define KM_ISA_SYMBOL(table) KM_ISA_EXPAND(table, KM_ISA_NAME)

#define KM_ISA_DECLARE(type, table) \
    extern const type table##_scalar, table##_sse2, table##_avx2, table##_avx512, table##_neon

/* For a table that has no plain C variant, because KM_SCALAR never needs it. */
#if defined(__x86_64__)
#define KM_ISA_PICK_VECTOR(table)                    \
    (km_isa_current() == KM_AVX512 ? &table##_avx512 \
     : km_isa_current() >= KM_AVX2 ? &table##_avx2   \
                                   : &table##_sse2)
#elif defined(__aarch64__)
#define KM_ISA_PICK_VECTOR(table) (&table##_neon)
#else
#define KM_ISA_PICK_VECTOR(table) ((__typeof__(&table##_scalar))0)
#endif

#define KM_ISA_PICK(table) \
    (km_isa_current() == KM_SCALAR ? &table##_scalar : KM_ISA_PICK_VECTOR(table))

#endif
