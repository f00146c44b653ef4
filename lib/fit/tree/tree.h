/*
 * Many centers from a coded sample, in time that grows as rows × √k: about 2√k groups, centers by
 * splitting within each group, and then Lloyd's algorithm through the groups' inverted file.
 */
#ifndef KM_CLUSTER_TREE_H
#define KM_CLUSTER_TREE_H

#include "fit/tree/coded_lloyd.h"

/* With up to this many features, floats cost little more than bytes. */
enum { KM_FLOAT_DIM = 8 };

/* Codes are too coarse where their rounding is above this share of the distances that matter. */
#define KM_COARSE_SHARE 0.02

typedef enum {
    KM_TREE_START, /* for passes over the table to go on from */
    KM_TREE_FAST,
    KM_TREE_THOROUGH,
} km_tree_effort;

/*
 * Given a fit with rows in the coding of `groups`, finds the groups and k centers, or
 * one per row if there are fewer. The rows are reordered and labeled, and KM_TREE_FAST leaves their
 * means and variances.
 */
void km_tree_fit(km_coded_fit *fit, km_ivf_groups *groups, size_t k, km_tree_effort effort);

/*
 * Groups for centers that were found in some other way, with shared precisions. NULL if even
 * float32 could not tell the centers apart.
 */
km_ivf_groups *km_tree_groups_of(const km_space *centers, km_pool *pool);

/* The shares of a fit's error that could be no more than the rounding of rows to codes. */
typedef struct {
    double all;
    double shared; /* leaving out rows that have a center to themselves */
} km_rounding;

km_rounding km_tree_rounding(const km_coded_fit *fit);

#endif
