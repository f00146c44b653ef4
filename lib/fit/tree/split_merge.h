/* Moves centers further than Lloyd's algorithm can: merges close clusters to split wide ones. */
#ifndef KM_CLUSTER_SPLIT_MERGE_H
#define KM_CLUSTER_SPLIT_MERGE_H

#include "fit/tree/coded_lloyd.h"

/*
 * The centers must be placed in `ivf`, and be the means of the labeled rows. Returns the share of
 * the error that the changes are expected to save; unless that is 0, the labels are out of date.
 */
double km_split_merge(km_coded_fit *fit, km_ivf *ivf);

#endif
