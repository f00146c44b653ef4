/*
 * One cluster's sums (see sums.h), kept so that neither the order of rows nor their grouping
 * changes a bit, and so that a row can be taken out again. Each term is worked out in float64,
 * about an origin near the cluster, and then added as integers: Demmel and Nguyen's (2015) binned
 * summation.
 *
 * Binary places fall into fixed bins of KM_BIN_BITS. A term is rounded to the unit of the highest
 * bin that it reaches, and what is left to the unit of the next. A sum keeps a total for the
 * highest bin that any of its terms reaches, its level, and one for the bin below. Nothing carries
 * from bin to bin, so a bin's total is the same whenever lower ones were dropped. Every term is
 * thus kept to at least 50 bits of the largest, and mostly to 75.
 */
#ifndef KM_KERNEL_EXACT_SUMS_H
#define KM_KERNEL_EXACT_SUMS_H

#include "base/wire.h"
#include "kernel/sums.h"

/* The unit of bin b is 2^(KM_BIN_BITS × b - 1023). */
enum { KM_BIN_BITS = 50, KM_CARRY_BITS = 40 };

/* Arrays are laid out as in sums.h, and those of half the length as its first half. */
typedef struct {
    size_t dim;
    uint8_t *levels;
    int64_t *totals[2]; /* in the level's bin, and in the one below */
    int64_t *carries;   /* NULL, or more of both totals in turn, in units of 2^KM_CARRY_BITS */
    size_t pending;     /* terms in a total since it last carried */

    /* Half. NULL, or how many terms w·t are not 0, plus 2^32 times how many reach the level. */
    int64_t *counts;

    double *shift; /* half: from the origin to the center */
} km_exact_sums;

/* Sums of no rows. Rows can leave only those that are `counted`, which may not hold 2^31. */
km_exact_sums *km_exact_sums_new(size_t dim, bool counted);
void km_exact_sums_free(km_exact_sums *sums);
void km_exact_sums_clear(km_exact_sums *sums);

/* Has the start of each array, and of the origin, come from memory. It reads nothing. */
void km_exact_sums_fetch(const km_exact_sums *sums, size_t dim, const double *origin);

enum { KM_LONGEST_RUN = 128 };

/* Some rows of one cluster. */
typedef struct {
    const km_rows *rows;
    const uint32_t *which;
    size_t count;
    const double *origin; /* km_sums_half(dim) values, padded with zeros */
    bool leaving;         /* they were added before, about the same origin, and are taken out */
} km_run;

void km_exact_sums_add(km_exact_sums *sums, const km_run *run);
void km_exact_sums_merge(km_exact_sums *into, const km_exact_sums *from);

/*
 * After rows have left: returns whether the sums are those that the remaining rows would give. They
 * are not if a sum's largest terms have all gone, since the smaller ones lost digits to them.
 */
bool km_exact_sums_settle(km_exact_sums *sums);

/* Gives one cluster's float64 sums, about its center. */
void km_exact_sums_round(const km_exact_sums *sums, double *rounded);

/* Equal sums make equal bytes. Returns `sums` when writing; else new ones, or NULL. */
km_exact_sums *km_exact_sums_wire(km_wire *wire, km_exact_sums *sums, size_t dim);

/* What each instruction set provides. Both deal with the features, and not the weight or count. */
typedef struct {
    void (*add)(km_exact_sums *sums, const km_run *run);
    void (*round)(const km_exact_sums *sums, double weight, double *rounded); /* with no carries */
} km_exact_sum_kernels;

KM_ISA_DECLARE(km_exact_sum_kernels, km_exact_sum_kernels);

/* For them: lifts the level of sum `index` as far as a term of this magnitude needs. */
void km_exact_sums_reach(km_exact_sums *sums, size_t index, double magnitude);

/*
 * For a term y in units of its bin: y + KM_HIGH_BIAS rounds it to an integer, and the rest plus
 * KM_LOW_BIAS rounds to 2^-KM_BIN_BITS. Both leave the integer in the last bits of a double.
 */
#define KM_HIGH_BIAS 0x1.8p52
#define KM_LOW_BIAS 6.0

#endif
