#include "score/anomaly.h"

#include <stdlib.h>

#include "base/memory.h"

enum { ROWS_AT_ONCE = 64 };

static bool is_tiny(const km_clusters *clusters, size_t c)
{
    return clusters->sizes[c] < 3 ||
           clusters->priors[c] < fmin(0.02, 0.1 / (double)clusters->count);
}

km_anomaly km_anomaly_make(const km_model *model, const km_fit *fit)
{
    const km_clusters *clusters = &fit->clusters;
    km_space all = km_clusters_space(clusters);
    size_t dim = all.dim, count = 0, tiny = 0;
    for (size_t c = 0; c < all.count; c++)
        tiny += is_tiny(clusters, c);
    double *centers = km_alloc(2 * all.count, dim * sizeof *centers),
           *precisions = centers + all.count * dim;
    double squares = 0, share = 0;
    for (size_t c = 0; c < all.count; c++) {
        if (tiny < all.count && is_tiny(clusters, c))
            continue;
        memcpy(centers + count * dim, all.centers + c * dim, dim * sizeof *centers);
        for (size_t j = 0; j < dim; j++)
            precisions[count * dim + j] = km_space_precision(&all, c, j);
        squares +=
            clusters->priors[c] * km_clusters_spread(clusters, c, precisions + count++ * dim);
        share += clusters->priors[c];
    }
    km_space space = {count, dim, centers, all.precisions ? precisions : NULL,
                      all.precision_stride};
    return (km_anomaly){&model->pipeline, space, squares > 0 ? squares / share : 1};
}

void km_anomaly_release(km_anomaly *anomaly)
{
    free((void *)anomaly->space.centers);
}

void km_anomaly_scores(const km_anomaly *anomaly, const km_rows *columns, double *scores)
{
    const km_space *space = &anomaly->space;
    km_rows features = {km_pipeline_apply(anomaly->pipeline, columns, &km_clip), KM_F64,
                        columns->count, .dim = space->dim};
    double *distances = km_alloc_aligned(space->count * ROWS_AT_ONCE, sizeof *distances);
    for (size_t first = 0; first < features.count; first += ROWS_AT_ONCE) {
        km_rows rows =
            km_rows_slice(&features, first, KM_MIN(ROWS_AT_ONCE, features.count - first));
        km_distances_all(space, &rows, distances);
        for (size_t i = 0; i < rows.count; i++) {
            double least = distances[i];
            for (size_t c = 1; c < space->count; c++)
                least = KM_MIN(least, distances[c * rows.count + i]);
            scores[first + i] = sqrt(least / anomaly->typical);
        }
    }
    free(distances);
    free((void *)features.values);
}
