/*
 * Sums of rows by their labels, a pass at a time. The sums are exact, so workers take no turns.
 * Where the same rows come again their labels are remembered, and only a row that changes cluster
 * is summed: out of one, and into the other.
 */
#ifndef KM_KERNEL_LABEL_SUMS_H
#define KM_KERNEL_LABEL_SUMS_H

#include "base/threads.h"
#include "kernel/exact_sums.h"
#include "kernel/row_notes.h"

typedef struct km_label_sums km_label_sums;

/* What remembering takes. */
enum { KM_LABEL_BYTES = 2 };

/* `pool` shares the work between passes, and gives the number of workers. */
km_label_sums *km_label_sums_new(size_t count, size_t dim, km_pool *pool);
void km_label_sums_free(km_label_sums *sums);

/* Between passes, at most once: promises that every pass from now on has the same rows. */
void km_label_sums_remember(km_label_sums *sums, km_allowance *allowance);

/*
 * Starts a pass. `variances` are the clusters' own, per feature, as last measured, or else 0: they
 * say how near to its center a cluster must be summed. Both arrays must last until the pass ends.
 */
void km_label_sums_begin(km_label_sums *sums, const double *centers, const double *variances);

/* Workers may call this at once. `first_row` counts the rows before these. */
void km_label_sums_add(km_label_sums *sums, size_t worker, const km_rows *rows, uint64_t first_row,
                       const uint32_t *labels);

/*
 * Ends the pass, and fills in `rounded` with the sums about the centers, as in sums.h. Or, seldom
 * and only for remembered rows, returns false: then every row must be added again, with NULL for
 * its label, and this called once more.
 */
bool km_label_sums_end(km_label_sums *sums, double *rounded);

/* Ends a pass over rows that are not remembered. Returns each cluster's sums, or NULL if none. */
km_exact_sums **km_label_sums_take(km_label_sums *sums);

/* What each instruction set provides. */
typedef struct {
    /* Lists the rows whose labels differ, and returns how many. Writes up to 16 entries more. */
    size_t (*list_moved)(const uint32_t *labels, const uint16_t *previous, size_t count,
                         uint32_t *moved);
} km_label_kernels;

KM_ISA_DECLARE(km_label_kernels, km_label_kernels);

#endif
