/* Reading .kmv files. */
#include "table/formats/kmv.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/magic.h"
#include "base/memory.h"
#include "table/formats/array.h"

typedef struct {
    size_t dim;
    bool weighted, has_ids;
    size_t head_size; /* of the km_kmv_head, with its checksum */
    uint64_t head_checksum;
    uint64_t previous, rows;
    bool between_files, columnless, blanked;
} kmv_state;

static bool recognize_kmv(km_text start)
{
    return km_magic_kind(start) == 'V';
}

void km_kmv_head_wire(km_wire *wire, km_kmv_head *head)
{
    head->dim = km_wire_count(wire, head->dim, KM_MAX_FEATURES);
    km_wire_bool(wire, &head->named);
    if (km_wire_reading(wire))
        head->names = km_alloc(head->dim, sizeof *head->names);
    for (size_t i = 0; i < head->dim; i++) {
        km_wire_string(wire, &head->names[i]);
        km_wire_require(wire, head->names[i] != NULL);
    }
    km_wire_string(wire, &head->weight_name);
    km_wire_string(wire, &head->id_name);
}

static bool has_tag(const km_kmv_part *part, const char *tag)
{
    return memcmp(part->tag, tag, sizeof part->tag) == 0;
}

/* Looks at the next part's fields, and checks that it belongs here. */
static bool peek_part(km_bytes *bytes, kmv_state *state, km_kmv_part *part, km_error *error)
{
    km_text start = km_bytes_peek(bytes, sizeof *part);
    if (*bytes->error.text && start.size < sizeof *part)
        return km_error_set(error, "%s", bytes->error.text);
    if (state->between_files && !recognize_kmv(start))
        return km_error_set(error, "there are bytes that are no part of a .kmv file");
    if (start.size < sizeof *part)
        return km_error_set(error, "the .kmv file is cut short");
    memcpy(part, start.bytes, sizeof *part);
    if (part->checksum != km_checksum(part, offsetof(km_kmv_part, checksum)))
        return km_error_set(error, "the .kmv file is damaged: a checksum is wrong");
    if (part->version < 1 || part->version > KM_KMV_VERSION)
        return km_error_set(error,
                            "the .kmv file has version %llu, and this km reads up to version %d",
                            (unsigned long long)part->version, KM_KMV_VERSION);
    bool expected = state->between_files ? has_tag(part, KM_KMV_MAGIC)
                                         : has_tag(part, KM_KMV_ROWS) || has_tag(part, KM_KMV_END);
    if (!expected || part->previous != state->previous || part->size > SIZE_MAX / 4)
        return km_error_set(error, "the .kmv file is damaged: a part is lost or out of place");
    state->between_files = has_tag(part, KM_KMV_END);
    state->previous = state->between_files ? 0 : part->checksum;
    return true;
}

static bool check_body(const km_kmv_part *part, km_text body, km_error *error)
{
    if (body.size < part->size)
        return km_error_set(error, "the .kmv file is cut short");
    return km_checksum(body.bytes, body.size) == part->body_checksum ||
           km_error_set(error, "the .kmv file is damaged: a checksum is wrong");
}

/* Consumes a head, whose body stays valid until the source is next used. */
static bool take_head(km_bytes *bytes, const km_kmv_part *part, km_text *body, km_error *error)
{
    km_bytes_skip(bytes, sizeof *part);
    *body = km_bytes_peek(bytes, part->size);
    km_bytes_skip(bytes, body->size);
    return check_body(part, *body, error);
}

static void lay_out(km_layout *layout, const km_kmv_head *head)
{
    km_layout_init(layout, head->dim + (head->weight_name != NULL) + (head->id_name != NULL));
    layout->named = head->named;
    km_field *field = layout->fields;
    for (size_t i = 0; i < head->dim; i++)
        *field++ = (km_field){.name = head->names[i], .content = KM_FEATURES};
    if (head->weight_name)
        *field++ = (km_field){.name = head->weight_name, .content = KM_WEIGHTS};
    if (head->id_name)
        *field = (km_field){.name = head->id_name, .content = KM_IDS};
}

/* Passes the files of a table that had no columns. Returns with `part` a head, or at the end. */
static bool find_head(km_source *source, kmv_state *state, km_kmv_part *part, km_text *body,
                      km_error *error)
{
    while (!state->between_files || km_bytes_peek(source->bytes, 1).size > 0) {
        if (!peek_part(source->bytes, state, part, error) ||
            !take_head(source->bytes, part, body, error))
            return false;
        if (has_tag(part, KM_KMV_ROWS))
            return km_error_set(error, "the .kmv file is damaged: it has rows but no columns");
        if (has_tag(part, KM_KMV_MAGIC) && body->size > 0)
            return true;
    }
    *body = (km_text){0};
    return !*source->bytes->error.text;
}

/* A model has one --na list, so all that is packed for it must have been read by that list. */
static bool check_na(const km_request *request, const char *na, km_error *error)
{
    char *both = km_format("%s,%s", na ? na : "", request->options.na ? request->options.na : "");
    bool same = km_list_covers(request->na, na) && km_list_covers(both, request->na);
    free(both);
    return same || km_error_set(error, "it was packed with another --na than the first input; give "
                                       "--na with the values of both");
}

/* `rest` is what follows the km_kmv_head. */
static bool take_na(km_source *source, const km_kmv_part *part, km_text rest, km_error *error)
{
    const km_request *request = source->request;
    km_wire wire = {.in = rest};
    free(source->na);
    source->na = NULL;
    if (part->version > 1)
        km_wire_string(&wire, &source->na);
    if (wire.bad)
        return km_error_set(error, "the .kmv file is damaged: its head makes no sense");
    /* The first input of a new table brings its list with it. */
    bool first = !request->schema;
    ((kmv_state *)source->state)->blanked = km_list_covers(source->na, request->na);
    return first || !request->fresh || check_na(request, source->na, error);
}

static bool open_kmv(km_source *source)
{
    kmv_state *state = source->state = km_alloc(1, sizeof *state);
    state->between_files = true;
    km_kmv_part part = {0};
    km_wire wire = {0};
    km_error error = {0};
    if (!find_head(source, state, &part, &wire.in, &error))
        return km_source_fail(source, 0, "%s", error.text);
    if (wire.in.size == 0)
        return true;
    km_text body = wire.in;
    km_kmv_head head = {0};
    km_kmv_head_wire(&wire, &head);
    lay_out(&source->layout, &head);
    free(head.names);
    state->dim = head.dim;
    state->weighted = head.weight_name != NULL;
    state->has_ids = head.id_name != NULL;
    state->head_size = body.size - wire.in.size;
    state->head_checksum = km_checksum(body.bytes, state->head_size);
    if (wire.bad || head.dim == 0 || part.type > KM_U8)
        return km_source_fail(source, 0, "the .kmv file is damaged: its head makes no sense");
    source->type = (km_type)part.type;
    return take_na(source, &part, wire.in, &error) || km_source_fail(source, 0, "%s", error.text);
}

static bool pass_head(km_source *source, const km_kmv_part *part, km_text body, km_error *error)
{
    kmv_state *state = source->state;
    state->rows = 0;
    state->columnless = part->size == 0;
    if (state->columnless)
        return true;
    if (body.size < state->head_size ||
        km_checksum(body.bytes, state->head_size) != state->head_checksum)
        return km_error_set(error, "it joins .kmv files that differ in their columns; "
                                   "name them one by one instead");
    return take_na(source, part, km_text_after(body, state->head_size), error);
}

static bool pass_end(km_source *source, const km_kmv_part *part, km_text body, km_error *error)
{
    if (part->rows != ((kmv_state *)source->state)->rows)
        return km_error_set(error, "the .kmv file is damaged: its count of rows is wrong");
    if (body.size == 0)
        return true;
    km_shard shard;
    km_wire_bytes(&(km_wire){.in = body}, &shard, sizeof shard);
    if (!km_shard_is_valid(shard))
        return km_error_set(error, "the .kmv file is damaged: its end makes no sense");
    km_findings_add_shard(&source->findings, shard);
    return true;
}

/* For a head or an end. */
static bool pass_part(km_source *source, const km_kmv_part *part, km_error *error)
{
    km_text body;
    return take_head(source->bytes, part, &body, error) &&
           (has_tag(part, KM_KMV_MAGIC) ? pass_head : pass_end)(source, part, body, error);
}

static void cut_kmv(km_source *source, km_chunk *chunk, size_t rows)
{
    (void)rows;
    kmv_state *state = source->state;
    km_kmv_part part = {0};
    km_error error;
    if (!peek_part(source->bytes, state, &part, &error) ||
        (!has_tag(&part, KM_KMV_ROWS) && !pass_part(source, &part, &error))) {
        km_chunk_fail(chunk, SIZE_MAX, "%s", error.text);
    } else if (!has_tag(&part, KM_KMV_ROWS)) {
        if (km_source_take(source, chunk, 0))
            chunk->last &= state->between_files;
    } else if (km_source_take(source, chunk, sizeof part + part.size)) {
        chunk->last = false;
        chunk->blanked = state->blanked;
        state->rows += part.rows;
        if (state->columnless || part.rows == 0 || part.rows > part.size)
            km_chunk_fail(chunk, SIZE_MAX, "the .kmv file is damaged: a frame makes no sense");
        else
            chunk->records = (size_t)part.rows;
    }
}

/* Ids follow the sizes of all of them. Returns NULL if they overrun the frame. */
static km_text *find_ids(km_text rest, size_t count)
{
    if (rest.size / sizeof(uint32_t) < count)
        return NULL;
    km_text *ids = km_alloc(count, sizeof *ids),
            bytes = km_text_after(rest, count * sizeof(uint32_t));
    for (size_t i = 0; i < count; i++) {
        uint32_t size;
        memcpy(&size, rest.bytes + i * sizeof size, sizeof size);
        if (size > bytes.size) {
            free(ids);
            return NULL;
        }
        ids[i] = (km_text){bytes.bytes, size};
        bytes = km_text_after(bytes, size);
    }
    return ids;
}

static bool decode_frame(const km_source *source, km_chunk *chunk, km_type type, km_text body)
{
    const kmv_state *state = source->state;
    km_batch *batch = &chunk->batch;
    km_rows rows = {.values = body.bytes, .type = type, .count = chunk->records, .dim = state->dim};
    size_t weight_size = state->weighted * sizeof(double);
    if (rows.count > body.size / (km_row_size(&rows) + weight_size))
        return false;
    body = km_text_after(body, rows.count * km_row_size(&rows));
    if (state->weighted)
        rows.weights = memcpy(km_store_reset(&batch->weight_store, rows.count, weight_size),
                              body.bytes, rows.count * weight_size);
    bool listed = source->request->options.wants & (KM_WANT_IDS | KM_WANT_RECORDS) ||
                  source->plan.truth != KM_NO_COLUMN;
    km_text *ids = NULL;
    if (state->has_ids && listed &&
        !(ids = find_ids(km_text_after(body, rows.count * weight_size), rows.count)))
        return false;
    batch->rows = rows;
    chunk->in_place = rows.values;
    chunk->stride = km_row_size(&rows);
    km_array_select(source, chunk, ids);
    free(ids);
    return true;
}

static void decode_kmv(const km_source *source, km_chunk *chunk)
{
    if ((chunk->places = chunk->records) == 0)
        return;
    km_kmv_part part;
    km_error error;
    memcpy(&part, chunk->bytes.bytes, sizeof part);
    km_text body = km_text_after(chunk->bytes, sizeof part);
    if (!check_body(&part, body, &error))
        km_chunk_fail(chunk, SIZE_MAX, "%s", error.text);
    else if (part.type > KM_U8 || !decode_frame(source, chunk, (km_type)part.type, body))
        km_chunk_fail(chunk, SIZE_MAX, "the .kmv file is damaged: a frame makes no sense");
}

const km_row_format km_kmv_format = {
    .name = "kmv",
    .recognize = recognize_kmv,
    .open = open_kmv,
    .cut = cut_kmv,
    .decode = decode_kmv,
    .close = free,
    .typed = true,
    .encode = km_kmv_encode,
};
