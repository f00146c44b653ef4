/* Models in tables, as km-sql(1) describes them. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "sql/queries.h"

enum { ROWS_PER_INSERT = 4096, PIECE_BYTES = 2048 };

typedef struct {
    km_sql *sql;
    const km_model *model;
    const char *name;   /* quoted */
    const char *insert; /* what starts a statement, for the table in hand */
    size_t rows;        /* so far in that table */
} store;

/* `values` are those after the model's name. */
static void add_row(store *self, const char *values)
{
    bool first = self->rows % ROWS_PER_INSERT == 0;
    km_sql_put(self->sql, "%s%s\n  (%s, %s)", first && self->rows ? ";\n" : "",
               first ? self->insert : ",", self->name, values);
    self->rows++;
}

static void add_summary(store *self, const km_fit *fit)
{
    const km_model *model = self->model;
    km_sql *sql = self->sql;
    add_row(self, km_sql_piece(sql, "%zu, %d, %s, %s, %" PRIu64 ", %" PRIu64 ", %zu, %d, %s",
                               fit->k, model->fit_count == 1 || model->best_k == fit->k,
                               km_sql_string(sql, model->settings.method->name),
                               km_sql_string(sql, model->settings.metric->name), model->counts.rows,
                               model->counts.skipped, fit->iterations, fit->converged,
                               km_sql_number(sql, fit->clusters.objective)));
}

/* Most rows have a key that starts with k, and then two numbers. */
static void add_pair(store *self, const km_fit *fit, const char *key, double first, double second)
{
    km_sql *sql = self->sql;
    add_row(self, km_sql_piece(sql, "%zu, %s, %s, %s", fit->k, key, km_sql_number(sql, first),
                               km_sql_number(sql, second)));
}

static void add_clusters(store *self, const km_fit *fit)
{
    const km_clusters *clusters = &fit->clusters;
    for (size_t c = 0; c < clusters->count; c++)
        add_pair(
            self, fit,
            km_sql_piece(self->sql, "%" PRIu32 ", %" PRIu64, fit->numbers[c], clusters->sizes[c]),
            clusters->weights[c], clusters->priors[c]);
}

static void add_centers(store *self, const km_fit *fit)
{
    size_t dim = self->model->geometry.dim;
    for (size_t i = 0; i < fit->clusters.count * dim; i++) {
        const char *name = km_sql_string(self->sql, self->model->pipeline.features[i % dim].name);
        add_pair(self, fit,
                 km_sql_piece(self->sql, "%" PRIu32 ", %zu, %s", fit->numbers[i / dim], i % dim + 1,
                              name),
                 fit->clusters.centers[i], fit->clusters.variances[i]);
    }
}

static void add_history(store *self, const km_fit *fit)
{
    for (size_t i = 0; i < fit->iterations; i++)
        add_pair(self, fit, km_sql_piece(self->sql, "%zu", i + 1), fit->history[i].objective,
                 fit->history[i].mean_variance);
}

static void add_file(store *self, const km_fit *fit)
{
    if (fit > self->model->fits)
        return;
    km_buffer file = km_model_encode(self->model);
    for (size_t at = 0; at < file.size; at += PIECE_BYTES) {
        km_text piece = {file.bytes + at, KM_MIN(PIECE_BYTES, file.size - at)};
        add_row(self, km_sql_piece(self->sql, "%zu, %s", at / PIECE_BYTES + 1,
                                   km_sql_hex(self->sql, piece)));
    }
    free(file.bytes);
}

/* Without transactions, the file comes last: a store that broke off cannot be loaded. */
static const struct {
    const char *name;
    const char *columns; /* after `model`, with their types: $1 is float64 and $2 is text */
    void (*add_fit)(store *self, const km_fit *fit);
} tables[] = {
    {"km_models",
     "k INTEGER, best INTEGER, method $2, metric $2, row_count BIGINT, skipped BIGINT, "
     "iterations INTEGER, converged INTEGER, objective $1",
     add_summary},
    {"km_clusters", "k INTEGER, cluster INTEGER, size BIGINT, weight $1, prior $1", add_clusters},
    {"km_centers", "k INTEGER, cluster INTEGER, feature INTEGER, name $2, mean $1, variance $1",
     add_centers},
    {"km_history", "k INTEGER, iteration INTEGER, objective $1, mean_variance $1", add_history},
    {"km_files", "piece INTEGER, bytes $2", add_file},
};

static const char *without_types(km_sql *sql, const char *columns)
{
    km_buffer names = {0};
    for (const char *at = columns; at; at = strchr(at + 1, ','))
        km_buffer_append(&names, at, (size_t)(strchr(at + (at == columns ? 0 : 2), ' ') - at));
    return km_sql_keep(sql, &names);
}

static const char *quoted_name(km_sql *sql, const char *name)
{
    if (!name || !*name)
        km_fail("give the model's name in the database with --name");
    return km_sql_string(sql, name);
}

void km_sql_store(km_sql *sql, const char *name, const km_model *model)
{
    const km_sql_dialect *dialect = sql->dialect;
    name = quoted_name(sql, name);
    km_sql_setup(sql, dialect->script_setup);
    km_sql_put(sql, "%s", dialect->transactions ? "BEGIN;\n" : "");
    for (size_t t = 0; t < KM_LENGTH(tables); t++)
        km_sql_put(sql, "CREATE TABLE IF NOT EXISTS %s (model %s, %s)%s;\n%s;\n", tables[t].name,
                   dialect->text_type,
                   km_sql_expand(sql, tables[t].columns, dialect->real_type, dialect->text_type),
                   dialect->table_options ? dialect->table_options : "",
                   km_sql_expand(sql, dialect->forget, tables[t].name, name));
    for (size_t t = 0; t < KM_LENGTH(tables); t++) {
        store self = {sql, model, name,
                      .insert =
                          km_sql_piece(sql, "INSERT INTO %s (model, %s) VALUES", tables[t].name,
                                       without_types(sql, tables[t].columns))};
        for (size_t i = 0; i < model->fit_count; i++)
            tables[t].add_fit(&self, &model->fits[i]);
        km_sql_put(sql, "%s", self.rows ? ";\n" : "");
    }
    km_sql_put(sql, "%s", dialect->transactions ? "COMMIT;\n" : "");
}

void km_sql_load(km_sql *sql, const char *name)
{
    name = quoted_name(sql, name);
    km_sql_setup(sql, sql->dialect->result_setup);
    /* The first line makes a result even where no model has the name. */
    km_sql_lines lines[] = {
        {.kind = KM_SQL_FILE},
        {KM_SQL_FILE, .item = "piece", .bytes = "bytes",
         .from = km_sql_piece(sql, "km_files WHERE model = %s", name)},
        {KM_SQL_CENTER, "k", "cluster", NULL, (const char *[]){"feature", "mean"}, 2,
         km_sql_piece(sql, "km_centers WHERE model = %s", name)},
    };
    km_sql_result_of(sql, KM_SQL_MODEL_TAG, lines, KM_LENGTH(lines));
}

static bool matches_center(const km_sql_line *line, const double *center, size_t dim)
{
    double position = km_sql_value(line, 0);
    if (!(position >= 1 && position <= (double)dim))
        return false;
    /* SQLite may miss the last bits of a number that it reads or prints. The file has them all. */
    double mean = center[(size_t)position - 1];
    return fabs(km_sql_value(line, 1) - mean) <= 1e-14 * fabs(mean) + 0x1p-1000;
}

/* Whether the lines up to `end` are the model's centers, so that no edit goes unnoticed. */
static bool matches_centers(const km_model *model, const km_sql_line *line, const km_sql_line *end)
{
    size_t dim = model->geometry.dim;
    bool same = true;
    for (const km_fit *fit = model->fits; fit < model->fits + model->fit_count; fit++) {
        uint32_t *order = km_fit_order(fit);
        for (size_t i = 0; same && i < fit->clusters.count * dim; i++, line += same)
            same = line < end && line->part == (int64_t)fit->k &&
                   line->item == (int64_t)(i / dim) &&
                   matches_center(line, fit->clusters.centers + order[i / dim] * dim, dim);
        free(order);
    }
    return same && line == end;
}

km_model *km_sql_model_read(km_stream *stream)
{
    km_sql_result result = km_sql_result_read(stream, KM_SQL_MODEL_TAG);
    if (km_stream_peek(stream, 1).size > 0)
        km_fail("%s: other text follows the model", stream->name);
    km_stream file = {.fd = -1, .name = stream->name, .ended = true};
    const km_sql_line *line = result.lines, *end = line + result.count;
    for (; line < end && line->kind == KM_SQL_FILE; line++)
        km_buffer_append(&file.ahead, line->bytes.bytes, line->bytes.size);
    if (file.ahead.size == 0)
        km_fail("%s: the database holds no model of that name", stream->name);
    km_model *model = km_model_read(&file);
    if (!matches_centers(model, line, end))
        km_fail("%s: km_centers was edited after the model was stored; to start from other "
                "centers, give them to --from as a table",
                stream->name);
    free(file.ahead.bytes);
    km_sql_result_release(&result);
    return model;
}
