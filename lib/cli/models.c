#include "cli/models.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "cli/reading.h"
#include "fit/sparse.h"
#include "fit/start.h"
#include "model/envelope.h"
#include "sql/queries.h"

bool km_model_recognize(km_text start)
{
    return km_envelope_recognize(KM_ENVELOPE_MODEL, start) ||
           km_sql_result_recognize(start, KM_SQL_MODEL_TAG);
}

bool km_state_recognize(km_text start)
{
    return km_envelope_recognize(KM_ENVELOPE_STATE, start) ||
           km_sql_result_recognize(start, KM_SQL_STATE_TAG);
}

km_model *km_read_model(km_stream *stream)
{
    bool sql =
        km_sql_result_recognize(km_stream_peek(stream, KM_RECOGNIZE_BYTES), KM_SQL_MODEL_TAG);
    return (sql ? km_sql_model_read : km_model_read)(stream);
}

static km_state *read_state(km_stream *stream)
{
    km_text start = km_stream_peek(stream, KM_RECOGNIZE_BYTES);
    if (start.size == 0)
        km_fail("%s: empty where a state was expected; did its producer fail?", stream->name);
    if (!km_state_recognize(start))
        km_fail("%s: expected a state, as km-step writes, but found %s", stream->name,
                km_model_recognize(start) ? "a model" : "other data, or a damaged one");
    return (km_sql_result_recognize(start, KM_SQL_STATE_TAG) ? km_sql_state_read
                                                             : km_state_read)(stream);
}

static void merge_pair(void *context)
{
    km_state **pair = context;
    km_state_merge(pair[0], pair[1]);
}

void km_read_states(km_stream *stream, km_state **total)
{
    do {
        km_state *pair[] = {*total, read_state(stream)};
        if (!*total) {
            *total = pair[1];
            continue;
        }
        km_error error;
        bool merged = km_try(merge_pair, pair, &error);
        km_state_free(pair[1]);
        if (!merged)
            km_fail("%s: %s", stream->name, error.text);
    } while (km_stream_peek(stream, 1).size > 0);
}

static void collect_centers(void *context, size_t worker, const km_block *block)
{
    km_buffer *centers = context;
    size_t bytes = block->rows.dim * sizeof(double);
    (void)worker;
    if (block->first_row + block->rows.count > KM_MAX_K)
        km_fail("there are more centers than the limit of %d", KM_MAX_K);
    for (size_t i = 0; block->rows.sparse && i < block->rows.count; i++) {
        km_sparse center = km_sparse_scaled(&block->rows.sparse[i], 1);
        km_buffer_append(centers, &center, sizeof center);
    }
    for (size_t i = 0; !block->rows.sparse && i < block->rows.count; i++) {
        km_rows_get(&block->rows, i, (double *)km_buffer_reserve(centers, bytes));
        centers->size += bytes;
    }
}

/* Raw centers have no width of their own. It is --dim, or that of the rows or states given. */
static size_t width_of_raw_centers(km_args *args, const km_inputs *centers)
{
    size_t dim = km_arg_integer(args, "dim", args->states_dim, 1, KM_MAX_FEATURES);
    if (dim == 0 && (args->tool->shared & KM_OPTIONS_INPUT) && centers != &args->inputs) {
        km_require_input(args);
        km_read_options options = km_open_read_options(args, 0);
        options.quiet = true;
        km_inputs view = {args->inputs.paths, 1, km_inputs_view(&args->inputs)};
        km_reader *reader = km_reader_open(&view, &options, NULL);
        dim = km_reader_schema(reader)->width;
        km_reader_close(reader);
    }
    if (dim == 0)
        km_fail("--centers-format needs --dim here, the number of values in a center");
    return dim;
}

static km_model *read_centers(km_args *args, km_inputs *input, km_schema **as_read)
{
    km_read_options options = {.format = km_arg(args, "centers-format"),
                               .missing = "error",
                               .header = km_arg_given(args, "header"),
                               .no_header = km_arg_given(args, "no-header"),
                               .centers = true,
                               .quiet = true,
                               .index_base = km_arg(args, "index-base"),
                               .wants = KM_WANT_SPARSE};
    char dim[24];
    if (options.format) {
        snprintf(dim, sizeof dim, "%zu", width_of_raw_centers(args, input));
        options.dim = dim;
    }
    km_reader *reader = km_reader_open(input, &options, NULL);
    km_buffer centers = {0};
    km_scan scan = {.block_rows = 64, .visit = collect_centers, .context = &centers};
    size_t count = km_reader_scan(reader, NULL, &scan).rows;
    if (count == 0)
        km_fail("%s: neither a model nor centers: it has no rows", input->paths[0]);
    const km_schema *read = km_reader_schema(reader);
    km_schema *schema =
        km_schema_new(read->width, read->named ? (const char *const *)read->names : NULL);
    const km_metric *metric = km_default_settings().metric;
    schema->sparse = read->sparse;
    schema->indexing = read->indexing;
    km_model *model =
        read->sparse
            ? km_sparse_start_from_centers(schema, metric, (km_sparse *)centers.bytes, count)
            : km_start_from_centers(schema, metric, (double *)centers.bytes, count);
    if (as_read && !read->sparse)
        *as_read = km_schema_copy(read);
    km_reader_close(reader);
    if (!schema->sparse)
        free(centers.bytes);
    return model;
}

static km_model *read_model(km_args *args, km_inputs *input, km_schema **as_read)
{
    km_text start = km_inputs_peek(input, KM_RECOGNIZE_BYTES);
    if (km_state_recognize(start))
        km_fail("%s: this is a state, not a model; km-update makes a model of it", input->paths[0]);
    if (!km_model_recognize(start))
        return read_centers(args, input, as_read);
    km_stream *stream = km_inputs_open(input, 0);
    km_model *model = km_read_model(stream);
    km_stream_close(stream);
    return model;
}

km_model *km_open_model_from(km_args *args, km_inputs *input)
{
    return read_model(args, input, NULL);
}

km_model *km_open_start(km_args *args, km_schema **as_read)
{
    const char *path = km_arg(args, "from");
    return read_model(args, &(km_inputs){.paths = &path, .count = 1}, as_read);
}

static const char *model_path(const km_args *args)
{
    if (!km_arg_given(args, "model"))
        km_fail("-c MODEL is required; see %s --help", args->tool->name);
    return km_arg(args, "model");
}

/* Centers do not say how they are compared, so --metric does. A model knows. */
static km_model *with_metric(km_model *model, const char *name, const char *path)
{
    if (!name || strcmp(name, model->settings.metric->name) == 0)
        return model;
    const km_metric *metric = km_metric_named(km_method_named(NULL), name);
    if (!km_model_is_centers(model))
        km_fail("--metric %s: %s is a model, and its metric is %s", name, path,
                model->settings.metric->name);
    /* Scales taken from the rows at hand would differ from shard to shard. */
    if (metric->standardizes)
        km_fail("--metric %s needs the spread of the fitted table, which centers do not hold; give "
                "-c the model, or make one: km-fit --from CENTERS --metric %s --max-iter 0 TABLE",
                name, name);
    km_clusters *given = &model->fits->clusters;
    km_schema *schema = km_schema_copy(model->schema);
    km_model *measured =
        given->sparse ? km_sparse_start_from_centers(schema, metric, given->sparse, given->count)
                      : km_start_from_centers(schema, metric, given->centers, given->count);
    given->sparse = NULL;
    km_model_free(model);
    return measured;
}

km_model *km_open_model(km_args *args)
{
    const char *path = model_path(args);
    km_model *model = km_open_model_from(args, &(km_inputs){.paths = &path, .count = 1});
    return with_metric(model, km_arg(args, "metric"), path);
}

bool km_open_pending(km_args *args)
{
    const char *path = model_path(args);
    km_inputs input = {.paths = &path, .count = 1};
    km_text start = km_inputs_peek(&input, KM_RECOGNIZE_BYTES);
    /* Raw centers have no width without rows, and need none: all their passes lie ahead. */
    if (km_arg_given(args, "centers-format") && start.size > 0 && !km_model_recognize(start)) {
        km_stream_close(input.first);
        return true;
    }
    km_model *model = km_open_model_from(args, &input);
    bool pending = !km_model_finished(model);
    km_model_free(model);
    return pending;
}

void km_require_finished(const km_args *args, const km_model *model)
{
    if (!km_model_finished(model) && !km_model_is_centers(model) &&
        !km_arg_given(args, "unfinished"))
        km_fail("the model is still being fitted; finish it with km-fit -c, or give --unfinished");
}

const km_fit *km_pick_fit(const km_args *args, const km_model *model)
{
    size_t least = model->fits[0].k, most = model->fits[model->fit_count - 1].k;
    size_t k = km_arg_integer(args, "clusters", least == most ? least : model->best_k, 1, KM_MAX_K);
    if (k == 0 && km_model_finished(model)) {
        k = km_model_suggested_k(model);
        if (args->verbosity >= 0)
            km_note("no k is clearly best; using the suggestion, k = %zu. Pick another with -k", k);
    }
    if (k == 0)
        km_fail("the model has several k, from %zu to %zu, and no clear best; pick one with -k",
                least, most);
    const km_fit *fit = km_model_fit(model, k);
    if (fit)
        return fit;
    if (least == most)
        km_fail("-k %zu: the model has only k = %zu", k, least);
    km_fail("-k %zu: not among the model's k, which run from %zu to %zu", k, least, most);
}

km_state *km_open_states(km_args *args)
{
    km_require_input(args);
    km_state *total = NULL;
    size_t index = 0;
    do {
        km_stream *stream = km_inputs_open(&args->inputs, index);
        km_read_states(stream, &total);
        km_stream_close(stream);
    } while (++index < args->inputs.count);
    km_state_round(total);
    args->states_dim = total->dim;
    return total;
}
