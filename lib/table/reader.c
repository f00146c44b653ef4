#include <stdlib.h>
#include <strings.h>

#include "base/memory.h"
#include "table/late_names.h"
#include "table/reader_state.h"
#include "table/sparse/adapt.h"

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
    schema->marks = plan->marks ? km_plan_feature_marks(plan, layout, source->request) : NULL;
    schema->id_name = id_name(source);
    schema->weight_name = column_name(layout, plan->weight);
    bool has_magic =
        source->format->text || source->format->recognize || km_indexing_is_used(&source->indexing);
    schema->sparse = source->gives_sparse;
    schema->indexing = source->indexing;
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

/* A packed file's id is its last field, but reads best in front. */
static size_t listed_field(const km_source *source, size_t place)
{
    size_t count = source->layout.field_count;
    bool shifted = !source->format->text && source->layout.fields[count - 1].content == KM_IDS;
    return (place + count - shifted) % count;
}

static const char **list_fields(const km_source *source)
{
    const km_layout *layout = &source->layout;
    const km_schema *schema = source->request->schema;
    size_t count = layout->field_count, shift = (count - listed_field(source, 0)) % count;
    const char **names = km_alloc(count, sizeof *names);
    for (size_t i = 0; i < count; i++)
        names[i] = layout->fields[listed_field(source, i)].name;
    for (size_t i = 0; !layout->named && count == layout->column_count && i < schema->width; i++)
        names[(source->plan.features[i] + shift) % count] = schema->names[i];
    return names;
}

static void add_text(km_source *source, size_t column, bool whole_field)
{
    /* The list doubles whenever its length is a power of two. */
    if ((source->text_count & (source->text_count - 1)) == 0)
        source->texts = km_resize(source->texts, 2 * source->text_count + 1, sizeof *source->texts);
    source->texts[source->text_count++] = (km_text_column){column, whole_field};
}

static void add_wanted_texts(km_source *source, unsigned wants)
{
    const km_layout *layout = &source->layout;
    if ((wants & KM_WANT_SIDES) && source->gives_sparse) {
        for (size_t i = 1; source->format->sparse && i < layout->column_count; i++)
            add_text(source, i, false);
        return;
    }
    if ((wants & KM_WANT_IDS) && source->plan.id != KM_NO_COLUMN)
        add_text(source, source->plan.id, false);
    if (source->plan.truth != KM_NO_COLUMN)
        add_text(source, source->plan.truth, false);
    for (size_t i = 0; (wants & KM_WANT_RECORDS) && i < layout->column_count; i++) {
        size_t column =
            (i + layout->column_count - (listed_field(source, 0) > 0)) % layout->column_count;
        if (layout->columns[column].element == 0)
            add_text(source, column, true);
    }
}

/* The defaults of --auto, which depend on the columns. */
static void settle_automatic(km_request *request, const km_source *source)
{
    bool vector = km_plan_is_vector(&source->plan, &source->layout);
    if (source->left_out && !vector && !request->options.quiet)
        km_note("--auto: the table was packed without text that km-pack --auto keeps: %s",
                source->left_out);
    request->needs_direction |= vector && request->options.vector_direction;
    if (!request->options.missing && !request->needs_direction)
        request->missing = KM_MISSING_MEDIAN;
}

static void adopt_extras(km_reader *reader, const km_source *source)
{
    const km_schema *known = reader->request.schema;
    km_schema *schema = describe(source);
    free(schema->marks);
    schema->marks = km_alloc(schema->width, sizeof *schema->marks);
    for (size_t j = 0; j < schema->width; j++)
        schema->marks[j] =
            j < known->width ? km_schema_marks(known, j) : KM_MARK_TEXT | KM_MARK_IGNORED;
    adopt_schema(reader, schema);
}

static void plan_first(km_reader *reader, km_source *source)
{
    km_request *request = &reader->request;
    km_layout *layout = &source->layout;
    if (request->fresh && !layout->named && layout->dialect.delimiter && reader->header)
        km_header_lend(reader->header, layout);
    (request->fresh ? km_plan_choose : km_plan_match)(&source->plan, layout, source->request);
    km_plan_settle_notation(&source->plan, layout, source->request);
    if (request->options.wants & KM_WANT_EXTRAS) {
        km_plan_add_extras(&source->plan, layout, &request->options);
        adopt_extras(reader, source);
        request->options.columns = request->options.exclude = NULL;
    } else if (request->fresh) {
        if (request->options.automatic)
            settle_automatic(request, source);
        adopt_schema(reader, describe(source));
        if (!request->options.quiet && !source->gives_sparse)
            km_plan_announce(&source->plan, layout, &request->options);
    }
    reader->first = source;
    reader->shared.first = layout;
    km_type widest = KM_U8; /* the wider comes first */
    for (size_t j = 0; j < source->plan.dim; j++)
        widest = KM_MIN(widest, km_layout_field(layout, source->plan.features[j])->type);
    reader->encoding = (km_encoding){source->format, KM_MAX(source->type, widest),
                                     layout->dialect.delimiter, layout->named};
    reader->id_name = id_name(source);
    if (request->options.wants & KM_WANT_RECORDS)
        reader->field_names = list_fields(source);
    add_wanted_texts(source, request->options.wants);
}

/* Where a later source has a column of the first, or KM_NO_COLUMN. */
static size_t find_again(const km_layout *first, const km_layout *layout, size_t column)
{
    if (first->named && layout->named)
        return km_layout_find(layout, first->columns[column].name, column);
    return layout->column_count == first->column_count ? column : KM_NO_COLUMN;
}

/* A column that the first input left out for being empty must stay so in the others. */
static void watch_again(const km_source *first, km_source *source)
{
    km_plan *plan = &source->plan;
    plan->watched = km_resize(plan->watched, first->plan.watched_count, sizeof *plan->watched);
    for (size_t i = 0; i < first->plan.watched_count; i++) {
        size_t column = find_again(&first->layout, &source->layout, first->plan.watched[i]);
        if (column != KM_NO_COLUMN)
            plan->watched[plan->watched_count++] = column;
    }
}

static bool has_same_fields(const km_reader *reader, const km_source *source)
{
    bool same = source->layout.field_count == reader->first->layout.field_count;
    if (!same || !source->layout.named || !reader->encoding.header)
        return same;
    const char **names = list_fields(source);
    for (size_t i = 0; i < source->layout.field_count; i++)
        same &= strcasecmp(names[i], reader->field_names[i]) == 0;
    free(names);
    return same;
}

/* Inputs that state their columns must agree in them, or the first would choose for the rest. */
static void require_agreement(const km_source *first, const km_source *source)
{
    const km_request *request = source->request;
    if (request->fresh && !request->options.columns && first->format == source->format &&
        source->format->holds_text && !source->format->element.size &&
        first->layout.field_count - first->layout.path_fields !=
            source->layout.field_count - source->layout.path_fields)
        km_fail("it has %zu columns, but %s has %zu; choose with --columns",
                source->layout.field_count, first->name, first->layout.field_count);
    for (size_t j = 0; !source->gives_sparse && j < source->plan.dim; j++) {
        const km_field *then = km_layout_field(&first->layout, first->plan.features[j]),
                       *now = km_layout_field(&source->layout, source->plan.features[j]);
        if (then->elements && now->elements && then->elements != now->elements)
            km_fail("column \"%.200s\" has a length of %zu, but of %zu in %s", now->name,
                    now->elements, then->elements, first->name);
    }
    for (size_t i = 0; (request->options.wants & KM_WANT_TYPES) && i < source->text_count; i++) {
        const km_field *then = km_layout_field(&first->layout, first->texts[i].column),
                       *now = km_layout_field(&source->layout, source->texts[i].column);
        if (then->sql_type && now->content != KM_EMPTY &&
            !(now->sql_type && strcmp(then->sql_type, now->sql_type) == 0))
            km_fail("column \"%.200s\" is not of the type %s, as it is in %s", now->name,
                    then->sql_type, first->name);
    }
}

static void plan_later(km_reader *reader, km_source *source)
{
    const km_source *first = reader->first;
    km_plan *plan = &source->plan;
    unsigned wants = reader->request.options.wants;
    km_plan_match(plan, &source->layout, source->request);
    km_plan_settle_notation(plan, &source->layout, source->request);
    if (first->plan.watched_count > 0)
        watch_again(first, source);
    if (!reader->id_name)
        plan->id = KM_NO_COLUMN;
    if (first->plan.weight == KM_NO_COLUMN)
        plan->weight = KM_NO_COLUMN;
    else if (plan->weight == KM_NO_COLUMN)
        km_fail("it has no weights, but the first input has");
    if ((wants & KM_WANT_IDS) && reader->id_name && plan->id == KM_NO_COLUMN)
        km_fail("it has no ids, but the first input has \"%.200s\"", reader->id_name);
    /* Where the order of fields means nothing, they are listed in that of the first input. */
    bool by_name = source->format->holds_text && first->layout.named &&
                   source->layout.field_count == first->layout.field_count;
    if ((wants & KM_WANT_RECORDS) && !by_name && !has_same_fields(reader, source))
        km_fail("its columns differ from the first input's, so they cannot be listed under one "
                "header");
    add_wanted_texts(source, by_name ? wants & ~KM_WANT_RECORDS : wants);
    for (size_t i = source->text_count; i < first->text_count; i++) {
        size_t column = find_again(&first->layout, &source->layout, first->texts[i].column);
        if (column == KM_NO_COLUMN)
            km_fail("there is no column \"%.200s\", which the first input has",
                    first->layout.columns[first->texts[i].column].name);
        add_text(source, column, first->texts[i].whole_field);
    }
    if (source->text_count != first->text_count)
        km_fail("its rows have labels, but those of the first input have none");
    require_agreement(first, source);
}

/* Its failures do not name the source. */
static void plan_current(void *context)
{
    km_reader *reader = context;
    km_header_check_late(reader->current);
    if (reader->current->layout.field_count > 0)
        (reader->first ? plan_later : plan_first)(reader, reader->current);
}

void km_reader_open_next(km_reader *reader)
{
    while (!reader->current && reader->opened < reader->inputs->count) {
        km_stream *stream = km_inputs_open(reader->inputs, reader->opened++);
        km_source *source = reader->current = km_source_open(stream, &reader->request);
        const km_layout *layout = &source->layout;
        if (!reader->header && layout->field_count == 0)
            reader->header = km_header_of(source);
        else if (!reader->header && !reader->request.schema && !layout->named &&
                 layout->dialect.delimiter)
            reader->header = km_header_find(reader->inputs, reader->opened, source);
        if (layout->field_count > 0)
            km_sparse_adapt(reader, source);
        km_error error;
        if (!km_try(plan_current, reader, &error))
            km_source_fail(source, 0, "%s", error.text);
        if (layout->field_count > 0)
            return;
        if (!reader->encoding.format)
            reader->encoding.format = source->format;
        km_source_close(source);
        reader->current = NULL;
    }
}

km_reader *km_reader_open(km_inputs *inputs, const km_read_options *options, const km_schema *known)
{
    km_reader *reader = km_alloc(1, sizeof *reader);
    reader->inputs = inputs;
    km_request_init(&reader->request, options, known);
    reader->request.shared = &reader->shared;
    reader->request.dictionary = km_dictionary_new();
    if (options->format)
        reader->encoding.format = reader->request.format = km_row_format_named(options->format);
    km_reader_open_next(reader);
    if (!reader->request.schema) {
        adopt_schema(reader, km_schema_new(0, NULL));
        reader->own_schema->origin.lone_header = km_copy_string(reader->header);
    }
    if (!reader->first) {
        const km_row_format *format = reader->encoding.format;
        reader->encoding = km_encoding_of(format ? format->name : "csv", KM_F64);
        reader->id_name = km_copy_string(reader->request.schema->id_name);
    }
    return reader;
}

void km_reader_close(km_reader *reader)
{
    if (!reader)
        return;
    if (reader->current != reader->first)
        km_source_close(reader->current);
    km_source_close(reader->first);
    if (reader->shared.state)
        reader->shared.close(reader->shared.state);
    km_dictionary_free(reader->request.dictionary);
    km_request_release(&reader->request);
    km_schema_free(reader->own_schema);
    free(reader->header);
    free(reader->id_name);
    free(reader->field_names);
    free(reader);
}

const char *km_reader_type(const km_reader *reader, const char *field)
{
    for (size_t i = 0; field && reader->first && i < reader->first->layout.field_count; i++)
        if (strcmp(reader->first->layout.fields[i].name, field) == 0)
            return reader->first->layout.fields[i].sql_type;
    return NULL;
}

const km_schema *km_reader_schema(const km_reader *reader)
{
    return reader->request.schema;
}

km_indexing km_reader_indexing(const km_reader *reader)
{
    km_indexing indexing = reader->request.schema->indexing;
    indexing.values = 0;
    km_indexing_meet(&indexing, &reader->met);
    return indexing;
}

km_dictionary *km_reader_dictionary(const km_reader *reader)
{
    return reader->request.dictionary;
}

const char *km_reader_id_name(const km_reader *reader)
{
    return reader->id_name;
}

const char *const *km_reader_fields(const km_reader *reader, size_t *count)
{
    *count = reader->first ? reader->first->layout.field_count : 0;
    return reader->field_names;
}

km_encoding km_reader_encoding(const km_reader *reader)
{
    return reader->encoding;
}
