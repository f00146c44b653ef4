/* --log: amounts whose ratios matter more than their differences. */
#include "prepare/log.h"

#include "prepare/preparation.h"

enum { STRETCH = 256 };

double km_signed_exp(double value)
{
    return copysign(expm1(fabs(value)), value);
}

/* While --auto is undecided, the survey observes the logs of every column. */
static void apply(const km_transform *transform, km_block *block, km_batch *batch)
{
    size_t width = transform->width;
    double *values = km_block_own(block, batch), column[STRETCH];
    for (size_t first = 0; first < block->rows.count; first += STRETCH, values += STRETCH * width) {
        size_t count = KM_MIN(block->rows.count - first, STRETCH);
        for (size_t j = 0; j < width; j++) {
            if (!(transform->takes[j].marks & (KM_MARK_LOG | KM_MARK_OPEN)))
                continue;
            for (size_t i = 0; i < count; i++)
                column[i] = km_is_code(values[i * width + j]) ? 0 : values[i * width + j];
            km_signed_logs(column, count);
            for (size_t i = 0; i < count; i++)
                values[i * width + j] = column[i];
        }
    }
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
