/*
 * Σ w, Σ w·x and Σ w·x² of each column, with no rounding at all, so that they add up to the same
 * for any grouping of the rows. A product is split into two doubles that hold it whole. Terms are
 * then cut at a place where their upper parts add up exactly, again and again until nothing is
 * left: the error-free extraction of Rump, Ogita and Oishi (2008).
 */
#ifndef KM_KERNEL_COLUMN_SUMS_H
#define KM_KERNEL_COLUMN_SUMS_H

#include "kernel/rows.h"

/* Takes one of the parts that add up to a column's Σ w·x^power. */
typedef void km_column_sink(void *context, size_t column, size_t power, double part);

/* A value that is NaN counts in none of its column's sums. If there is one, `gaps` must say so. */
void km_column_sums(const km_rows *rows, bool gaps, km_column_sink *sink, void *context);

/* So many terms are cut together: first this far above the largest, then ever this much lower. */
enum { KM_CUT_TERMS = 512 };
#define KM_CUT_HEADROOM 0x1p11
#define KM_CUT_STEP 0x1p-41

typedef struct {
    km_rows rows; /* up to KM_CUT_TERMS */
    bool weighs;  /* whether to give Σ w */
    size_t dim;   /* a row here may be several of that width, end to end */
    km_column_sink *sink;
    void *context;
} km_column_job;

/* What each instruction set provides. All give the same parts. */
typedef struct {
    void (*sum)(const km_column_job *job);
} km_column_kernels;

KM_ISA_DECLARE(km_column_kernels, km_column_kernels);

#endif
