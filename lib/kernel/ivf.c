#include "kernel/ivf.h"

#include <math.h>
#include <stdlib.h>

#include "base/sort.h"

/* Rows that are searched together share each visit to a panel, and should stay in a near cache. */
enum { BATCH_BYTES = 1 << 20, FEWEST_BATCH_ROWS = 64, MOST_BATCH_ROWS = 8192 };

km_ivf_groups *km_ivf_groups_new(km_coding coding)
{
    return km_copy(&(km_ivf_groups){.coding = coding}, 1, sizeof(km_ivf_groups));
}

void km_ivf_groups_free(km_ivf_groups *groups)
{
    if (!groups)
        return;
    km_coding_release(&groups->coding);
    free(groups->means);
    free(groups);
}

typedef struct {
    float *vector;
    float *scores; /* for KM_CODE_ROWS rows */
    size_t score_blocks;
    uint16_t *routes;
    uint32_t *probed; /* the same, wider */
    char *codes;      /* a batch */
    const km_code **pointers,
        **visitors; /* to a batch; and to the same, by the groups they probe */
    float *distances;
} workspace;

/* A batch of codes, and their nearest centers so far. */
typedef struct {
    const km_code *const *codes;
    const uint16_t *routes; /* NULL if they are yet to be found */
    size_t count;
    uint32_t *labels;
    float *distances;
    size_t self; /* if they are centers, the number of the first; else NOT_CENTERS */
} search;

#define NOT_CENTERS ((size_t)UINT32_MAX)

struct km_ivf {
    const km_ivf_groups *groups;
    size_t probes, batch, workers;
    size_t listing;   /* the groups in the router */
    uint32_t *router; /* the groups' means as a panel, but for groups that list no center */
    size_t count;     /* of the centers */
    char *codes;      /* of these */
    km_groups lists;  /* the centers by group */
    uint32_t *panels;
    size_t *panel_starts, panel_room; /* in blocks */
    size_t most_blocks;
    workspace *work;
};

static workspace *workspace_of(km_ivf *ivf, size_t worker)
{
    const km_coding *coding = &ivf->groups->coding;
    workspace *work = &ivf->work[worker];
    if (!work->probed) {
        work->vector = km_alloc_aligned(coding->width, sizeof *work->vector);
        work->probed = km_alloc_aligned(ivf->batch * KM_MAX_PROBES, sizeof *work->probed);
        work->routes = km_alloc_aligned(ivf->batch * KM_MAX_PROBES, sizeof *work->routes);
        work->codes = km_alloc_aligned(ivf->batch * coding->size + KM_CODE_SLACK, 1);
        work->pointers = km_alloc_aligned(ivf->batch, sizeof(km_code *));
        work->distances = km_alloc_aligned(ivf->batch, sizeof *work->distances);
        work->visitors = km_alloc_aligned(ivf->batch * KM_MAX_PROBES, sizeof(km_code *));
    }
    if (work->score_blocks < ivf->most_blocks) {
        free(work->scores);
        work->score_blocks = ivf->most_blocks;
        work->scores = km_alloc_aligned(work->score_blocks * KM_CODE_LANES * KM_CODE_ROWS,
                                        sizeof *work->scores);
    }
    return work;
}

static void route_to_all_groups(km_ivf *ivf)
{
    ivf->listing = ivf->groups->count;
    km_panel_fill(&ivf->groups->coding, ivf->groups->means, ivf->listing, ivf->router);
}

km_ivf *km_ivf_new(const km_ivf_groups *groups, size_t probes, size_t workers)
{
    km_ivf *ivf = km_alloc(1, sizeof *ivf);
    size_t blocks = km_panel_blocks(groups->count), rows = BATCH_BYTES / groups->coding.size;
    *ivf = (km_ivf){
        .groups = groups,
        .probes = probes,
        .batch = KM_MIN(KM_MAX(rows, FEWEST_BATCH_ROWS), MOST_BATCH_ROWS),
        .workers = workers,
        .router = km_alloc_aligned(blocks * km_block_words(&groups->coding), sizeof(uint32_t)),
        .panel_starts = km_alloc(groups->count + 1, sizeof *ivf->panel_starts),
        .most_blocks = blocks,
        .work = km_alloc(workers, sizeof *ivf->work),
    };
    route_to_all_groups(ivf);
    return ivf;
}

void km_ivf_free(km_ivf *ivf)
{
    if (!ivf)
        return;
    for (workspace *work = ivf->work; work < ivf->work + ivf->workers; work++) {
        free(work->vector);
        free(work->scores);
        free(work->probed);
        free(work->routes);
        free(work->codes);
        free(work->pointers);
        free(work->visitors);
        free(work->distances);
    }
    free(ivf->work);
    free(ivf->router);
    free(ivf->codes);
    km_groups_release(&ivf->lists);
    free(ivf->panels);
    free(ivf->panel_starts);
    free(ivf);
}

static void route(const km_ivf *ivf, workspace *work, const km_code *const *codes, size_t count,
                  size_t probes, uint16_t *routes)
{
    const km_coding *coding = &ivf->groups->coding;
    size_t blocks = km_panel_blocks(ivf->groups->count);
    for (size_t first = 0; first < count; first += KM_CODE_ROWS) {
        size_t rows =
            km_codes_score(coding, codes + first, count - first, ivf->router, blocks, work->scores);
        for (size_t probe = 0; probe < probes; probe++) {
            uint32_t places[KM_CODE_ROWS];
            coding->kernels->least(work->scores, blocks, places);
            for (size_t i = 0; i < rows; i++) {
                float *scores = work->scores + i * blocks * KM_CODE_LANES;
                uint16_t *group = routes + (first + i) * probes + probe;
                *group = probe < ivf->listing ? (uint16_t)places[i] : group[-1];
                scores[*group] = INFINITY;
            }
        }
    }
}

void km_ivf_route(km_ivf *ivf, size_t worker, const km_code *const *codes, size_t count,
                  uint16_t *routes)
{
    route(ivf, workspace_of(ivf, worker), codes, count, ivf->probes, routes);
}

/* Points the workspace at a batch of codes that lie side by side. Returns how many. */
static size_t point_at(const km_ivf *ivf, workspace *work, const char *codes, size_t left)
{
    size_t count = KM_MIN(ivf->batch, left);
    for (size_t i = 0; i < count; i++)
        work->pointers[i] = (const km_code *)(codes + i * ivf->groups->coding.size);
    return count;
}

/* As point_at, once a batch of rows from `first` on has been coded there. */
static size_t code_batch(const km_ivf *ivf, workspace *work, const km_rows *rows, size_t first,
                         float levels, char *codes)
{
    size_t count = point_at(ivf, work, codes, rows->count - first);
    for (size_t i = 0; i < count; i++)
        km_code_row(&ivf->groups->coding, rows, first + i, levels, work->vector,
                    (km_code *)work->pointers[i]);
    return count;
}

static char *code_of(const km_ivf *ivf, size_t center)
{
    return ivf->codes + center * ivf->groups->coding.size;
}

typedef struct {
    km_ivf *ivf;
    km_rows centers;
    uint32_t *labels;
    float *distances;
} placement;

static void find_homes(void *context, size_t worker, size_t task)
{
    const placement *job = context;
    km_ivf *ivf = job->ivf;
    workspace *work = workspace_of(ivf, worker);
    size_t first = task * ivf->batch;
    size_t count =
        code_batch(ivf, work, &job->centers, first, KM_CENTER_LEVELS, code_of(ivf, first));
    route(ivf, work, work->pointers, count, 1, work->routes);
    for (size_t i = 0; i < count; i++)
        job->labels[first + i] = work->routes[i];
}

static uint32_t *panel_of(const km_ivf *ivf, size_t group)
{
    return ivf->panels + ivf->panel_starts[group] * km_block_words(&ivf->groups->coding);
}

static void fill_panel(void *context, size_t worker, size_t group)
{
    const km_ivf *ivf = context;
    const km_coding *coding = &ivf->groups->coding;
    const uint32_t *members = ivf->lists.members + ivf->lists.starts[group];
    size_t count = ivf->lists.starts[group + 1] - ivf->lists.starts[group];
    (void)worker;
    for (size_t i = 0; i < count; i++)
        km_panel_put(coding, panel_of(ivf, group), i, (km_code *)code_of(ivf, members[i]));
    km_panel_end(coding, panel_of(ivf, group), count);
}

void km_ivf_place(km_ivf *ivf, const double *centers, size_t count, km_pool *pool)
{
    const km_ivf_groups *groups = ivf->groups;
    placement job = {ivf,
                     {centers, KM_F64, .count = count, .dim = groups->coding.dim},
                     .labels = km_alloc_aligned(count, sizeof(uint32_t))};
    if (count != ivf->count) {
        free(ivf->codes);
        ivf->codes = km_alloc_aligned(count, groups->coding.size);
        ivf->count = count;
    }
    route_to_all_groups(ivf);
    km_pool_for(pool, (count + ivf->batch - 1) / ivf->batch, find_homes, &job);
    km_groups_release(&ivf->lists);
    ivf->lists = km_group_by_label(job.labels, count, groups->count);
    free(job.labels);

    for (size_t group = 0; group < groups->count; group++) {
        size_t blocks = km_panel_blocks(ivf->lists.starts[group + 1] - ivf->lists.starts[group]);
        ivf->panel_starts[group + 1] = ivf->panel_starts[group] + blocks;
        ivf->most_blocks = KM_MAX(ivf->most_blocks, blocks);
        ivf->listing -= blocks == 0;
        if (blocks == 0)
            km_panel_put(&groups->coding, ivf->router, group, NULL);
    }
    if (ivf->panel_room < ivf->panel_starts[groups->count]) {
        free(ivf->panels);
        ivf->panel_room = km_panel_blocks(count) + groups->count;
        ivf->panels =
            km_alloc_aligned(ivf->panel_room * km_block_words(&groups->coding), sizeof(uint32_t));
    }
    km_pool_for(pool, groups->count, fill_panel, ivf);
}

static void search_group(const km_ivf *ivf, workspace *work, km_groups probes, size_t group,
                         search batch)
{
    const km_coding *coding = &ivf->groups->coding;
    const uint32_t *members = ivf->lists.members + ivf->lists.starts[group];
    size_t blocks = ivf->panel_starts[group + 1] - ivf->panel_starts[group];
    size_t end = blocks ? probes.starts[group + 1] : 0;
    for (size_t first = probes.starts[group]; first < end; first += KM_CODE_ROWS) {
        /* The next group's visitors follow, and are fetched in time. */
        km_codes_score(coding, work->visitors + first, probes.starts[ivf->groups->count] - first,
                       panel_of(ivf, group), blocks, work->scores);
        size_t count = KM_MIN(KM_CODE_ROWS, end - first), stride = blocks * KM_CODE_LANES;
        const uint32_t *rows = probes.members + first;
        uint32_t places[KM_CODE_ROWS];
        coding->kernels->least(work->scores, blocks, places);
        if (batch.self != NOT_CENTERS) {
            for (size_t i = 0; i < count; i++)
                if (members[places[i]] == batch.self + rows[i])
                    work->scores[i * stride + places[i]] = INFINITY;
            coding->kernels->least(work->scores, blocks, places);
        }
        for (size_t i = 0; i < count; i++) {
            const float *scores = work->scores + i * stride;
            uint32_t place = places[i], row = rows[i];
            uint32_t wins = scores[place] < batch.distances[row];
            batch.labels[row] ^= (batch.labels[row] ^ members[place]) & -wins;
            batch.distances[row] = KM_MIN(batch.distances[row], scores[place]);
        }
    }
}

static void search_batch(const km_ivf *ivf, workspace *work, search batch)
{
    for (size_t i = 0; i < batch.count; i++) {
        batch.labels[i] = 0;
        batch.distances[i] = INFINITY;
        /* A route that was found earlier may start at a group that has lost all its centers. */
        size_t home = batch.routes ? batch.routes[i * ivf->probes] : 0;
        if (ivf->lists.starts[home] == ivf->lists.starts[home + 1])
            batch.routes = NULL;
    }
    if (!batch.routes) {
        route(ivf, work, batch.codes, batch.count, ivf->probes, work->routes);
        batch.routes = work->routes;
    }
    for (size_t i = 0; i < batch.count * ivf->probes; i++)
        work->probed[i] = batch.routes[i];
    km_groups probes =
        km_group_by_label(work->probed, batch.count * ivf->probes, ivf->groups->count);
    for (size_t i = 0; i < batch.count * ivf->probes; i++) {
        probes.members[i] /= (uint32_t)ivf->probes;
        work->visitors[i] = batch.codes[probes.members[i]];
    }
    for (size_t group = 0; group < ivf->groups->count; group++)
        search_group(ivf, work, probes, group, batch);
    km_groups_release(&probes);
}

void km_ivf_search(km_ivf *ivf, size_t worker, const km_code *const *codes, const uint16_t *routes,
                   size_t count, uint32_t *labels, float *distances)
{
    for (size_t first = 0; first < count; first += ivf->batch)
        search_batch(ivf, workspace_of(ivf, worker),
                     (search){codes + first, routes + first * ivf->probes,
                              KM_MIN(ivf->batch, count - first), labels + first, distances + first,
                              NOT_CENTERS});
}

void km_ivf_label(km_ivf *ivf, size_t worker, const km_rows *rows, uint32_t *labels)
{
    workspace *work = workspace_of(ivf, worker);
    for (size_t first = 0; first < rows->count; first += ivf->batch)
        search_batch(ivf, work,
                     (search){work->pointers, NULL,
                              code_batch(ivf, work, rows, first, KM_ROW_LEVELS, work->codes),
                              labels + first, work->distances, NOT_CENTERS});
}

static void find_neighbors(void *context, size_t worker, size_t task)
{
    const placement *job = context;
    workspace *work = workspace_of(job->ivf, worker);
    size_t first = task * job->ivf->batch;
    size_t count = point_at(job->ivf, work, code_of(job->ivf, first), job->ivf->count - first);
    search_batch(
        job->ivf, work,
        (search){work->pointers, NULL, count, job->labels + first, job->distances + first, first});
}

void km_ivf_neighbors(km_ivf *ivf, uint32_t *neighbors, float *distances, km_pool *pool)
{
    km_pool_for(pool, (ivf->count + ivf->batch - 1) / ivf->batch, find_neighbors,
                &(placement){ivf, .labels = neighbors, .distances = distances});
}
