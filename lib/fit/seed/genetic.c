#include "fit/seed/genetic.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/memory.h"
#include "fit/seed/hartigan.h"
#include "fit/seed/kmeanspp.h"

enum {
    MOST_CHILDREN = 32, /* of one generation, which workers share */
    FEWEST_PARENTS = 18,
    MOST_PARENTS = 128,
    MANY_ROWS = 1000,
    LLOYD_ITERATIONS = 40,
    LARGE_CLUSTER = 128, /* rows, beyond which Lloyd's algorithm is the quicker way down */
    PATIENCE = 13,       /* children per parent that may gain nothing */
    SAMPLE_EFFORT = 6,
};

#define TABLE_WORK 2e12
#define HARTIGAN_PASS_WORK 3e8
#define LLOYD_TOLERANCE 1e-4
#define MUTATION_RATE 0.1

/* Solutions that differ by less than this share of one cluster's error are taken for alike. */
#define ALIKE 2e-4

/* Two centers are the same if a step from one to the other would cost less than this share of it.
 */
#define SAME_CENTER 0.02

typedef struct {
    const km_seeder *seeder;
    km_geometry sphere; /* for the cosine metric; else its metric is NULL */
    bool hartigan;
    km_pool *pool; /* for the work on one child */
    size_t k, parents;
    bool founding;                                     /* children have no parents yet */
    km_clusters members[MOST_PARENTS + MOST_CHILDREN]; /* parents, best first; then children */
    double work[MOST_CHILDREN];
} population;

static size_t draw_below(km_seeder *seeder, size_t count)
{
    return KM_MIN((size_t)(km_seeder_draw(seeder) * (double)count), count - 1);
}

/* The better of two. */
static const km_clusters *draw_parent(const population *all, km_seeder *seeder)
{
    size_t one = draw_below(seeder, all->parents), other = draw_below(seeder, all->parents);
    return &all->members[KM_MIN(one, other)];
}

static km_keyed *nearest_first(const km_clusters *clusters, const double *row)
{
    km_space space = km_clusters_space(clusters);
    km_keyed *order = km_alloc(space.count, sizeof *order);
    for (size_t c = 0; c < space.count; c++)
        order[c] = (km_keyed){km_distance(&space, c, row), c};
    km_sort_by_key(order, space.count);
    return order;
}

/* Marks the centers that the two have in common: the first's k, and then the other's. */
static bool *common_centers(const km_clusters *one, const km_clusters *other)
{
    size_t k = one->count;
    km_space space = km_clusters_space(other);
    double *distances = km_alloc_aligned(k * k, sizeof *distances);
    double same = SAME_CENTER * one->objective / (double)k;
    bool *common = km_alloc(2 * k, sizeof *common);
    km_distances_all(&space, &(km_rows){one->centers, KM_F64, k, .dim = space.dim}, distances);
    for (size_t c = 0; c < k; c++)
        for (size_t i = 0; i < k && !common[k + c]; i++)
            if (!common[i] && distances[c * k + i] * one->weights[i] <= same)
                common[i] = common[k + c] = true;
    free(distances);
    return common;
}

/*
 * Of the centers in which the parents differ, crossover takes those around a random row from the
 * other: unlike a choice center by center, that keeps neighbors that suit each other. Mutation
 * moves one center to a random row.
 */
static void cross_and_mutate(km_seeder *seeder, km_clusters *child, const km_clusters *one,
                             const km_clusters *other)
{
    size_t k = one->count, dim = seeder->rows.dim, differing = 0;
    km_clusters_set(child, one->centers, k);
    bool *common = common_centers(one, other);
    for (size_t c = 0; c < k; c++)
        differing += !common[c];
    double *row = km_alloc(dim, sizeof *row);
    km_rows_get(&seeder->rows, draw_below(seeder, seeder->rows.count), row);
    km_keyed *own = nearest_first(one, row), *given = nearest_first(other, row);
    size_t taken = differing > 1 ? draw_below(seeder, (differing + 1) / 2) + 1 : 0;
    for (size_t done = 0, i = 0, j = 0; done < taken; done++, i++, j++) {
        while (common[own[i].index])
            i++;
        while (common[k + given[j].index])
            j++;
        memcpy(child->centers + own[i].index * dim, other->centers + given[j].index * dim,
               dim * sizeof *row);
    }
    if (taken == 0 || km_seeder_draw(seeder) < MUTATION_RATE) {
        double *center = child->centers + draw_below(seeder, k) * dim;
        km_rows_get(&seeder->rows, draw_below(seeder, seeder->rows.count), center);
    }
    free(common);
    free(own);
    free(given);
    free(row);
}

/* Unit rows with a mean of length r have a variance of 1 - r² and a mean cosine distance of 1 - r.
 */
static void descend_on_sphere(const population *all, km_seeder *seeder, km_clusters *child)
{
    child->geometry = &all->sphere;
    for (size_t c = 0; c < child->count; c++)
        km_geometry_project(&all->sphere, child->centers + c * all->sphere.dim);
    km_seeder_lloyd(seeder, child, LLOYD_ITERATIONS, all->hartigan ? 0 : LLOYD_TOLERANCE);
    child->objective = 0;
    for (size_t c = 0; c < child->count; c++) {
        double variance = km_clusters_spread(child, c, NULL);
        child->objective += child->weights[c] * variance / (1 + sqrt(fmax(1 - variance, 0)));
    }
    child->geometry = &all->seeder->geometry;
}

static void descend(const population *all, km_seeder *seeder, km_clusters *child,
                    const km_clusters *parent)
{
    if (all->hartigan ? seeder->rows.count / all->k > LARGE_CLUSTER : !all->sphere.metric)
        km_seeder_lloyd(seeder, child, LLOYD_ITERATIONS, LLOYD_TOLERANCE);
    if (all->hartigan)
        km_hartigan_near(seeder, child, all->sphere.metric ? NULL : parent);
    if (all->sphere.metric)
        descend_on_sphere(all, seeder, child);
    if (child->count < all->k)
        child->objective = INFINITY;
}

static void breed(void *context, size_t worker, size_t index)
{
    population *all = context;
    km_seeder own = *all->seeder;
    own.pool = all->pool;
    own.seed = km_salt(km_salt(own.seed, own.draws), index);
    own.work = 0;
    km_clusters *child = &all->members[all->parents + index];
    (void)worker;
    const km_clusters *parent = all->founding ? NULL : draw_parent(all, &own);
    if (parent)
        cross_and_mutate(&own, child, parent, draw_parent(all, &own));
    else
        km_kmeanspp(&own, child, all->k);
    descend(all, &own, child, parent);
    all->work[index] = own.work;
}

/* Ranks each child among the parents. Of two alike only the better stays, which keeps variety. */
static void select_parents(population *all, size_t children, size_t most)
{
    km_clusters *members = all->members;
    double alike = 1 + ALIKE / (double)all->k;
    for (size_t i = all->parents, end = i + children; i < end; i++) {
        km_clusters child = members[i];
        size_t place = 0;
        while (place < all->parents && members[place].objective * alike < child.objective)
            place++;
        if (child.count < all->k ||
            (place < all->parents && members[place].objective <= child.objective))
            continue;
        if (place < all->parents && members[place].objective <= child.objective * alike) {
            members[i] = members[place];
        } else {
            memmove(members + place + 1, members + place, (i - place) * sizeof child);
            all->parents++;
        }
        members[place] = child;
    }
    all->parents = KM_MIN(all->parents, most);
}

void km_evolve(km_seeder *seeder, km_clusters *clusters, const km_metric *metric, bool whole)
{
    size_t k = clusters->count;
    if (k == 1 || seeder->rows.dim == 1 || clusters->objective == 0)
        return;
    double pass = km_seeder_pass_work(seeder, k);
    double budget = fmax(SAMPLE_EFFORT * seeder->work, whole ? TABLE_WORK : 0);
    /* More clusters and more rows leave more minima that are nearly the lowest. */
    size_t wanted = FEWEST_PARENTS + 2 * k * KM_MIN(seeder->rows.count, MANY_ROWS) / MANY_ROWS;
    /* A population needs some tens of generations to settle, so a tight budget gets a small one. */
    double affordable = fmax(budget / (LLOYD_ITERATIONS * pass) / 32, 2);
    size_t most = (size_t)fmin(affordable, (double)KM_MIN(wanted, MOST_PARENTS));
    size_t children = KM_MIN(most, MOST_CHILDREN), patience = PATIENCE * most;
    bool hartigan = whole && pass < HARTIGAN_PASS_WORK;
    population all = {
        .seeder = seeder,
        .sphere = {metric->unit_length ? metric : NULL, .dim = seeder->rows.dim},
        .hartigan = hartigan,
        .pool = children < km_pool_size(seeder->pool) && !hartigan ? seeder->pool : NULL,
        .k = k,
        .parents = 1,
        .members = {*clusters},
    };
    for (size_t i = 1; i < KM_LENGTH(all.members); i++)
        all.members[i] = km_seeder_clusters(seeder);
    descend(&all, seeder, all.members, NULL);
    budget += seeder->work;
    for (size_t born = 0, last_gain = 0;
         all.members->count == k && born < last_gain + patience && seeder->work < budget;) {
        double best = all.members->objective;
        all.founding = born < most;
        km_pool_for(all.pool ? NULL : seeder->pool, children, breed, &all);
        seeder->draws++;
        for (size_t i = 0; i < children; i++)
            seeder->work += all.work[i];
        select_parents(&all, children, most);
        born += children;
        if (all.founding || all.members->objective < best * (1 - ALIKE / (double)k))
            last_gain = born;
    }
    *clusters = all.members[0];
    for (size_t i = 1; i < KM_LENGTH(all.members); i++)
        km_clusters_release(&all.members[i]);
}
