/*
 * An inverted file over centers: each center is listed under the nearest of about √k groups, and a
 * row meets only the centers of the few groups nearest to it. So it may miss its nearest center.
 * A row's label depends on nothing but the row, the groups and the centers.
 */
#ifndef KM_KERNEL_IVF_H
#define KM_KERNEL_IVF_H

#include "base/threads.h"
#include "kernel/codes.h"
#include "kernel/distance.h"

enum { KM_MAX_GROUPS = 1 << 14, KM_FAST_PROBES = 3, KM_THOROUGH_PROBES = 12, KM_MAX_PROBES = 16 };

/* What a model stores. The lists follow from it and the centers, so centers may move freely. */
typedef struct {
    km_coding coding;
    size_t count;  /* 0 until they are found */
    double *means; /* count × dim */
} km_ivf_groups;

/* No groups yet. Takes over the coding. */
km_ivf_groups *km_ivf_groups_new(km_coding coding);
void km_ivf_groups_free(km_ivf_groups *groups);

typedef struct km_ivf km_ivf;

/*
 * Rows will meet the centers of `probes` groups, at most KM_MAX_PROBES. The groups must outlive
 * it. Workers may use it at once, except to place centers.
 */
km_ivf *km_ivf_new(const km_ivf_groups *groups, size_t probes, size_t workers);
void km_ivf_free(km_ivf *ivf);

/* Each code's `probes` nearest groups, nearest first. The last repeats if there are too few. */
void km_ivf_route(km_ivf *ivf, size_t worker, const km_code *const *codes, size_t count,
                  uint16_t *routes);

/* Lists these centers in place of any before. */
void km_ivf_place(km_ivf *ivf, const double *centers, size_t count, km_pool *pool);

/* The nearest center that each code meets on its route, and the squared distance in the frame. */
void km_ivf_search(km_ivf *ivf, size_t worker, const km_code *const *codes, const uint16_t *routes,
                   size_t count, uint32_t *labels, float *distances);

void km_ivf_label(km_ivf *ivf, size_t worker, const km_rows *rows, uint32_t *labels);

/* The nearest other center that each of those placed meets. Its distance is infinite if none. */
void km_ivf_neighbors(km_ivf *ivf, uint32_t *neighbors, float *distances, km_pool *pool);

#endif
