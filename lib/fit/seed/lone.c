#include "fit/seed/lone.h"

#include <stdlib.h>

#include "base/memory.h"
#include "fit/seed/breathing.h"
#include "fit/seed/kmeanspp.h"

/* Among more clusters, or smaller ones, one of a single row is no surprise. */
enum { FEW_CLUSTERS = 20, LEAST_MEAN_SIZE = 5 };
enum { MOST_ROUNDS = 4, MOST_STARTS = 64, MOST_ITERATIONS = 100 };

#define MOST_WORK 1e10

/* Whether one row would be too few for a cluster, among `k` that share `weight`. */
static bool is_too_light(const km_model *model, size_t k, double row_weight, double weight)
{
    return km_clip_is_robust(km_chosen(&model->settings.preparations, km_clip.name)) &&
           k <= FEW_CLUSTERS && row_weight * LEAST_MEAN_SIZE * (double)k <= weight;
}

bool km_has_lone_row(const km_model *model, const km_fit *fit)
{
    return km_fit_smallest(fit) <= 1 && is_too_light(model, fit->k, 1, (double)model->counts.rows);
}

/* Returns how many of the seeder's rows are alone. If there are any, `rest` gets the others. */
static size_t count_lone(const km_model *model, km_seeder *seeder, const km_clusters *clusters,
                         km_points *rest)
{
    km_rows rows = seeder->rows;
    km_space space = km_seeder_space(seeder, clusters->centers, clusters->count);
    km_labeling nearest = km_seeder_nearest(seeder, &space);
    size_t sizes[FEW_CLUSTERS] = {0}, lone = 0;
    double weight = 0;
    for (size_t i = 0; i < rows.count; i++) {
        sizes[nearest.labels[i]]++;
        weight += km_rows_weight(&rows, i);
    }
    for (size_t i = 0; i < rows.count; i++)
        if (sizes[nearest.labels[i]] == 1 &&
            is_too_light(model, clusters->count, km_rows_weight(&rows, i), weight)) {
            nearest.labels[i] = UINT32_MAX;
            lone++;
        }
    if (lone > 0 && rest) {
        *rest = (km_points){0, km_alloc_aligned(rows.count * rows.dim, sizeof(double)),
                            km_alloc_aligned(rows.count, sizeof(double))};
        for (size_t i = 0; i < rows.count; i++) {
            rest->weights[rest->count] = km_rows_weight(&rows, i);
            if (nearest.labels[i] != UINT32_MAX)
                km_rows_get(&rows, i, rest->values + rest->count++ * rows.dim);
        }
    }
    free(nearest.labels);
    free(nearest.distances);
    return lone;
}

/*
 * A start among the other rows may not last: where two centers share a tight group, the stray row
 * drags one of them off and loses it all its rows. So each start is run to its end on all rows.
 */
static void try_starts(const km_model *model, km_seeder *all, km_seeder *others, km_clusters *start,
                       km_clusters *found)
{
    double lowest = INFINITY, limit = all->work + MOST_WORK;
    for (size_t i = 0; i < MOST_STARTS && all->work < limit; i++) {
        if (i > 0)
            km_kmeanspp(others, start, found->count);
        km_seeder_lloyd(all, start, MOST_ITERATIONS, 0);
        if (start->count < found->count || start->objective >= lowest * (1 - 1e-9) ||
            count_lone(model, all, start, NULL) > 0)
            continue;
        lowest = start->objective;
        km_clusters_set(found, start->centers, start->count);
        if (i == 0)
            break;
    }
}

void km_avoid_lone_rows(const km_model *model, km_seeder *seeder, km_clusters *found, bool whole)
{
    if (!is_too_light(model, found->count, 0, 1))
        return;
    km_seeder others = *seeder;
    km_clusters start = km_seeder_clusters(seeder);
    km_points kept = {0}, rest;
    for (size_t round = 0; round < MOST_ROUNDS && others.rows.count > 2 * found->count &&
                           count_lone(model, &others, round ? &start : found, &rest) > 0;
         round++) {
        km_points_release(&kept);
        kept = rest;
        others.rows =
            (km_rows){kept.values, KM_F64, kept.count, seeder->rows.dim, .weights = kept.weights};
        km_breathing_kmeans(&others, &start, found->count, whole);
    }
    if (kept.count > 0)
        try_starts(model, seeder, &others, &start, found);
    km_clusters_release(&start);
    km_points_release(&kept);
}
