/* The rules on values, the same for every format: limits, missing values and weights. */
#ifndef KM_TABLE_VALIDATE_H
#define KM_TABLE_VALIDATE_H

#include "table/scan.h"
#include "table/source.h"

/* Leaves a decoded chunk's batch with only the rows that `scan` uses, or fails the chunk. */
void km_validate(km_chunk *chunk, const km_scan *scan);

#endif
