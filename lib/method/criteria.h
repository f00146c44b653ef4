/* Information criteria of a mixture, and the number of rows that weights stand for. */
#ifndef KM_METHOD_CRITERIA_H
#define KM_METHOD_CRITERIA_H

#include <stddef.h>
#include <stdint.h>

/*
 * What turns a weight into a number of rows. A whole weight counts as that many, but weights that
 * average below 1, such as shares, are scaled up to the rows that there are.
 */
double km_rows_per_weight(uint64_t rows, double weight);

typedef struct {
    double bic, aic; /* lower is better */
} km_criteria;

/*  `log_likelihood` is the weighted sum over `rows` of total `weight`. */
km_criteria km_criteria_of(double log_likelihood, double parameters, uint64_t rows, double weight);

#endif
