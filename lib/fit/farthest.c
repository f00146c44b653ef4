#include "fit/farthest.h"

#include <stdlib.h>

#include "base/memory.h"

enum { SLICE = 512 };

typedef struct {
    km_sample *far, *draws;
    double *row;
} collection;

struct km_farthest {
    km_space space;
    double resolution;
    uint64_t salt;
    km_part *part;
    size_t workers;
    collection collections[];
};

size_t km_draw_rows(size_t k)
{
    return 2 * k;
}

km_farthest *km_farthest_new(const km_fit *fit, km_part *part, size_t workers)
{
    size_t far_rows = km_sample_capacity(part->far), draws = km_sample_capacity(part->draws);
    if (far_rows + draws == 0)
        return NULL;
    km_farthest *farthest = km_alloc(1, sizeof *farthest + workers * sizeof(collection));
    farthest->space = km_clusters_space(&fit->clusters);
    farthest->resolution = fit->clusters.geometry->metric->resolution;
    farthest->salt = km_salt(fit->seed, fit->round);
    farthest->part = part;
    farthest->workers = workers;
    size_t dim = farthest->space.dim;
    for (size_t i = 0; i < workers; i++)
        farthest->collections[i] =
            (collection){km_sample_new(dim, far_rows), km_sample_new(dim, draws),
                         km_alloc_aligned(dim, sizeof(double))};
    return farthest;
}

/* Returns the sample's new threshold. */
static double keep(km_sample *sample, double key, const km_block *block, size_t index, double *row)
{
    km_sample_entry entry = {key, 0, km_rows_weight(&block->rows, index), 1};
    km_rows one = km_rows_slice(&block->rows, index, 1);
    km_rows_inspect(&one, &entry.hash);
    km_rows_get(&one, 0, row);
    km_sample_offer(sample, entry, row);
    return km_sample_threshold(sample);
}

void km_farthest_offer(km_farthest *farthest, size_t worker, const km_block *block,
                       const uint32_t *labels)
{
    collection *own = &farthest->collections[worker];
    double far_limit = km_sample_threshold(own->far), draw_limit = km_sample_threshold(own->draws);
    bool drawing = km_sample_capacity(own->draws) > 0;
    for (size_t first = 0; first < block->rows.count; first += SLICE) {
        km_rows rows = km_rows_slice(&block->rows, first, KM_MIN(SLICE, block->rows.count - first));
        double distances[SLICE];
        km_distances_own(&farthest->space, &rows, labels + first, distances);
        for (size_t i = 0; i < rows.count; i++)
            if (-distances[i] <= far_limit && distances[i] > farthest->resolution)
                far_limit = keep(own->far, -distances[i], block, first + i, own->row);
        for (size_t i = 0; drawing && i < rows.count; i++) {
            double key = km_draw(block->hashes[first + i], farthest->salt) /
                         (distances[i] * km_rows_weight(&rows, i));
            if (key <= draw_limit && distances[i] > farthest->resolution)
                draw_limit = keep(own->draws, key, block, first + i, own->row);
        }
    }
}

void km_farthest_finish(km_farthest *farthest)
{
    for (size_t i = 0; i < farthest->workers; i++) {
        collection *own = &farthest->collections[i];
        km_sample_merge(farthest->part->far, own->far);
        km_sample_merge(farthest->part->draws, own->draws);
        km_sample_free(own->far);
        km_sample_free(own->draws);
        free(own->row);
    }
    free(farthest);
}
