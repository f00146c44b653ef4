/* The means and variances of a table's columns, and the sums that give them for any sharding. */
#ifndef KM_PREPARE_MOMENTS_H
#define KM_PREPARE_MOMENTS_H

#include "base/wire.h"
#include "kernel/rows.h"

typedef struct {
    double weight;             /* of all rows */
    double *means, *variances; /* weighted. A gap counts as a value at the mean */
} km_moments;

/* All zero. */
km_moments km_moments_make(size_t dim);
void km_moments_release(km_moments *moments);

/* Counts a column's gaps as `value` instead. `present` is the weight of the rows with none. */
void km_moments_fill(km_moments *moments, size_t column, double present, double value);

/* A standard deviation of 16 to 32 units in the last place, as a long calculation can leave. */
static inline double km_rounding_variance(double mean)
{
    return mean * mean * 0x1p-96;
}

/* Whether values spread by more than float64's rounding at their mean. If not, they are constant.
 */
bool km_varies(double mean, double variance);

static inline bool km_moments_vary(const km_moments *moments, size_t feature)
{
    return km_varies(moments->means[feature], moments->variances[feature]);
}

/*
 * Takes the variance from each column that spreads by a few units in float32's last place, if its
 * sampled values show that they were float32. The spread alone could be that of true measurements.
 */
void km_moments_drop_float32_noise(km_moments *moments, const km_rows *sample);

/*
 * Rounds to about a billionth of `scale`. Sharding and row order stir the last bits of a sum;
 * without those, it cannot change a choice.
 */
double km_coarse(double value, double scale);

/*
 * Shards share no origin, so these are plain Σ w, Σ w·x and Σ w·x² per column. They are binned
 * sums, wide enough for a variance to survive any offset. The caller frees `sums`.
 */
typedef struct {
    size_t dim;
    int64_t *sums;
} km_moment_sums;

km_moment_sums km_moment_sums_make(size_t dim);
void km_moment_sums_merge(km_moment_sums *into, const km_moment_sums *from);
void km_moment_sums_wire(km_wire *wire, km_moment_sums *sums);

/* `gaps` says that some value may be NaN. */
void km_moment_sums_add_rows(km_moment_sums *sums, const km_rows *rows, bool gaps);

/* Adds values of one column: their weight, and Σ w·t and Σ w·t² with t = x - origin. */
void km_moment_sums_add(km_moment_sums *sums, size_t column, double weight, double origin,
                        double offsets, double squares);

/* Adds the weight of whole rows. It exceeds a column's own where that column has gaps. */
void km_moment_sums_add_weight(km_moment_sums *sums, double weight);

double km_moment_sums_weight(const km_moment_sums *sums, size_t column);
km_moments km_moments_of(const km_moment_sums *sums);

#endif
