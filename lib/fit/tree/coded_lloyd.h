/* The steps of Lloyd's algorithm on a coded sample. */
#ifndef KM_CLUSTER_CODED_LLOYD_H
#define KM_CLUSTER_CODED_LLOYD_H

#include "base/stages.h"
#include "kernel/ivf.h"
#include "method/clusters.h"
#include "model/coded_sample.h"

typedef struct {
    const km_coding *coding;
    km_coded_rows rows;
    const km_geometry *geometry; /* says where centers may lie; NULL for anywhere */
    km_pool *pool;
    km_stages stages;

    size_t count;
    double *centers;   /* count × dim, in the model's units */
    double *variances; /* the same, about each mean; km_coded_move fills them unless NULL */

    float overshoot; /* the share of its way to the mean by which a center moves beyond it */
    size_t emptied;  /* centers that got no row in the last pass through the groups */

    km_ivf *ivf;      /* while a tree is being fitted */
    uint16_t *routes; /* per row, as km_ivf_route gives them; or NULL */
    size_t probes;
    uint32_t *labels; /* per row */
    float *distances; /* per row, squared and in the frame */
} km_coded_fit;

/* Makes room for the rows' labels. */
void km_coded_fit_init(km_coded_fit *fit);

/* Frees all but the coding and the pool. */
void km_coded_fit_release(km_coded_fit *fit);

/* A row's weight times its distance. It is never 0, so that any cluster can be split. */
static inline double km_coded_error(const km_coded_fit *fit, size_t row)
{
    return fit->rows.weights[row] * KM_MAX(fit->distances[row], 0x1p-100F);
}

/*
 * Takes a center a short way toward a code. A center that started on a row would, with many
 * features, often be left alone with it.
 */
void km_coded_approach(const km_coding *coding, double *center, const km_code *code);

/* Some of the rows, and the centers among which their labels choose. */
typedef struct {
    size_t first_row, rows, first_center, centers;
} km_coded_range;

/*
 * Moves the centers of a range to their rows' means. Labels count from the first center. A center
 * with no rows first takes half of another's. Returns how many had none.
 */
size_t km_coded_move(km_coded_fit *fit, km_coded_range range, km_pool *pool);

/* Labels a range's rows by all of its centers and moves those, that many times. */
void km_coded_lloyd(km_coded_fit *fit, km_coded_range range, size_t moves, km_pool *pool);

/* Labels every row through the inverted file. Returns the weighted sum of the distances. */
double km_coded_assign(km_coded_fit *fit);

#endif
