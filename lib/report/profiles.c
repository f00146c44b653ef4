#include "report/profiles.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/sort.h"
#include "report/json.h"
#include "report/segments.h"
#include "table/columns/names.h"

enum { MOST_CLUSTERS = 30, COMMON_LEVELS = 5, RAREST_SHARE = 25 /* one row in */ };

static uint64_t rows_with(const km_profile *profile, size_t group, size_t column, double value)
{
    const km_levels *levels = &km_profile_at(profile, group, column)->levels;
    size_t index = km_levels_find(levels, value);
    return index ? levels->items[index - 1].rows : 0;
}

/* Indexes of levels, commonest first. The caller frees them. */
static km_keyed *rank_levels(const km_levels *levels)
{
    km_keyed *ranks = km_alloc(levels->count + 1, sizeof *ranks);
    for (size_t i = 0; i < levels->count; i++)
        ranks[i] = (km_keyed){-(double)levels->items[i].rows, i};
    km_sort_by_key(ranks, levels->count);
    return ranks;
}

/* The columns in the order of the input, where the model's come first. The caller frees them. */
static km_keyed *order_columns(const km_schema *schema)
{
    km_keyed *order = km_alloc(schema->width, sizeof *order);
    for (size_t j = 0; j < schema->width; j++)
        order[j] =
            (km_keyed){(double)(schema->origin.features ? schema->origin.features[j] : j), j};
    km_sort_by_key(order, schema->width);
    return order;
}

/* An ignored column that the input lacks has another in its place. */
static bool is_repeated(const km_keyed *order, size_t i)
{
    return i > 0 && order[i].key == order[i - 1].key;
}

/* A line of the table. */
typedef struct {
    size_t column;
    enum { MEAN, MEDIAN, LEVEL } kind;
    const km_level *level;
} line;

/* The commonest levels of all rows, and each cluster's own commonest. */
static void list_levels(km_buffer *lines, const km_profile *profile, size_t column, bool complete)
{
    const km_levels *all = &km_profile_at(profile, profile->groups - 1, column)->levels;
    bool *shown = km_alloc(all->count + 1, sizeof *shown); /* from 1, as km_levels_find counts */
    for (size_t g = 0; g < profile->groups; g++) {
        const km_levels *own = &km_profile_at(profile, g, column)->levels;
        km_keyed *ranks = rank_levels(own);
        size_t most = complete ? own->count : own == all ? COMMON_LEVELS : 1;
        for (size_t i = 0; i < KM_MIN(most, own->count); i++) {
            const km_level *level = &own->items[ranks[i].index];
            bool common = level->rows > 1 && level->rows * RAREST_SHARE >= profile->rows[g];
            shown[km_levels_find(all, level->value)] |=
                complete || common || all->count <= COMMON_LEVELS;
        }
        free(ranks);
    }
    for (size_t i = 0; i < all->count; i++)
        if (shown[i + 1])
            km_buffer_append(lines, &(line){column, LEVEL, &all->items[i]}, sizeof(line));
    free(shown);
}

static km_contrast contrast_of(const km_profile *profile, const line *lines, size_t count)
{
    size_t k = profile->groups - 1;
    km_contrast self = km_contrast_make(k, count);
    km_feature *features = km_alloc(count, sizeof *features);
    self.features = features;
    for (size_t j = 0; j < count; j++) {
        line own = lines[j];
        const char *name = profile->schema->names[own.column];
        features[j] =
            (km_feature){own.kind == LEVEL ? km_format("%s=%s", name, own.level->name)
                                           : km_copy_string(own.kind == MEAN ? name : "  median"),
                         own.column, .marks = own.kind == LEVEL ? KM_MARK_CATEGORY : 0};
        for (size_t g = k + 1; g-- > 0;) {
            const km_profile_cell *cell = km_profile_at(profile, g, own.column);
            double value = own.kind == MEAN ? cell->mean : cell->median;
            if (own.kind == LEVEL)
                value = (double)rows_with(profile, g, own.column, own.level->value) /
                        (double)profile->rows[g];
            if (g == k) {
                self.means[j] = value;
                self.deviations[j] =
                    own.kind == LEVEL ? sqrt(value * (1 - value)) : cell->deviation;
                continue;
            }
            double score = (value - self.means[j]) / self.deviations[j];
            self.centers[g * count + j] = value;
            self.scores[g * count + j] = own.kind != MEDIAN && isfinite(score) ? score : 0;
        }
        /* The spread of a skewed column would round its usual values away. */
        double usual = fabs(km_profile_at(profile, k, own.column)->median);
        if (usual > 0)
            self.deviations[j] = fmin(self.deviations[j], usual);
    }
    return self;
}

static double share_of(const km_profile *profile, size_t number)
{
    return profile->weights[number] / profile->weights[profile->groups - 1];
}

static void write_sizes(km_buffer *out, const km_profile *profile, const km_contrast *contrast,
                        size_t clusters)
{
    const km_fit *fit = profile->fit;
    uint32_t *order = km_fit_order(fit);
    km_tabular *table = km_tabular_begin(out, KM_TABULAR_ALIGNED, "cluster", "rows", "share",
                                         "at fit", "set apart by (vs all rows)", NULL);
    for (size_t number = 0; number < clusters; number++) {
        km_tabular_count(table, number);
        km_tabular_count(table, profile->rows[number]);
        km_tabular_figure(table, km_figure_share(share_of(profile, number)).text);
        km_tabular_figure(table, km_fit_is_measured(fit)
                                     ? km_figure_share(fit->clusters.priors[order[number]]).text
                                     : "-");
        if (profile->rows[number] > 0)
            km_segment_traits(table, contrast, number, 4);
        else
            km_tabular_end_row(table);
    }
    km_tabular_end(table);
    free(order);
}

static void add_name(km_buffer *list, const char *name)
{
    km_buffer_append_string(list, list->size ? ", " : "");
    km_append_name(list, name, SIZE_MAX);
}

/* Returns the table's lines, and names the columns that get none. */
static km_buffer list_lines(const km_profile *profile, bool complete, km_buffer *codes,
                            km_buffer *earlier)
{
    const km_schema *schema = profile->schema;
    km_keyed *order = order_columns(schema);
    const char **names = km_alloc(schema->width, sizeof *names);
    bool *appended = km_alloc(schema->width, sizeof *appended);
    for (size_t i = 0; i < schema->width; i++)
        names[i] = schema->names[order[i].index];
    km_names_mark_appended(names, schema->width, appended);
    if (schema->id_name && schema->named && km_schema_find(schema, schema->id_name) == SIZE_MAX)
        add_name(codes, schema->id_name);
    km_buffer lines = {0};
    for (size_t i = 0; i < schema->width; i++) {
        size_t column = order[i].index, before = lines.size;
        if (is_repeated(order, i))
            continue;
        bool own = appended[i] && (km_schema_marks(schema, column) & KM_MARK_IGNORED);
        if (!own && km_profile_has_levels(profile, column))
            list_levels(&lines, profile, column, complete);
        else if (!own && (complete || !km_profile_has_codes(profile, column)))
            km_buffer_append(&lines, (line[]){{column, MEAN, NULL}, {column, MEDIAN, NULL}},
                             2 * sizeof(line));
        if (lines.size == before)
            add_name(own ? earlier : codes, names[i]);
    }
    free(appended);
    free(names);
    free(order);
    return lines;
}

void km_report_profile(km_buffer *out, const km_profile *profile, bool complete)
{
    km_buffer unlisted = {0}, earlier = {0},
              lines = list_lines(profile, complete, &unlisted, &earlier);
    size_t count = lines.size / sizeof(line), k = profile->groups - 1;
    size_t clusters = complete ? k : KM_MIN(k, MOST_CLUSTERS), *all = km_alloc(count, sizeof *all);
    km_contrast contrast = contrast_of(profile, (const line *)lines.bytes, count);
    km_buffer_printf(out, "%s in %s.\n\n", km_figure_counted(profile->rows[k], "row").text,
                     km_figure_counted(k, "cluster").text);
    write_sizes(out, profile, &contrast, clusters);
    km_buffer_printf(out, "\nMeans, medians%s and shares of levels:\n",
                     profile->sampled ? " (of a sample)" : "");
    km_segment_values(out, &contrast, all, km_contrast_features(&contrast, count, all), clusters);
    if (unlisted.size > 0)
        km_buffer_printf(out, "\nNot listed, as codes or for their many levels: %s.\n",
                         km_buffer_string(&unlisted));
    if (earlier.size > 0)
        km_buffer_printf(out, "%sNot listed, as km-assign's own: %s.\n", unlisted.size ? "" : "\n",
                         km_buffer_string(&earlier));
    if (clusters < k)
        km_buffer_printf(out, "\nkm-profile --all lists all %zu clusters.\n", k);
    for (size_t j = 0; j < count; j++)
        free(contrast.features[j].name);
    free((void *)contrast.features);
    km_contrast_release(&contrast);
    free(all);
    free(earlier.bytes);
    free(unlisted.bytes);
    free(lines.bytes);
}

static void write_cell_json(km_json *json, const km_profile *profile, size_t number, size_t column)
{
    const km_profile_cell *cell = km_profile_at(profile, number, column);
    km_json_begin_object(json, profile->schema->names[column]);
    if (km_profile_has_levels(profile, column)) {
        km_keyed *ranks = rank_levels(&cell->levels);
        km_json_begin_object(json, "levels");
        for (size_t i = 0; i < cell->levels.count; i++)
            km_json_count(json, cell->levels.items[ranks[i].index].name,
                          cell->levels.items[ranks[i].index].rows);
        km_json_end(json);
        free(ranks);
    } else {
        km_json_number(json, "mean", cell->mean);
        km_json_number(json, "median", cell->median);
    }
    km_json_end(json);
}

void km_report_profile_json(km_buffer *out, const km_profile *profile)
{
    const km_fit *fit = profile->fit;
    km_keyed *columns = order_columns(profile->schema);
    uint32_t *order = km_fit_order(fit);
    km_json json = {.out = out};
    km_json_begin_object(&json, NULL);
    km_json_count(&json, "rows", profile->rows[profile->groups - 1]);
    km_json_bool(&json, "medians_exact", !profile->sampled);
    km_json_begin_array(&json, "clusters");
    for (size_t number = 0; number + 1 < profile->groups; number++) {
        km_json_begin_object(&json, NULL);
        km_json_count(&json, "rows", profile->rows[number]);
        km_json_number(&json, "share", share_of(profile, number));
        km_json_number(&json, "fitted_share",
                       km_fit_is_measured(fit) ? fit->clusters.priors[order[number]] : NAN);
        km_json_begin_object(&json, "columns");
        for (size_t i = 0; i < profile->schema->width; i++)
            if (!is_repeated(columns, i))
                write_cell_json(&json, profile, number, columns[i].index);
        km_json_end(&json);
        km_json_end(&json);
    }
    km_json_end(&json);
    km_json_end(&json);
    free(order);
    free(columns);
}

void km_report_crosstab(km_buffer *out, const km_profile *profile, km_tabular_style style)
{
    size_t column = profile->schema->width - 1, k = profile->groups - 1;
    const km_levels *classes = &km_profile_at(profile, k, column)->levels;
    if (classes->overflowed)
        km_fail("--crosstab: the column has more classes than the %zu that fit", classes->most);
    km_tabular *table = km_tabular_begin(out, style, NULL);
    km_tabular_text(table, profile->schema->names[column]);
    for (size_t number = 0; number < k; number++)
        km_tabular_count(table, number);
    km_tabular_end_row(table);
    for (size_t i = 0; i < classes->count; i++) {
        km_tabular_text(table, classes->items[i].name);
        for (size_t number = 0; number < k; number++)
            km_tabular_count(table, rows_with(profile, number, column, classes->items[i].value));
        km_tabular_end_row(table);
    }
    km_tabular_end(table);
}
