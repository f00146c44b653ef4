/* Orders that are the same with any qsort(3). */
#ifndef KM_BASE_SORT_H
#define KM_BASE_SORT_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
    double key;
    size_t index;
} km_keyed;

/* By rising key, ties by index. */
void km_sort_by_key(km_keyed *items, size_t count);

/* Group g has the rows from members[starts[g]] up to members[starts[g + 1]], in rising order. */
typedef struct {
    size_t *starts;
    uint32_t *members;
} km_groups;

km_groups km_group_by_label(const uint32_t *labels, size_t count, size_t groups);

void km_groups_release(km_groups *groups);

#endif
