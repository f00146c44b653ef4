/* The rules on values, the same for every format: limits, missing values and weights. */
#ifndef KM_ROWS_SCREEN_H
#define KM_ROWS_SCREEN_H

#include "rows/input.h"

/* Leaves a decoded chunk's batch with only the rows that `scan` uses, or fails the chunk. */
void km_screen(km_chunk *chunk, const km_scan *scan);

#endif
