/*
 * Sums that do not depend on the order of adding. The bits of a double fall into fixed bins of 32
 * binary places. A sum keeps one integer per bin, for the `bins` bins from the highest bit it has
 * met downwards, and never carries between them; so a bin's total is the same whenever the bins
 * below it were dropped. Good for 2^31 additions.
 *
 * A sum is `bins` + 1 integers: the number of its highest bin, then the totals from there down.
 * All zeros is an empty sum.
 */
#ifndef KM_BASE_BINNED_H
#define KM_BASE_BINNED_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    KM_BINS = 3,      /* 65 bits or more: any one double is kept whole */
    KM_WIDE_BINS = 8, /* 225 bits or more: products of three doubles can cancel */
};

void km_binned_add(int64_t *sum, size_t bins, double value);
void km_binned_merge(int64_t *into, const int64_t *from, size_t bins);
double km_binned_value(const int64_t *sum, size_t bins);

/* Adds a × b × c without rounding the product. */
void km_binned_add_product(int64_t *sum, size_t bins, double a, double b, double c);

/* Adds a × b × another sum, likewise. */
void km_binned_add_multiple(int64_t *sum, size_t bins, double a, double b, const int64_t *other);

/* Whether integers from a file make a sum with a finite value. */
bool km_binned_valid(const int64_t *sum, size_t bins);

#endif
