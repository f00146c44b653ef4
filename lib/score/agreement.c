#include "score/agreement.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/memory.h"
#include "kernel/mixture.h"

/* The limit keeps a column of ids from making memory grow with the rows. */
enum { MAX_CLASSES = 32768, SLOTS = 2 * MAX_CLASSES };

struct km_crosstab {
    size_t clusters, classes, capacity;
    double *weights; /* classes × clusters */

    /* Open addressing. A class is known by the 64-bit hash of its name, so names take no room. */
    uint64_t hashes[SLOTS];
    uint32_t numbers[SLOTS]; /* from 1; 0 is a free slot */
};

km_crosstab *km_crosstab_new(size_t clusters)
{
    km_crosstab *crosstab = km_alloc(1, sizeof *crosstab);
    crosstab->clusters = clusters;
    return crosstab;
}

void km_crosstab_free(km_crosstab *crosstab)
{
    if (crosstab)
        free(crosstab->weights);
    free(crosstab);
}

static void add_class(km_crosstab *crosstab)
{
    size_t class_bytes = crosstab->clusters * sizeof(double);
    if (crosstab->classes == MAX_CLASSES)
        km_fail("--truth: the column has more than %d classes, which is the limit", MAX_CLASSES);
    if (crosstab->classes == crosstab->capacity) {
        crosstab->capacity = KM_MAX(4, 2 * crosstab->capacity);
        km_require_memory((double)crosstab->capacity * (double)class_bytes,
                          "the table of classes against clusters");
        crosstab->weights = km_resize(crosstab->weights, crosstab->capacity, class_bytes);
    }
    memset(crosstab->weights + crosstab->classes++ * crosstab->clusters, 0, class_bytes);
}

double *km_crosstab_class(km_crosstab *crosstab, km_text name)
{
    uint64_t hash = km_checksum(name.bytes, name.size);
    size_t slot = hash % SLOTS;
    while (crosstab->numbers[slot] && crosstab->hashes[slot] != hash)
        slot = (slot + 1) % SLOTS;
    if (!crosstab->numbers[slot]) {
        add_class(crosstab);
        crosstab->hashes[slot] = hash;
        crosstab->numbers[slot] = (uint32_t)crosstab->classes;
    }
    return crosstab->weights + (crosstab->numbers[slot] - 1) * crosstab->clusters;
}

/* Sums over the parts of one partition of the rows. */
typedef struct {
    double pairs; /* ordered pairs of different rows in one part */
    double entropy;
} partition;

static void add_part(partition *sums, double rows, double total)
{
    if (rows <= 0)
        return;
    sums->pairs += rows * (rows - 1);
    sums->entropy -= rows / total * km_log(rows / total);
}

void km_crosstab_agreement(const km_crosstab *crosstab, size_t first, size_t count, double scale,
                           km_score *score)
{
    if (!crosstab->classes)
        km_fail("--truth: the column is missing in every row");
    double *cluster_rows = km_alloc(count, sizeof(double));
    double *class_rows = km_alloc(crosstab->classes, sizeof(double));
    double total = 0;
    for (size_t t = 0; t < crosstab->classes; t++) {
        for (size_t c = 0; c < count; c++) {
            double rows = scale * crosstab->weights[t * crosstab->clusters + first + c];
            cluster_rows[c] += rows;
            class_rows[t] += rows;
        }
        total += class_rows[t];
    }
    partition classes = {0}, clusters = {0}, both = {0};
    for (size_t c = 0; c < count; c++)
        add_part(&clusters, cluster_rows[c], total);
    for (size_t t = 0; t < crosstab->classes; t++) {
        add_part(&classes, class_rows[t], total);
        for (size_t c = 0; c < count; c++)
            add_part(&both, scale * crosstab->weights[t * crosstab->clusters + first + c], total);
    }
    free(cluster_rows);
    free(class_rows);

    /* Where either ratio is 0 / 0, the two partitions are the same trivial one. */
    double mean_pairs = (classes.pairs + clusters.pairs) / 2;
    double chance = total > 1 ? classes.pairs / (total * (total - 1)) * clusters.pairs : 0;
    double mean_entropy = (classes.entropy + clusters.entropy) / 2;
    double shared = KM_MAX(0, 2 * mean_entropy - both.entropy);
    score->adjusted_rand = mean_pairs > chance ? (both.pairs - chance) / (mean_pairs - chance) : 1;
    score->nmi = mean_entropy > 0 ? KM_MIN(1, shared / mean_entropy) : 1;
}
