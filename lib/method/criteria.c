#include "method/criteria.h"

#include "kernel/mixture.h"

double km_rows_per_weight(uint64_t rows, double weight)
{
    return weight < (double)rows ? (double)rows / weight : 1;
}

km_criteria km_criteria_of(double log_likelihood, double parameters, uint64_t rows, double weight)
{
    double scale = km_rows_per_weight(rows, weight);
    double deviance = -2 * scale * log_likelihood;
    return (km_criteria){deviance + parameters * km_log(scale * weight), deviance + 2 * parameters};
}
