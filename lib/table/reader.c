#include "table/reader.h"

#include <stdlib.h>
#include <strings.h>

#include "base/memory.h"
#include "table/columns/late_names.h"
#include "table/feed.h"

enum { TINY_BYTES = 16 << 10 };

struct km_reader {
    km_inputs *inputs;
    size_t opened;
    km_source *current; /* NULL between inputs */
    km_request request;
    char *header; /* for text that has none, from another input */

    /* As the first input that has columns set them. */
    km_schema *own_schema;
    km_encoding encoding;
    const km_row_format *empty_format; /* of the first that has none */
    char *id_name;
    bool weighted;
    size_t field_count;
    char **field_names; /* with KM_WANT_RECORDS */
    size_t watched_count;
    char **watched_names;
    size_t *watched;
};

static char *column_name(const km_layout *layout, size_t column)
{
    return column == KM_NO_COLUMN ? NULL : km_copy_string(layout->columns[column].name);
}

static char *id_name(const km_source *source)
{
    const km_schema *schema = source->request->schema;
    if (source->plan.id == KM_NO_COLUMN || source->layout.named ||
        km_layout_field(&source->layout, source->plan.id)->content == KM_IDS)
        return column_name(&source->layout, source->plan.id);
    return km_copy_string(schema && schema->id_name ? schema->id_name : "id");
}

static km_unit *units_of(const km_source *source)
{
    km_unit *units = NULL;
    for (size_t j = 0; j < source->plan.dim; j++) {
        km_unit unit = km_layout_field(&source->layout, source->plan.features[j])->unit;
        if (unit && !units)
            units = km_alloc(source->plan.dim, sizeof *units);
        if (unit)
            units[j] = unit;
    }
    return units;
}

static km_schema *describe(const km_source *source)
{
    const km_layout *layout = &source->layout;
    const km_plan *plan = &source->plan;
    const char **names = km_alloc(plan->dim, sizeof *names);
    for (size_t i = 0; i < plan->dim; i++)
        names[i] = layout->columns[plan->features[i]].name;
    km_schema *schema = km_schema_new(plan->dim, names);
    free(names);
    schema->named = layout->named;
    schema->id_name = id_name(source);
    schema->weight_name = column_name(layout, plan->weight);
    bool has_magic = source->format->text || source->format->recognize;
    schema->origin = (km_origin){
        .fields = layout->field_count,
        .columns = layout->column_count,
        .features = km_copy(plan->features, plan->dim, sizeof *plan->features),
        .units = units_of(source),
        .listed = source->request->options.columns != NULL,
        .id = plan->id,
        .weight = plan->weight,
        .dialect = layout->dialect,
        .format = has_magic ? NULL : km_copy_string(source->format->name),
        .skip = layout->skip,
        .skip_checksum = layout->skip_checksum,
        .header_checksum = layout->header_checksum,
    };
    return schema;
}

static void adopt_schema(km_reader *reader, km_schema *schema)
{
    schema->missing = reader->request.missing;
    schema->needs_direction = reader->request.needs_direction;
    schema->origin.na = km_copy_string(reader->request.na);
    reader->request.schema = reader->own_schema = schema;
}

/* In the order of km_block's `records`, where a packed file's id comes first. */
static char **list_fields(const km_source *source)
{
    const km_layout *layout = &source->layout;
    const km_schema *schema = source->request->schema;
    size_t count = layout->field_count;
    const char **names = km_alloc(count, sizeof *names);
    for (size_t i = 0; i < count; i++)
        names[i] = layout->fields[i].name;
    for (size_t i = 0; !layout->named && count == layout->column_count && i < schema->width; i++)
        names[source->plan.features[i]] = schema->names[i];
    size_t shift = !source->format->text && layout->fields[count - 1].content == KM_IDS;
    char **listed = km_alloc(count, sizeof *listed);
    for (size_t i = 0; i < count; i++)
        listed[i] = km_copy_string(names[(i + count - shift) % count]);
    free(names);
    return listed;
}

static void free_names(char **names, size_t count)
{
    for (size_t i = 0; names && i < count; i++)
        free(names[i]);
    free(names);
}

static bool borrow_header(km_reader *reader, km_source *source, km_error *error)
{
    if (!reader->request.fresh || source->layout.named || !source->layout.dialect.delimiter)
        return true;
    if (!reader->header)
        reader->header = km_header_find(reader->inputs, reader->opened, source);
    return !reader->header || km_header_lend(reader->header, &source->layout, error);
}

static bool plan_first(km_reader *reader, km_source *source, km_error *error)
{
    km_request *request = &reader->request;
    km_plan *plan = &source->plan;
    if (!borrow_header(reader, source, error) ||
        !(request->fresh ? km_plan_choose : km_plan_match)(plan, &source->layout, request, error) ||
        !km_plan_settle_notation(plan, &source->layout, request, error))
        return false;
    if (request->fresh) {
        adopt_schema(reader, describe(source));
        if (!request->options.quiet)
            km_plan_announce(plan, &source->layout, request->options.verbose);
    }
    reader->encoding = (km_encoding){source->format, source->type, source->layout.dialect.delimiter,
                                     source->layout.named};
    reader->id_name = id_name(source);
    reader->weighted = plan->weight != KM_NO_COLUMN;
    reader->field_count = source->layout.field_count;
    if (request->options.wants & KM_WANT_RECORDS)
        reader->field_names = list_fields(source);
    reader->watched_count = plan->watched_count;
    reader->watched = km_copy(plan->watched, plan->watched_count, sizeof *plan->watched);
    reader->watched_names = km_alloc(plan->watched_count, sizeof *reader->watched_names);
    for (size_t i = 0; i < plan->watched_count; i++)
        reader->watched_names[i] = column_name(&source->layout, plan->watched[i]);
    return true;
}

/* A column that the first input left out for being empty must stay so in the others. */
static void watch_again(const km_reader *reader, km_source *source)
{
    const km_layout *layout = &source->layout;
    km_plan *plan = &source->plan;
    bool by_name = layout->named && reader->own_schema->named;
    free(plan->watched);
    plan->watched = km_alloc(reader->watched_count, sizeof *plan->watched);
    for (size_t i = 0; i < reader->watched_count; i++) {
        size_t column = reader->watched[i];
        if (by_name)
            column = km_layout_find(layout, reader->watched_names[i], column);
        else if (layout->column_count != reader->own_schema->origin.columns)
            break;
        if (column != KM_NO_COLUMN)
            plan->watched[plan->watched_count++] = column;
    }
}

static bool has_same_fields(const km_reader *reader, const km_source *source)
{
    bool same = source->layout.field_count == reader->field_count;
    if (!same || !source->layout.named || !reader->encoding.header)
        return same;
    char **names = list_fields(source);
    for (size_t i = 0; i < reader->field_count; i++)
        same &= strcasecmp(names[i], reader->field_names[i]) == 0;
    free_names(names, reader->field_count);
    return same;
}

static bool plan_later(km_reader *reader, km_source *source, km_error *error)
{
    unsigned wants = reader->request.options.wants;
    if (!km_plan_match(&source->plan, &source->layout, &reader->request, error) ||
        !km_plan_settle_notation(&source->plan, &source->layout, &reader->request, error))
        return false;
    if (reader->watched_count > 0)
        watch_again(reader, source);
    if (!reader->id_name)
        source->plan.id = KM_NO_COLUMN;
    if (!reader->weighted)
        source->plan.weight = KM_NO_COLUMN;
    if (reader->weighted && source->plan.weight == KM_NO_COLUMN)
        return km_error_set(error, "it has no weights, but the first input has");
    if ((wants & KM_WANT_IDS) && reader->id_name && source->plan.id == KM_NO_COLUMN)
        return km_error_set(error, "it has no ids, but the first input has \"%.200s\"",
                            reader->id_name);
    return !(wants & KM_WANT_RECORDS) || has_same_fields(reader, source) ||
           km_error_set(error, "its columns differ from the first input's, so they cannot be "
                               "listed under one header");
}

/* Passes over inputs that have no columns. Leaves `current` NULL at the end. */
static void open_next(km_reader *reader)
{
    while (!reader->current && reader->opened < reader->inputs->count) {
        km_stream *stream = km_inputs_open(reader->inputs, reader->opened++);
        km_source *source = reader->current = km_source_open(stream, &reader->request);
        km_error error;
        if (*source->error.text)
            return;
        bool good = km_header_check_late(source, &error);
        if (good && source->layout.field_count == 0) {
            if (!reader->header)
                reader->header = km_header_of(source);
            if (!reader->empty_format)
                reader->empty_format = source->format;
            km_source_close(source);
            reader->current = NULL;
        } else if (!good ||
                   !(reader->encoding.format ? plan_later : plan_first)(reader, source, &error)) {
            km_source_fail(source, 0, "%s", error.text);
        }
    }
}

km_reader *km_reader_open(km_inputs *inputs, const km_read_options *options, const km_schema *known)
{
    km_reader *reader = km_alloc(1, sizeof *reader);
    reader->inputs = inputs;
    km_request_init(&reader->request, options, known);
    open_next(reader);
    if (reader->current && *reader->current->error.text)
        km_fail("%s", reader->current->error.text);
    if (!reader->request.schema) {
        adopt_schema(reader, km_schema_new(0, NULL));
        reader->own_schema->origin.lone_header = km_copy_string(reader->header);
    }
    if (!reader->current) {
        const km_row_format *format = reader->request.format;
        format = format ? format : reader->empty_format;
        reader->encoding = km_encoding_of(format ? format->name : "csv", KM_F64);
        reader->id_name = km_copy_string(reader->request.schema->id_name);
    }
    return reader;
}

void km_reader_close(km_reader *reader)
{
    if (!reader)
        return;
    km_source_close(reader->current);
    km_request_release(&reader->request);
    km_schema_free(reader->own_schema);
    for (size_t i = 0; i < reader->watched_count; i++)
        free(reader->watched_names[i]);
    free(reader->watched_names);
    free(reader->watched);
    free(reader->header);
    free(reader->id_name);
    free_names(reader->field_names, reader->field_count);
    free(reader);
}

const km_schema *km_reader_schema(const km_reader *reader)
{
    return reader->request.schema;
}

const char *km_reader_id_name(const km_reader *reader)
{
    return reader->id_name;
}

const char *const *km_reader_fields(const km_reader *reader, size_t *count)
{
    *count = reader->field_count;
    return (const char *const *)reader->field_names;
}

km_encoding km_reader_encoding(const km_reader *reader)
{
    return reader->encoding;
}

bool km_feed_cut(km_reader *reader, km_chunk *chunk, size_t rows)
{
    open_next(reader);
    km_source *source = chunk->source = reader->current;
    if (!source)
        return false;
    chunk->records = 0;
    chunk->last = false;
    if (*source->error.text)
        chunk->failed = true;
    else
        source->format->cut(source, chunk, rows);
    if (chunk->failed)
        reader->opened = reader->inputs->count;
    if (chunk->last || chunk->failed)
        reader->current = NULL;
    return true;
}

double km_feed_fraction(const km_reader *reader)
{
    double within = reader->current ? km_bytes_fraction(reader->current->bytes) : 1;
    if (within < 0)
        return -1;
    return ((double)reader->opened - 1 + within) / (double)reader->inputs->count;
}

bool km_feed_is_tiny(const km_reader *reader)
{
    const km_bytes *bytes = reader->current ? reader->current->bytes : NULL;
    return reader->opened == reader->inputs->count &&
           (!bytes || (bytes->ended && bytes->position + bytes->rest.size < TINY_BYTES));
}

static km_row_counts scan_reader(const km_table *table, km_pool *pool, const km_scan *scan)
{
    return km_reader_scan(table->state, pool, scan);
}

km_table km_reader_table(km_reader *reader)
{
    return (km_table){scan_reader, reader, NULL};
}
