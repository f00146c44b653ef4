#include "method/criteria.h"

#include "kernel/mixture.h"

double km_rows_per_weight(uint64_t rows, double weight)
{
    return weight < (double)rows ? (double)rows / weight : 1;
}

km_criteria km_criteria_of(double log_likelihood, size_t components, size_t dim, uint64_t rows,
                           double weight)
{
    double scale = km_rows_per_weight(rows, weight);
    double deviance = -2 * scale * log_likelihood;
    /* Means, variances, and priors that add up to 1. */
    double parameters = (double)components * (2 * (double)dim + 1) - 1;
    return (km_criteria){deviance + parameters * km_log(scale * weight), deviance + 2 * parameters};
}
