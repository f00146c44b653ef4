/* --log: amounts whose ratios matter more than their differences. */
#include "prepare/log.h"

#include "prepare/preparation.h"

typedef double km_real;
typedef uint64_t km_real_bits;
#include "kernel/elementary.h"

double km_signed_log(double value)
{
    /* The quotient makes up for the rounding of 1 + |x|. */
    double sum = 1 + fabs(value);
    return sum > 1 ? km_log_normal(sum) * (value / (sum - 1)) : value;
}

double km_signed_exp(double value)
{
    return copysign(expm1(fabs(value)), value);
}

/* While --auto is undecided, the survey observes the logs of every column. */
static void apply(const km_transform *transform, km_block *block, km_batch *batch)
{
    size_t width = transform->width;
    double *values = km_block_own(block, batch), *end = values + block->rows.count * width;
    for (size_t j = 0; j < width; j++)
        if (transform->takes[j].marks & (KM_MARK_LOG | KM_MARK_OPEN))
            for (double *at = values + j; at < end; at += width)
                *at = km_is_code(*at) ? 0 : km_signed_log(*at);
}

static void restore(const km_transform *transform, const km_feature *features, size_t dim,
                    double *center)
{
    (void)transform;
    for (size_t j = 0; j < dim; j++)
        if (features[j].marks & KM_MARK_LOG)
            center[j] = km_signed_exp(center[j]);
}

static void convert(const km_transform *transform, const km_feature *features, size_t dim,
                    double *center)
{
    (void)transform;
    for (size_t j = 0; j < dim; j++)
        if (features[j].marks & KM_MARK_LOG)
            center[j] = km_signed_log(center[j]);
}

static bool implied(const km_schema *schema)
{
    return km_schema_has_mark(schema, KM_MARK_OPEN);
}

const km_preparation km_logarithm = {"log",
                                     "LIST",
                                     "columns to take the logarithm of",
                                     KM_MARK_LOG,
                                     .implied = implied,
                                     .observed = true,
                                     .apply = apply,
                                     .restore = restore,
                                     .convert = convert};
