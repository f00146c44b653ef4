#include "base/sort.h"

#include <stdlib.h>

#include "base/memory.h"

static int compare_keyed(const void *left, const void *right)
{
    const km_keyed *a = left, *b = right;
    return a->key != b->key ? (a->key < b->key ? -1 : 1) : (a->index < b->index ? -1 : 1);
}

void km_sort_by_key(km_keyed *items, size_t count)
{
    qsort(items, count, sizeof *items, compare_keyed);
}

km_groups km_group_by_label(const uint32_t *labels, size_t count, size_t groups)
{
    km_groups result = {km_alloc(groups + 2, sizeof(size_t)), km_alloc(count, sizeof(uint32_t))};
    size_t *ends = result.starts + 1;
    for (size_t i = 0; i < count; i++)
        ends[labels[i] + 1]++;
    for (size_t g = 0; g < groups; g++)
        ends[g + 1] += ends[g];
    for (uint32_t i = 0; i < count; i++)
        result.members[ends[labels[i]]++] = i;
    return result;
}

void km_groups_release(km_groups *groups)
{
    free(groups->starts);
    free(groups->members);
}
