#include "score/drift.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"

enum {
    LEAST_ROWS = 30,
    FIRST_ROWS = 256, /* all are looked at; later ones ever more thinly */
    MOST_NAMED = 8,
};

#define FARTHEST 3 /* standard deviations: a few wild rows are no drift */
#define SHRINKAGE 30

/* Weighted sums over the rows looked at. */
typedef struct {
    double scores, sizes; /* standard scores within FARTHEST, and absolute values */
    double far, gaps;     /* rows at about FARTHEST or beyond, and those that had a gap */
} feature_sums;

typedef struct {
    uint64_t rows;
    double example;
} unseen_levels;

struct km_drift {
    const km_model *model;
    km_scan inner;
    pthread_mutex_t lock;
    double weight, *row;
    feature_sums *sums;
    const km_transform *categories;
    unseen_levels *unseen; /* per value that `categories` takes */
};

static void count_unseen(km_drift *self, const km_rows *columns)
{
    const km_transform *categories = self->categories;
    for (size_t j = 0; j < categories->width; j++) {
        unseen_levels found = {0, NAN};
        for (size_t i = 0; categories->levels[j].count > 0 && i < columns->count; i++) {
            double value = km_rows_stored(columns, i, categories->takes[j].column);
            if (!km_levels_find(&categories->levels[j], value))
                found = (unseen_levels){found.rows + 1, fmin(found.example, value)};
        }
        if (found.rows == 0)
            continue;
        pthread_mutex_lock(&self->lock);
        unseen_levels *all = &self->unseen[j];
        *all = (unseen_levels){all->rows + found.rows,
                               fmin(all->rows ? all->example : NAN, found.example)};
        pthread_mutex_unlock(&self->lock);
    }
}

static void look_at(km_drift *self, const km_block *block)
{
    const km_rows *rows = &block->rows;
    const km_moments *fitted = &self->model->geometry.table;
    size_t taken =
        (size_t)((double)rows->count * FIRST_ROWS / (double)(block->first_row + rows->count));
    taken = KM_MIN(KM_MAX(taken, 1), rows->count);
    double stride = (double)rows->count / (double)taken;
    pthread_mutex_lock(&self->lock);
    for (size_t n = 0; n < taken; n++) {
        size_t i = (size_t)(((double)n + 0.999 * km_draw(block->first_row + n, 0)) * stride);
        double weight = stride * km_rows_weight(rows, i);
        km_rows_get(rows, i, self->row);
        self->weight += weight;
        for (size_t j = 0; j < rows->dim; j++) {
            double score = (self->row[j] - fitted->means[j]) / sqrt(fitted->variances[j]);
            self->sums[j].scores += weight * KM_MAX(KM_MIN(score, FARTHEST), -FARTHEST);
            self->sums[j].sizes += weight * fabs(self->row[j]);
            self->sums[j].far += fabs(score) > FARTHEST - 0.1 ? weight : 0;
            size_t column = self->model->pipeline.features[j].column;
            self->sums[j].gaps += isnan(km_rows_stored(&block->columns, i, column)) ? weight : 0;
        }
    }
    pthread_mutex_unlock(&self->lock);
}

static void visit(void *context, size_t worker, const km_block *block)
{
    km_drift *self = context;
    /* The fitted moments say nothing of rows without the weights that they were taken with. */
    bool comparable = block->rows.weights || !self->model->schema->weight_name;
    if (comparable && block->rows.count > 0 && !km_model_is_centers(self->model))
        look_at(self, block);
    if (self->categories)
        count_unseen(self, &block->columns);
    self->inner.visit(self->inner.context, worker, block);
}

km_drift *km_drift_watch(const km_model *model, km_scan *scan)
{
    size_t dim = model->geometry.dim;
    km_drift *self = km_alloc(1, sizeof *self);
    *self = (km_drift){model,
                       *scan,
                       PTHREAD_MUTEX_INITIALIZER,
                       .row = km_alloc(dim, sizeof(double)),
                       .sums = km_alloc(dim, sizeof(feature_sums)),
                       .categories = km_pipeline_find(&model->pipeline, &km_categories),
                       .unseen = km_alloc(dim, sizeof(unseen_levels))};
    scan->visit = visit;
    scan->context = self;
    return self;
}

/* How a feature differs, or NULL. */
static const char *difference(const km_drift *self, size_t j, uint64_t rows)
{
    const km_moments *fitted = &self->model->geometry.table;
    unsigned marks = self->model->pipeline.features[j].marks;
    double mean = fitted->means[j], size = self->sums[j].sizes / self->weight;
    double score = self->sums[j].scores / self->weight, chance = 3 / sqrt((double)rows);
    if (marks & KM_MARK_CATEGORY)
        return fabs(size - mean) > 0.5 + chance / 4 ? "other levels" : NULL;
    if (!km_moments_vary(fitted, j))
        return NULL;
    if (self->sums[j].gaps > 0.99 * self->weight)
        return "missing";
    if (fabs(score) > 1 + chance)
        return marks & KM_MARK_PLACE ? "elsewhere" : score > 0 ? "higher" : "lower";
    /* By Chebyshev's inequality, at most 12% of the fitted rows were that far out. */
    if (self->sums[j].far / self->weight > 0.14 + chance / 3)
        return "many far out";
    /* Cents that have become dollars lie less than a standard deviation below a skewed mean. */
    bool shrunk =
        size > 0 && size * SHRINKAGE < fabs(mean) && 4 * fabs(mean) > sqrt(fitted->variances[j]);
    return shrunk ? "far smaller" : NULL;
}

static void note_differences(const km_drift *self, uint64_t rows)
{
    const km_pipeline *pipeline = &self->model->pipeline;
    bool *named = km_alloc(pipeline->width, sizeof *named);
    km_buffer list = {0};
    size_t count = 0;
    for (size_t j = 0; j < pipeline->dim; j++) {
        size_t column = pipeline->features[j].column;
        const char *how = named[column] ? NULL : difference(self, j, rows);
        if (how && count++ < MOST_NAMED)
            km_buffer_printf(&list, "%s%.60s (%s)", list.size ? ", " : "",
                             pipeline->columns[column].name, how);
        named[column] |= how != NULL;
    }
    if (count > MOST_NAMED)
        km_buffer_printf(&list, " and %zu more", count - MOST_NAMED);
    if (count > 0)
        km_note("these rows differ from the fitted ones in %s; check their units, or refit",
                km_buffer_string(&list));
    free(list.bytes);
    free(named);
}

static void note_unseen(const km_drift *self, km_dictionary *dictionary)
{
    for (size_t j = 0; self->categories && j < self->categories->width; j++) {
        unseen_levels found = self->unseen[j];
        if (found.rows == 0)
            continue;
        char *example = km_level_name(found.example, dictionary);
        km_note("column \"%.200s\": %" PRIu64
                " row%s of a level that the fit never saw, such as \"%.60s\"",
                self->categories->takes[j].name, found.rows, km_plural(found.rows),
                example ? example : "...");
        free(example);
    }
}

void km_drift_finish(km_drift *drift, uint64_t rows, km_dictionary *dictionary, bool quiet)
{
    if (!quiet)
        note_unseen(drift, dictionary);
    if (!quiet && rows >= LEAST_ROWS && drift->weight > 0)
        note_differences(drift, rows);
    free(drift->row);
    free(drift->sums);
    free(drift->unseen);
    free(drift);
}

void km_drift_note_batch(const km_model *model, const km_moments *batch, uint64_t rows)
{
    const km_transform *categories = km_pipeline_find(&model->pipeline, &km_categories);
    if (!categories || km_pipeline_find(&model->pipeline, &km_unit_length))
        return;
    const double *share = batch->means;
    for (size_t j = 0; j < categories->width; j++) {
        size_t levels = categories->levels[j].count;
        double unseen = levels > 0;
        for (size_t i = 0; i < levels; i++)
            unseen -= share[i];
        share += KM_MAX(levels, 1);
        uint64_t count = (uint64_t)round(fmax(unseen, 0) * (double)rows);
        if (count > 0)
            km_note("column \"%.200s\": %s%" PRIu64 " row%s of a level that the fit never saw",
                    categories->takes[j].name, model->schema->weight_name ? "the weight of " : "",
                    count, km_plural(count));
    }
}
