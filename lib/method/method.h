/* The one table of methods and metrics. Code elsewhere reads an entry; it never tests a name. */
#ifndef KM_METHOD_METHOD_H
#define KM_METHOD_METHOD_H

#include "kernel/distance.h"
#include "model/state.h"

typedef struct {
    const char *method, *metric;
    const char *objective_name; /* for reports */
    bool needs_direction;       /* rows and centers have length 1 */
    bool standardizes;          /* the model's precisions come from the table's variances */
    bool mixture;               /* fits end in KM_EXPECT, and a higher objective is better */
    double distance_factor;     /* the metric's distance over km_distance */
    double resolution;          /* a km_distance up to this is rounding, not a difference */

    /*
     * Sets what a cluster has beyond its center, from the weights and variances just measured.
     * Returns what that takes off the sum of distances. May be NULL.
     */
    double (*reshape)(const km_model *model, km_fit *fit);
} km_method;

/* Fails, by name, if either is unknown or the two do not combine. NULL means the default. */
const km_method *km_method_find(const char *method, const char *metric);
const km_method *km_method_of(const km_model *model);

/* The fit's centers under its metric. For KM_EXPECT, as km_mixture_new takes them. */
km_space km_fit_space(const km_model *model, const km_fit *fit);

/* One geometry for comparing rows with each other: the fit's centers, with shared precisions. */
km_space km_fit_common_space(const km_model *model, const km_fit *fit);

/* Whether values spread by more than float64's rounding at their mean. If not, they are constant.
 */
bool km_varies(double mean, double variance);
bool km_feature_varies(const km_model *model, size_t feature);

/*
 * Rounds to about a billionth of `scale`. Sharding and row order stir the last bits of a sum;
 * without those, it cannot change a choice.
 */
double km_coarse(double value, double scale);

/* Each feature's pooled within-cluster variance. The caller frees the result. */
double *km_fit_pooled_variances(const km_model *model, const km_fit *fit);

/* Puts a center where the metric allows it to be. Returns false if there is no such place. */
bool km_method_project(const km_method *method, double *center, size_t dim);

/* The objective of the fit's centers over the rows that gave `part`. */
double km_fit_objective(const km_model *model, const km_fit *fit, const km_part *part);

#endif
