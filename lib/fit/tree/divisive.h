/* Centers by repeated splitting, as in Linde, Buzo and Gray, with each row kept within its group.
 */
#ifndef KM_CLUSTER_DIVISIVE_H
#define KM_CLUSTER_DIVISIVE_H

#include "fit/tree/coded_lloyd.h"

typedef struct {
    double growth;            /* of the number of centers, from one level to the next */
    size_t moves, last_moves; /* of Lloyd's algorithm, at each level and at the last */
} km_splitting;

/*
 * Gives the fit k centers, or one per row if there are fewer rows, and labels the rows. These are
 * sorted into at most k groups; `starts` has where each begins, and then their count.
 */
void km_divisive(km_coded_fit *fit, const size_t *starts, size_t groups, size_t k,
                 km_splitting effort);

#endif
