/* Moves centers further than Lloyd's algorithm can: merges close clusters to split wide ones. */
#ifndef KM_CLUSTER_SPLIT_MERGE_H
#define KM_CLUSTER_SPLIT_MERGE_H

#include "fit/tree/coded_lloyd.h"

/*
 * The centers must be placed in the fit's `ivf`, and be the means of the labeled rows. Returns the
 * share of the error that the changes are expected to save; unless that is 0, the labels are out of
 * date. It stops looking where the share to be had is well below `tolerance`. Where clusters touch,
 * those around make up for some of a merge: `discount` is that share of its cost.
 */
double km_split_merge(km_coded_fit *fit, double tolerance, double discount);

#endif
