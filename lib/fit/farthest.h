/* The rows that a pass keeps because they lie far from their centers. */
#ifndef KM_FIT_FARTHEST_H
#define KM_FIT_FARTHEST_H

#include "model/state.h"

typedef struct km_farthest km_farthest;

/* How many rows a KM_DRAWING pass draws, each with a chance in proportion to weight × distance. */
size_t km_draw_rows(size_t k);

/* Will fill the part's `far` and `draws`. Returns NULL if neither has room. */
km_farthest *km_farthest_new(const km_fit *fit, km_part *part, size_t workers);

/* Drawing needs the block's hashes. */
void km_farthest_offer(km_farthest *farthest, size_t worker, const km_block *block,
                       const uint32_t *labels);

/* Gathers the workers' rows into the part, and frees. */
void km_farthest_finish(km_farthest *farthest);

#endif
