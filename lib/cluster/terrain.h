/* The lie of the land around one fit's clusters, as the model's witnesses show it. */
#ifndef KM_CLUSTER_TERRAIN_H
#define KM_CLUSTER_TERRAIN_H

#include "base/threads.h"
#include "cluster/smooth.h"

typedef struct km_terrain km_terrain;

/* The fit is finished, and has two clusters or more. */
km_terrain *km_terrain_new(const km_model *model, const km_fit *fit, const km_smoothed *smoothed,
                           km_pool *pool);
void km_terrain_free(km_terrain *terrain);

/* As shares of the sum of squares: what the cheapest merge adds, and the best split takes off. */
double km_terrain_merge_cost(const km_terrain *terrain);
double km_terrain_split_gain(km_terrain *terrain);

/*
 * For each cluster, how much thinner the rows lie halfway to its nearest neighbour than at the
 * two centres, in standard errors. A cut through one cloud gives about 0 or less.
 * The caller frees the result.
 */
double *km_terrain_valleys(km_terrain *terrain);

#endif
