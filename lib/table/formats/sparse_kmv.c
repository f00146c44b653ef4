/* A .kmv of sparse rows, as kmv(5) describes it. Its parts are chained as those of any other. */
#include <stdlib.h>

#include "base/memory.h"
#include "table/formats/kmv.h"
#include "table/formats/sparse.h"
#include "table/sparse/rows.h"

typedef struct {
    km_indexing indexing; /* with nothing met */
    bool sides;
    size_t id, weight; /* fields; 0 for none */
} head;

typedef struct {
    km_kmv_chain chain;
    uint64_t head_checksum, rows;
} reading;

static void wire_head(km_wire *wire, head *self)
{
    km_indexing_wire(wire, &self->indexing);
    km_wire_bool(wire, &self->sides);
    self->id = km_wire_count(wire, self->id, self->sides ? KM_SIDES : 0);
    self->weight = km_wire_count(wire, self->weight, self->sides ? KM_SIDES : 0);
}

static _Noreturn void damaged(const km_source *source)
{
    km_source_fail(source, 0, "the .kmv file is damaged: a part makes no sense");
}

/* Leaves the head unread, so that the file can be looked through first. */
void km_sparse_kmv_open(km_source *source)
{
    reading *state = source->state = km_alloc(1, sizeof *state);
    source->format = &km_sparse_kmv_format;
    km_kmv_part part = km_kmv_peek(source, &(km_kmv_chain){0});
    km_wire wire = {
        .in = km_text_after(km_bytes_peek(source->bytes, sizeof part + part.size), sizeof part)};
    km_kmv_check_body(source, &part, wire.in);
    state->head_checksum = part.checksum;
    head found = {0};
    wire_head(&wire, &found);
    if (wire.bad)
        damaged(source);
    source->type = part.type == KM_KMV_SPARSE ? KM_F64 : KM_F32;
    km_sparse_lay_out(source, found.indexing, found.sides);
    if (found.id)
        source->layout.fields[found.id].content = KM_IDS;
    if (found.weight)
        source->layout.fields[found.weight].content = KM_WEIGHTS;
}

static void read_end(km_source *source, km_chunk *chunk, km_wire wire)
{
    km_shard shard;
    km_indexing met = {0};
    km_indexing_wire(&wire, &met);
    km_wire_bytes(&wire, &shard, sizeof shard);
    if (wire.bad || (shard.count > 0 && !km_shard_is_valid(shard)))
        damaged(source);
    if (shard.count > 0)
        km_findings_add_shard(&source->findings, shard);
    met.values = 0;
    if (source->shift == 0)
        chunk->sparse.met = met;
}

static void cut_kmv(km_source *source, km_chunk *chunk, size_t rows)
{
    reading *state = source->state;
    (void)rows;
    bool starts = !state->chain.within_file;
    km_kmv_part part = km_kmv_peek(source, &state->chain);
    km_source_take(source, chunk, sizeof part + part.size);
    chunk->last &= !state->chain.within_file;
    km_text body = km_text_after(chunk->bytes, sizeof part);
    if (!starts && state->chain.within_file) {
        if (part.rows == 0 || part.rows > part.size)
            damaged(source);
        state->rows += chunk->records = (size_t)part.rows;
        return;
    }
    km_kmv_check_body(source, &part, body);
    if (starts && part.size > 0 && part.checksum != state->head_checksum)
        km_source_fail(source, 0,
                       "it joins .kmv files that differ in their columns; "
                       "name them one by one instead");
    if (!starts && part.rows != state->rows)
        damaged(source);
    if (!starts && part.size > 0)
        read_end(source, chunk, (km_wire){.in = body});
    state->rows = 0;
}

static void decode_kmv(const km_source *source, km_chunk *chunk)
{
    size_t count = chunk->places = chunk->records;
    if (count == 0)
        return;
    km_kmv_part part;
    km_text body = km_kmv_body(source, chunk, &part);
    if ((uintptr_t)body.bytes % sizeof(double) != 0)
        body = km_text_join(&chunk->sparse.raw, body, (km_text){0});
    size_t sides = source->layout.field_count > 1 ? count * KM_SIDES : 0;
    if (!km_packed_read(&body, count, source->type == KM_F64, &chunk->sparse.packed) ||
        sides > body.size / sizeof(uint32_t))
        damaged(source);
    const uint32_t *sizes = (const uint32_t *)body.bytes;
    body = km_text_after(body, sides * sizeof *sizes);
    for (size_t i = 0; i < sides; body = km_text_after(body, sizes[i++])) {
        if (sizes[i] > body.size)
            damaged(source);
        km_cells_add(&chunk->sparse.sides, (km_text){body.bytes, sizes[i]});
    }
}

typedef struct {
    km_output *output;
    const km_write_options *options;
    uint64_t rows, previous;
    km_buffer part;
} writing;

/* Writes what `part` holds after the room for its fields. */
static void write_part(writing *self, const char *tag, uint64_t rows)
{
    km_kmv_seal(&self->part, tag, rows, KM_KMV_SPARSE + self->options->encoding.type,
                &self->previous);
    km_output_drain(self->output, &self->part);
    self->part.size = sizeof(km_kmv_part);
}

static void *create_kmv(km_output *output, const km_write_options *options)
{
    writing *self = km_copy(&(writing){output, .options = options}, 1, sizeof *self);
    const km_schema *schema = options->schema;
    head own = {schema->indexing, options->sides, options->id_name ? schema->origin.id : 0,
                options->weight_name ? schema->origin.weight : 0};
    own.indexing.values = own.indexing.end = own.indexing.has_zero = 0;
    km_store_reset(&self->part, 1, sizeof(km_kmv_part));
    wire_head(&(km_wire){.out = &self->part}, &own);
    write_part(self, KM_KMV_MAGIC, 0);
    return self;
}

/* A frame's body, after its number of rows and its size. */
static void encode_kmv(const km_write_options *options, const km_rows *rows, const km_text *sides,
                       km_buffer *out)
{
    if (rows->count == 0)
        return;
    size_t start = out->size, sizes[] = {rows->count, 0};
    km_buffer_append(out, sizes, sizeof sizes);
    for (size_t i = 0; i < rows->count; i++)
        km_buffer_append(out, &rows->sparse[i].count, sizeof(uint32_t));
    for (size_t i = 0; i < rows->count; i++)
        km_buffer_append(out, rows->sparse[i].indexes, rows->sparse[i].count * sizeof(uint32_t));
    km_buffer_append(out, &(uint64_t){0}, (start - out->size) % sizeof(uint64_t));
    for (const km_sparse *row = rows->sparse; row < rows->sparse + rows->count; row++)
        km_array_encode(options,
                        &(km_rows){row->values, row->wide ? KM_F64 : KM_F32, 1, .dim = row->count},
                        NULL, out);
    km_buffer_append(out, &(uint64_t){0}, (start - out->size) % sizeof(uint64_t));
    for (size_t i = 0; options->sides && i < rows->count * KM_SIDES; i++)
        km_buffer_append(out, &(uint32_t){(uint32_t)sides[i].size}, sizeof(uint32_t));
    for (size_t i = 0; options->sides && i < rows->count * KM_SIDES; i++)
        km_buffer_append(out, sides[i].bytes, sides[i].size);
    sizes[1] = out->size - start - sizeof sizes;
    memcpy(out->bytes + start, sizes, sizeof sizes);
}

static void put_kmv(void *state, km_text encoded)
{
    writing *self = state;
    for (size_t sizes[2]; encoded.size > 0;
         encoded = km_text_after(encoded, sizeof sizes + sizes[1])) {
        memcpy(sizes, encoded.bytes, sizeof sizes);
        km_buffer_append(&self->part, encoded.bytes + sizeof sizes, sizes[1]);
        write_part(self, KM_KMV_ROWS, sizes[0]);
        self->rows += sizes[0];
    }
}

/* Values of 0 are not stored, but their indexes still tell the table's base and width. */
static void finish_kmv(void *state)
{
    writing *self = state;
    km_indexing met = self->options->schema->indexing;
    km_indexing_wire(&(km_wire){.out = &self->part}, &met);
    km_buffer_append(&self->part, &self->options->shard, sizeof(km_shard));
    write_part(self, KM_KMV_END, self->rows);
    free(self->part.bytes);
    free(self);
}

const km_row_format km_sparse_kmv_format = {
    .name = "kmv",
    .sparse = true,
    .open = km_sparse_kmv_open,
    .cut = cut_kmv,
    .decode = decode_kmv,
    .close = free,
    .holds_ids = true,
    .holds_shard = true,
    .encode = encode_kmv,
    .create = create_kmv,
    .put = put_kmv,
    .finish = finish_kmv,
};
