#include "score/profile.h"

#include <stdlib.h>

#include "base/memory.h"
#include "prepare/auto.h"
#include "prepare/quantiles.h"
#include "table/columns/names.h"

enum {
    SAMPLE_BYTES = 24 << 20, /* for the medians of all groups */
    MOST_SAMPLED = 20000,
    LEAST_SAMPLED = 16,
    ALL_LEVELS = 1 << 18, /* in all cells */
    MOST_LEVELS = 4000,
    FEW_LEVELS = 20,
};

km_profile *km_profile_new(const km_fit *fit, const km_schema *schema, km_pool *pool)
{
    size_t groups = fit->clusters.count + 1, width = schema->width, texts = 1;
    km_require_memory((double)groups * (double)width *
                          (sizeof(km_profile_cell) + LEAST_SAMPLED * sizeof(double)),
                      "this profile");
    km_profile *self = km_alloc(1, sizeof *self);
    *self = (km_profile){fit,
                         km_schema_copy(schema),
                         groups,
                         km_alloc(groups, sizeof(uint64_t)),
                         km_alloc(groups, sizeof(double)),
                         km_alloc(groups * width, sizeof(km_profile_cell)),
                         .assigner = km_assigner_make(&fit->clusters, pool),
                         .samples = km_alloc(groups, sizeof(km_sample *))};
    km_turnstile_init(&self->turnstile);
    size_t sampled = SAMPLE_BYTES / groups / (width * sizeof(double) + sizeof(km_sample_entry));
    for (size_t g = 0; g < groups; g++)
        self->samples[g] =
            km_sample_new(width, KM_MAX(KM_MIN(sampled, MOST_SAMPLED), LEAST_SAMPLED));
    for (size_t j = 0; j < width; j++)
        texts += km_schema_marks(schema, j) & KM_MARK_TEXT;
    size_t most =
        (size_t)fmax(fmin(ALL_LEVELS / ((double)groups * (double)texts), MOST_LEVELS), FEW_LEVELS);
    for (size_t i = 0; width > 0 && i < groups * width; i++) {
        unsigned marks = km_schema_marks(schema, i % width);
        self->cells[i].levels.most = marks & KM_MARK_CATEGORY ? MOST_LEVELS
                                     : marks & KM_MARK_TEXT   ? most
                                                              : 0;
    }
    return self;
}

void km_profile_free(km_profile *profile)
{
    for (size_t i = 0; i < profile->groups * profile->schema->width; i++)
        km_levels_clear(&profile->cells[i].levels);
    for (size_t g = 0; g < profile->groups; g++)
        km_sample_free(profile->samples[g]);
    km_assigner_release(&profile->assigner);
    km_turnstile_destroy(&profile->turnstile);
    km_schema_free(profile->schema);
    free(profile->samples);
    free(profile->cells);
    free(profile->weights);
    free(profile->rows);
    free(profile);
}

static void add_row(km_profile *self, size_t group, const double *row, km_sample_entry entry)
{
    self->rows[group]++;
    self->weights[group] += entry.weight;
    if (entry.key <= km_sample_threshold(self->samples[group]))
        km_sample_offer(self->samples[group], entry, row);
    km_profile_cell *cell = km_profile_at(self, group, 0);
    for (size_t j = 0; j < self->schema->width; j++, cell++) {
        km_level *level = cell->levels.overflowed ? NULL : km_levels_take(&cell->levels, row[j]);
        if (level)
            level->rows++;
        cell->texts += km_is_code(row[j]);
        if (isnan(row[j]) || km_is_code(row[j]))
            continue;
        cell->origin = cell->numbers++ ? cell->origin : row[j];
        double offset = row[j] - cell->origin;
        cell->weight += entry.weight;
        cell->offsets += entry.weight * offset;
        cell->squares += entry.weight * offset * offset;
    }
}

static void visit(void *context, size_t worker, const km_block *block)
{
    km_profile *self = context;
    uint32_t *labels = km_alloc(block->rows.count, sizeof *labels);
    double *row = km_alloc(self->schema->width, sizeof *row);
    km_assign(&self->assigner, worker, &block->rows, (km_assignment){.labels = labels});
    km_turnstile_wait(&self->turnstile, block->index);
    for (size_t i = 0; i < block->rows.count; i++) {
        uint64_t hash = km_mix(block->first_row + i);
        km_sample_entry entry = {km_draw(hash, 1), hash, km_rows_weight(&block->rows, i), 1};
        km_rows_get(&block->columns, i, row);
        add_row(self, self->fit->numbers[labels[i]], row, entry);
        add_row(self, self->groups - 1, row, entry);
    }
    km_turnstile_pass(&self->turnstile);
    free(row);
    free(labels);
}

km_scan km_profile_scan(km_profile *profile)
{
    size_t dim = KM_MAX(profile->schema->width, profile->fit->clusters.geometry->dim);
    return (km_scan){km_block_rows(dim), .visit = visit, .context = profile};
}

static double median_of(const km_sample *sample, size_t column)
{
    size_t count = km_sample_size(sample);
    double *values = km_alloc(2 * count + 1, sizeof *values), *weights = values + count;
    for (size_t i = 0; i < count; i++) {
        double value = km_sample_row_at(sample, i)[column];
        values[i] = km_is_code(value) ? NAN : value;
        weights[i] = km_sample_entry_at(sample, i)->weight;
    }
    km_rows rows = {values, KM_F64, count, 1, .weights = weights};
    km_sorted_column sorted = km_sort_column(&rows, 0);
    double median = km_median(&sorted);
    free(sorted.values);
    free(values);
    return median;
}

void km_profile_finish(km_profile *profile, km_dictionary *dictionary)
{
    for (size_t g = 0; g < profile->groups; g++) {
        km_sample_sort(profile->samples[g]);
        profile->sampled |= km_sample_size(profile->samples[g]) < profile->rows[g];
        for (size_t j = 0; j < profile->schema->width; j++) {
            km_profile_cell *cell = km_profile_at(profile, g, j);
            double shift = cell->numbers ? cell->offsets / cell->weight : NAN;
            cell->mean = cell->origin + shift;
            cell->deviation = sqrt(fmax(cell->squares / cell->weight - shift * shift, 0));
            cell->median = cell->numbers ? median_of(profile->samples[g], j) : NAN;
            km_levels_name(&cell->levels, dictionary);
        }
    }
}

bool km_profile_has_codes(const km_profile *profile, size_t column)
{
    const char *name = profile->schema->names[column];
    return (km_schema_marks(profile->schema, column) & KM_MARK_IGNORED) &&
           (km_name_classify(name) == KM_NAME_ID || km_names_labels(name));
}

bool km_profile_has_levels(const km_profile *profile, size_t column)
{
    const km_profile_cell *all = km_profile_at(profile, profile->groups - 1, column);
    bool few = !all->levels.overflowed && all->levels.count <= FEW_LEVELS;
    return (km_schema_marks(profile->schema, column) & KM_MARK_CATEGORY) ||
           (few && km_profile_has_codes(profile, column)) || all->texts > (few ? 0 : all->numbers);
}
