/*
 * The nearest center by km_distance plus any price, ties to the first. Cheaper arithmetic only
 * screens, under a proven bound; km_distance settles every close call.
 */
#ifndef KM_KERNEL_NEAREST_H
#define KM_KERNEL_NEAREST_H

#include "base/threads.h"
#include "kernel/distance.h"
#include "kernel/row_notes.h"

typedef struct km_finder km_finder;

/* Copies what it needs from `space`. `pool` shares the set-up and gives the number of workers. */
km_finder *km_finder_new(const km_space *space, km_pool *pool);
void km_finder_free(km_finder *finder);

/* The most bytes a row that km_finder_remember can use, for up to `count` centers. */
size_t km_finder_cache_bytes(size_t count, size_t dim);

/* At most once, for a caller that labels the same rows after every km_finder_move. */
void km_finder_remember(km_finder *finder, km_allowance *allowance, km_pool *pool);

/*
 * Gives the finder new centers: as many as before, but anywhere, and with any precisions. Prices
 * are NULL, or not negative. Between two moves, each remembered row must be labeled exactly once.
 */
void km_finder_move(km_finder *finder, const km_space *space, const double *prices, km_pool *pool);

/*
 * Workers may call this at once on different rows. `first_row` is the position of the first of
 * them among the remembered rows, and matters only after km_finder_remember. It must then be
 * a multiple of 32, and the rows must come in the same calls after every move.
 */
void km_finder_label(km_finder *finder, size_t worker, const km_rows *rows, uint64_t first_row,
                     uint32_t *labels);

#endif
