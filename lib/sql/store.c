/* Models in tables, as km-sql(1) describes them. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "sql/queries.h"

enum { ROWS_PER_INSERT = 4096, PIECE_BYTES = 2048 };

typedef struct store store;

typedef struct {
    const char *name;
    const char *columns;     /* after `model` */
    const char *definitions; /* the same with types: $1 is float64 and $2 is text */
    void (*add_fit)(store *self, const km_fit *fit);
} table;

struct store {
    km_sql *sql;
    const km_model *model;
    const char *name; /* quoted */
    const table *table;
    size_t rows; /* in the INSERT that is open */
};

static void end_insert(store *self)
{
    if (self->rows > 0)
        km_sql_put(self->sql, ";\n");
    self->rows = 0;
}

/* The caller writes the other values, and the closing parenthesis. */
static void begin_row(store *self)
{
    if (self->rows == ROWS_PER_INSERT)
        end_insert(self);
    if (self->rows++ == 0)
        km_sql_put(self->sql, "INSERT INTO %s (model, %s) VALUES", self->table->name,
                   self->table->columns);
    km_sql_put(self->sql, "%s\n  (%s, ", self->rows > 1 ? "," : "", self->name);
}

static void add_summary(store *self, const km_fit *fit)
{
    const km_model *model = self->model;
    km_sql *sql = self->sql;
    begin_row(self);
    km_sql_put(sql, "%zu, %d, %s, %s, %" PRIu64 ", %" PRIu64 ", %zu, %d, %s)", fit->k,
               model->fit_count == 1 || model->best_k == fit->k,
               km_sql_string(sql, model->settings.method->name),
               km_sql_string(sql, model->settings.metric->name), model->counts.rows,
               model->counts.skipped, fit->iterations, fit->converged,
               km_sql_number(sql, fit->clusters.objective));
}

static void add_clusters(store *self, const km_fit *fit)
{
    km_sql *sql = self->sql;
    for (size_t c = 0; c < fit->clusters.count; c++) {
        begin_row(self);
        km_sql_put(sql, "%zu, %" PRIu32 ", %" PRIu64 ", %s, %s)", fit->k, fit->numbers[c],
                   fit->clusters.sizes[c], km_sql_number(sql, fit->clusters.weights[c]),
                   km_sql_number(sql, fit->clusters.priors[c]));
    }
}

static void add_centers(store *self, const km_fit *fit)
{
    km_sql *sql = self->sql;
    const km_schema *schema = self->model->schema;
    for (size_t i = 0; i < fit->clusters.count * schema->width; i++) {
        begin_row(self);
        km_sql_put(sql, "%zu, %" PRIu32 ", %zu, %s, %s, %s)", fit->k,
                   fit->numbers[i / schema->width], i % schema->width + 1,
                   km_sql_string(sql, schema->names[i % schema->width]),
                   km_sql_number(sql, fit->clusters.centers[i]),
                   km_sql_number(sql, fit->clusters.variances[i]));
    }
}

static void add_history(store *self, const km_fit *fit)
{
    km_sql *sql = self->sql;
    for (size_t i = 0; i < fit->iterations; i++) {
        begin_row(self);
        km_sql_put(sql, "%zu, %zu, %s, %s)", fit->k, i + 1,
                   km_sql_number(sql, fit->history[i].objective),
                   km_sql_number(sql, fit->history[i].mean_variance));
    }
}

static void add_file(store *self)
{
    km_buffer file = km_model_encode(self->model);
    for (size_t at = 0; at < file.size; at += PIECE_BYTES) {
        km_text piece = {file.bytes + at, KM_MIN(PIECE_BYTES, file.size - at)};
        begin_row(self);
        km_sql_put(self->sql, "%zu, %s)", at / PIECE_BYTES + 1, km_sql_hex(self->sql, piece));
    }
    free(file.bytes);
}

/* Without transactions, the file comes last: a store that broke off cannot be loaded. */
static const table tables[] = {
    {"km_models", "k, best, method, metric, row_count, skipped, iterations, converged, objective",
     "k INTEGER, best INTEGER, method $2, metric $2, row_count BIGINT, skipped BIGINT, "
     "iterations INTEGER, converged INTEGER, objective $1",
     add_summary},
    {"km_clusters", "k, cluster, size, weight, prior",
     "k INTEGER, cluster INTEGER, size BIGINT, weight $1, prior $1", add_clusters},
    {"km_centers", "k, cluster, feature, name, mean, variance",
     "k INTEGER, cluster INTEGER, feature INTEGER, name $2, mean $1, variance $1", add_centers},
    {"km_history", "k, iteration, objective, mean_variance",
     "k INTEGER, iteration INTEGER, objective $1, mean_variance $1", add_history},
    {"km_files", "piece, bytes", "piece INTEGER, bytes $2", NULL},
};

static const char *quoted_name(km_sql *sql, const char *name)
{
    if (!name || !*name)
        km_fail("give the model's name in the database with --name");
    return km_sql_string(sql, name);
}

static void clear_table(store *self)
{
    km_sql *sql = self->sql;
    const km_sql_dialect *dialect = sql->dialect;
    km_sql_put(sql, "CREATE TABLE IF NOT EXISTS %s (model %s, %s)%s;\n", self->table->name,
               dialect->text_type,
               km_sql_expand(sql, self->table->definitions, dialect->real_type, dialect->text_type),
               dialect->table_options ? dialect->table_options : "");
    km_sql_put(sql, "%s;\n", km_sql_expand(sql, dialect->forget, self->table->name, self->name));
}

void km_sql_store(km_sql *sql, const char *name, const km_model *model)
{
    const km_sql_dialect *dialect = sql->dialect;
    store self = {sql, model, .name = quoted_name(sql, name)};
    km_sql_setup(sql, dialect->script_setup);
    km_sql_put(sql, "%s", dialect->transactions ? "BEGIN;\n" : "");
    for (self.table = tables; self.table < tables + KM_LENGTH(tables); self.table++)
        clear_table(&self);
    for (self.table = tables; self.table < tables + KM_LENGTH(tables); self.table++) {
        if (!self.table->add_fit)
            add_file(&self);
        for (size_t i = 0; self.table->add_fit && i < model->fit_count; i++)
            self.table->add_fit(&self, &model->fits[i]);
        end_insert(&self);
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
