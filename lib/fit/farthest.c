#include "fit/farthest.h"

#include <stdlib.h>

#include "base/memory.h"
#include "fit/seed/sparse_seeding.h"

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
    const km_fit *fit;
    km_long_sum *squares; /* of sparse centers */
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
    if (far_rows + draws == 0 || (fit->clusters.sparse && !fit->wants_far))
        return NULL;
    km_farthest *farthest = km_alloc(1, sizeof *farthest + workers * sizeof(collection));
    farthest->space = km_clusters_space(&fit->clusters);
    farthest->resolution = fit->clusters.geometry->metric->resolution;
    farthest->salt = km_salt(fit->seed, fit->round);
    farthest->part = part;
    farthest->fit = fit;
    if (fit->clusters.sparse) {
        part->rows =
            draws ? km_sparse_seeding_sample(fit->k) : km_sparse_sample_new(far_rows, far_rows, 0);
        farthest->squares = km_alloc(fit->clusters.count, sizeof *farthest->squares);
        for (size_t c = 0; c < fit->clusters.count; c++)
            farthest->squares[c] = km_sparse_squares(&fit->clusters.sparse[c], 1);
        return farthest;
    }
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

static void offer_sparse(const km_farthest *self, const km_rows *rows, const uint32_t *labels)
{
    const km_clusters *clusters = &self->fit->clusters;
    const km_geometry *geometry = clusters->geometry;
    km_sparse_sample *sample = self->part->rows;
    size_t base = km_indexing_base(geometry->indexing);
    for (size_t i = 0; i < rows->count; i++) {
        double length = km_rows_value(rows, i, 0);
        if (km_fit_is_seeding(self->fit)) {
            uint64_t hash = km_sparse_sample_hash(rows, i, base);
            double priority = km_sparse_priority(geometry, km_rows_weight(rows, i), length);
            km_sparse_sample_offer(sample, km_survey_key(geometry->seed, hash, priority), hash,
                                   rows, i);
            continue;
        }
        double distance =
            km_sparse_distance(&rows->sparse[i], km_rows_scale(rows, i),
                               &clusters->sparse[labels[i]], self->squares[labels[i]]);
        /* The mean of equal rows may round to a neighbor of theirs. */
        if (-distance <= km_sparse_sample_threshold(sample) &&
            distance > self->resolution + length * length * 0x1p-98)
            km_sparse_sample_offer(sample, -distance, km_sparse_sample_hash(rows, i, base), rows,
                                   i);
    }
}

void km_farthest_offer(km_farthest *farthest, size_t worker, const km_block *block,
                       const uint32_t *labels)
{
    if (block->rows.sparse) {
        offer_sparse(farthest, &block->rows, labels);
        return;
    }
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
    free(farthest->squares);
    free(farthest);
}
