/*
 * A method is a table of operations on km_clusters. Code elsewhere calls them, and never tests a
 * method's name. A new method is a file and a row of `methods` in method.c.
 */
#ifndef KM_METHOD_METHOD_H
#define KM_METHOD_METHOD_H

#include "base/wire.h"
#include "kernel/row_notes.h"
#include "method/clusters.h"
#include "method/totals.h"
#include "table/scan.h"

/* Where results go, a row after another. Only a method with a likelihood fills the last two. */
typedef struct {
    uint32_t *labels;      /* stored indexes */
    double *log_densities; /* may be NULL */
    double *memberships;   /* rows × clusters; may be NULL */
} km_assignment;

/* The step from clusters to rows: Lloyd's assignment, or EM's expectation. */
typedef struct {
    /*
     * What the other operations need. `previous` is NULL, or the state of the last iteration with
     * as many clusters, which it takes over. `pool` gives the number of workers.
     */
    void *(*prepare)(const km_clusters *clusters, void *previous, km_pool *pool);
    void (*release)(void *state);

    /* Workers may call these two at once. The second adds every block of a scan, once. */
    void (*assign)(void *state, size_t worker, const km_rows *rows, km_assignment result);
    void (*accumulate)(void *state, size_t worker, const km_block *block, uint32_t *labels,
                       km_totals *totals);

    /* Optional: every pass from now on sees the same rows. Takes what it spends on that. */
    void (*cache_rows)(void *state, km_allowance *allowance);

    /*
     * Optional, for a step that keeps exact sums of its own instead of adding to `totals`. `end`
     * gives the statistics their `sums`, or for a `shard` their `exact`. Or it returns false, to
     * have every block accumulated again, with no labels to show for it.
     */
    void (*begin)(void *state);
    bool (*end)(void *state, km_statistics *statistics, bool shard);
} km_assignment_step;

/* An array of a method's own parameters, as reports name it. */
typedef struct {
    const char *name;
    const double *values;
    size_t length; /* per cluster; 0 for one number that is not in an array */
} km_parameter;

enum { KM_MOST_PARAMETERS = 4 };

/* How a method keeps its `parameters`. */
typedef struct {
    km_space (*space)(
        const km_clusters *clusters); /* each cluster's own distance, if it has no matrix */
    /* Optional. */
    size_t (*describe)(const km_clusters *clusters, km_parameter list[KM_MOST_PARAMETERS]);
    void (*wire)(km_wire *wire, km_clusters *clusters);
} km_parameter_layout;

/* The covariance matrices that a mixture has: see covariance.h. */
typedef enum { KM_NO_MATRIX, KM_MATRIX_SHARED, KM_MATRIX_EACH } km_matrices;

/* The most features for which km tries matrices unasked. */
enum { KM_WIDEST_MATRIX = 256 };

typedef struct km_method {
    const char *name;
    const char *covariance; /* tells apart the mixtures, which share a name; else NULL */
    km_matrices matrices;
    const struct km_method *const *variants; /* to try, each in its own fits; ends with NULL */
    const km_metric *metrics;                /* the default first; ends with a NULL name */
    const struct km_method *start; /* a method to run first, for the first parameters; or NULL */
    const km_assignment_step *assignment;
    const km_parameter_layout *layout;
    size_t (*own_sums)(const km_clusters *clusters); /* optional: see km_statistics */

    /*
     * What follows a pass. The last pass only measures. Two return their gain in the objective.
     * Without the first, the next two set the clusters' objective.
     */
    double (*objective)(const km_clusters *clusters, const km_statistics *statistics);
    void (*measure)(km_clusters *clusters, const km_statistics *statistics, km_pool *pool);
    double (*update)(km_clusters *clusters, const km_statistics *statistics, km_pool *pool);
    double (*reshape)(km_clusters *clusters); /* `parameters` from the weights and variances */
    bool (*converged)(const km_clusters *clusters, double gain, double previous_objective,
                      double tolerance);

    /* Optional: gives an empty cluster rows from another. Else it restarts from a far row. */
    void (*split)(km_clusters *clusters, size_t empty);

    /*
     * Optional: a row goes to the cluster with the least half distance plus this. Ranking and SQL
     * rest on it. Without it, a row goes to the nearest.
     */
    double (*penalty)(const km_clusters *clusters, size_t cluster);

    /* For a method whose objective is a log-likelihood, and so rises; else NULL. */
    double (*count_parameters)(size_t count, size_t dim);
} km_method;

/* No parameters, or a precision per cluster and feature. */
extern const km_parameter_layout km_precision_layout;

/* Both fail, listing the names, if there is none such. NULL means the default. */
const km_method *km_method_named(const char *name);
const km_metric *km_metric_named(const km_method *method, const char *name);

/* The method of the same name with that covariance; itself for NULL. Fails if there is none. */
const km_method *km_method_with(const km_method *method, const char *covariance);

/* The methods that fits of that many features use: itself, or its variants. NULL past the last. */
const km_method *km_method_variant(const km_method *method, size_t index, size_t dim);

static inline bool km_method_has_likelihood(const km_method *method)
{
    return method->count_parameters != NULL;
}

static inline km_space km_clusters_space(const km_clusters *clusters)
{
    return clusters->method->layout->space(clusters);
}

static inline size_t km_own_sums(const km_clusters *clusters)
{
    return clusters->method->own_sums ? clusters->method->own_sums(clusters) : 0;
}

/* Clusters made ready to take rows. A zeroed one has none yet. */
typedef struct {
    const km_assignment_step *step;
    void *state;
} km_assigner;

km_assigner km_assigner_make(const km_clusters *clusters, km_pool *pool);
void km_assigner_release(km_assigner *assigner);

static inline void km_assign(const km_assigner *assigner, size_t worker, const km_rows *rows,
                             km_assignment result)
{
    assigner->step->assign(assigner->state, worker, rows, result);
}

/* For `reshape`: `variance`, but no less than `lowest`, nor than the feature's rounding. */
double km_floor_variance(const km_geometry *geometry, size_t feature, double variance,
                         double lowest);

#endif
