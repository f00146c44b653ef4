#include "table/sparse/adapt.h"

#include <stdlib.h>

#include "base/memory.h"
#include "table/sparse/rows.h"

void km_sparse_require_narrow(size_t width, const char *need)
{
    if (width > KM_MAX_FEATURES)
        km_fail("%s needs dense rows, and %zu features are past their limit of %d", need, width,
                KM_MAX_FEATURES);
}

km_schema *km_sparse_dense_schema(const km_schema *schema, const char *need)
{
    size_t width = km_indexing_width(&schema->indexing);
    km_sparse_require_narrow(width, need);
    km_schema *dense = km_schema_new(width, NULL);
    const km_origin *origin = &schema->origin;
    dense->indexing = schema->indexing;
    dense->indexing.base = km_indexing_base(&schema->indexing);
    dense->id_name = km_copy_string(schema->id_name);
    dense->weight_name = km_copy_string(schema->weight_name);
    dense->missing = schema->missing;
    dense->needs_direction = schema->needs_direction;
    dense->origin.na = km_copy_string(origin->na);
    if (origin->columns <= 1)
        return dense;
    dense->origin.fields = dense->origin.columns = origin->columns + width - 1;
    dense->origin.features = km_alloc(width, sizeof(size_t));
    for (size_t j = 0; j < width; j++)
        dense->origin.features[j] = j;
    dense->origin.id = origin->id == KM_NO_COLUMN ? origin->id : origin->id + width - 1;
    dense->origin.weight =
        origin->weight == KM_NO_COLUMN ? origin->weight : origin->weight + width - 1;
    return dense;
}

/* What keeps a new table's rows from staying sparse, or NULL. */
static const char *dense_need(const km_read_options *options)
{
    if (options->dense_need)
        return options->dense_need;
    if (options->columns || options->exclude)
        return options->columns ? "--columns" : "--exclude";
    return options->wants & KM_WANT_SPARSE ? NULL : "this";
}

static void look_through(km_source *source, km_indexing *met)
{
    km_chunk *chunk = km_alloc(1, sizeof *chunk);
    while (source->format && source->format->sparse && source->layout.field_count && !chunk->last) {
        km_sparse_next(source, chunk);
        if (source->indexing.base == KM_OPEN_BASE)
            km_indexing_meet(met, &chunk->sparse.met);
    }
    km_chunk_drop_bytes(chunk);
    km_chunk_release(chunk);
    free(chunk);
    km_source_close(source);
}

/* The indexes in this input and all later ones, which are read once more for that. */
static km_indexing look_ahead(km_reader *reader, km_source *source)
{
    if (reader->ahead.base == KM_OPEN_BASE)
        return reader->ahead;
    km_request request = *source->request;
    request.options.quiet = true;
    reader->ahead.base = KM_OPEN_BASE;
    km_bytes_require_file(&source->bytes);
    km_source *again = km_alloc(1, sizeof *again);
    *again = (km_source){source->name, &request,
                         km_bytes_slice(source->bytes, source->name, 0, source->bytes->size),
                         .format = source->format};
    again->format->open(again);
    look_through(again, &reader->ahead);
    for (size_t i = reader->opened; i < reader->inputs->count; i++) {
        struct stat file;
        const char *path = reader->inputs->paths[i];
        if (strcmp(path, "-") == 0 || (stat(path, &file) == 0 && !S_ISREG(file.st_mode)))
            km_source_fail(
                source, 0,
                "the pipe %s follows, and cannot be read twice; give --index-base and --dim", path);
        look_through(km_source_open(km_stream_open(path), &request), &reader->ahead);
    }
    return reader->ahead;
}

/* Rows for a table that libsvm did not give must prove their base, as they may be only some. */
static size_t proved_base(const km_source *source, km_indexing met, size_t width)
{
    if (!met.has_zero && met.end > 0 && met.end <= width)
        km_source_fail(
            source, 0,
            "its indexes could start at 0 or at 1, and the model does not tell; give --index-base");
    return !met.has_zero;
}

static void stand_in(km_source *source)
{
    const km_schema *schema = source->request->schema;
    source->stand_in = km_copy(source->request, 1, sizeof *source->request);
    source->stand_in->schema = km_sparse_dense_schema(schema, "an input that is not sparse");
    source->stand_in->fresh = false;
    source->request = source->stand_in;
}

void km_sparse_adapt(km_reader *reader, km_source *source)
{
    const km_request *request = source->request;
    const km_schema *schema = request->schema;
    const char *need = dense_need(&request->options);
    km_indexing *own = &source->indexing, table = schema ? schema->indexing : (km_indexing){0};
    bool sparse = source->gives_sparse = schema ? schema->sparse : source->format->sparse && !need;
    if (!sparse && !source->format->sparse)
        return;
    if (sparse && source->format->sparse && (request->options.columns || request->options.exclude))
        km_source_fail(source, 0,
                       "--columns and --exclude do not combine with a model of sparse rows");
    /* As for any vector, --auto means cosine, and no more. */
    reader->request.needs_direction |=
        sparse && request->options.automatic && request->options.vector_direction;
    reader->request.options.automatic &= !sparse;
    size_t width = !schema ? request->dim : sparse || table.stated ? table.stated : schema->width;
    if (own->stated && width && own->stated != width)
        km_source_fail(source, 0, "it has %zu features, but %zu are expected", own->stated, width);
    own->stated = own->stated ? own->stated : width;

    if (table.base == KM_OPEN_BASE && !request->fresh)
        table.base = table.has_zero ? 0 : request->index_base;
    if (own->base == KM_OPEN_BASE)
        own->base = request->index_base;
    if (own->base == KM_OPEN_BASE && table.as_written)
        own->base = table.base;
    else if (own->base == KM_OPEN_BASE && schema)
        own->base = proved_base(source, look_ahead(reader, source),
                                sparse ? km_indexing_width(&table) : width);
    if (!schema && !sparse && (own->base == KM_OPEN_BASE || !own->stated)) {
        km_indexing met = look_ahead(reader, source);
        km_indexing_meet(own, &met);
        km_indexing_settle(own);
        own->stated = km_indexing_width(own);
    }
    if (sparse && schema && table.base == KM_OPEN_BASE && own->base != KM_OPEN_BASE)
        km_source_fail(source, 0, "libsvm beside another format needs --index-base");
    source->shift = !sparse  ? -(ptrdiff_t)own->base
                    : schema ? (ptrdiff_t)table.base - (ptrdiff_t)own->base
                             : 0;
    if (!source->format->sparse) {
        stand_in(source);
    } else if (!sparse) {
        km_sparse_require_narrow(own->stated, need ? need : "an earlier input");
        km_sparse_give_dense(source, own->stated);
    }
}
