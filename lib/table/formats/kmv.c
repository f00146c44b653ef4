/* Reading .kmv files. */
#include "table/formats/kmv.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/magic.h"
#include "base/memory.h"
#include "table/formats/sparse.h"

typedef struct {
    size_t dim;
    bool weighted, has_ids;
    size_t head_size; /* of the km_kmv_head, with its checksum */
    uint64_t head_checksum;
    km_kmv_chain chain;
    uint64_t rows;
    bool columnless, blanked;
    bool new_texts; /* that the reader has not been told of */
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

static _Noreturn void damaged(const km_source *source, const char *how)
{
    km_source_fail(source, 0, "the .kmv file is damaged: %s", how);
}

km_kmv_part km_kmv_peek(km_source *source, km_kmv_chain *chain)
{
    km_kmv_part part;
    km_text start = km_bytes_peek(source->bytes, sizeof part);
    if (!chain->within_file && !recognize_kmv(start))
        km_source_fail(source, 0, "there are bytes that are no part of a .kmv file");
    if (start.size < sizeof part)
        km_source_fail(source, 0, "the .kmv file is cut short");
    memcpy(&part, start.bytes, sizeof part);
    if (part.checksum != km_checksum(&part, offsetof(km_kmv_part, checksum)))
        damaged(source, "a checksum is wrong");
    if (part.version < 1 || part.version > KM_KMV_VERSION)
        km_source_fail(source, 0,
                       "the .kmv file has version %llu, and this km reads up to version %d",
                       (unsigned long long)part.version, KM_KMV_VERSION);
    bool expected = chain->within_file ? has_tag(&part, KM_KMV_ROWS) || has_tag(&part, KM_KMV_END)
                                       : has_tag(&part, KM_KMV_MAGIC);
    if (!expected || part.previous != chain->previous || part.size > SIZE_MAX / 4)
        damaged(source, "a part is lost or out of place");
    chain->within_file = !has_tag(&part, KM_KMV_END);
    chain->previous = chain->within_file ? part.checksum : 0;
    return part;
}

void km_kmv_check_body(const km_source *source, const km_kmv_part *part, km_text body)
{
    if (body.size < part->size)
        km_source_fail(source, 0, "the .kmv file is cut short");
    if (km_checksum(body.bytes, body.size) != part->body_checksum)
        damaged(source, "a checksum is wrong");
}

km_text km_kmv_body(const km_source *source, const km_chunk *chunk, km_kmv_part *part)
{
    memcpy(part, chunk->bytes.bytes, sizeof *part);
    km_text body = km_text_after(chunk->bytes, sizeof *part);
    km_kmv_check_body(source, part, body);
    return body;
}

/* For the first head that has columns. */
static void lay_out(km_source *source, const km_kmv_part *part, km_text body)
{
    kmv_state *state = source->state;
    km_wire wire = {.in = body};
    km_kmv_head head = {0};
    km_kmv_head_wire(&wire, &head);
    state->dim = head.dim;
    state->weighted = head.weight_name != NULL;
    state->has_ids = head.id_name != NULL;
    state->head_size = body.size - wire.in.size;
    state->head_checksum = km_checksum(body.bytes, state->head_size);
    km_layout_init(&source->layout, head.dim + state->weighted + state->has_ids);
    source->layout.named = head.named;
    km_field *field = source->layout.fields;
    for (size_t i = 0; i < head.dim; i++)
        *field++ = (km_field){.name = head.names[i], .content = KM_FEATURES};
    if (head.weight_name)
        *field++ = (km_field){.name = head.weight_name, .content = KM_WEIGHTS};
    if (head.id_name)
        *field = (km_field){.name = head.id_name, .content = KM_IDS};
    free(head.names);
    if (wire.bad || head.dim == 0 || part->type > KM_U8)
        damaged(source, "its head makes no sense");
    source->type = (km_type)part->type;
}

/* A model has one --na list, so all that is packed for it must have been read by that list. */
static void check_na(const km_source *source)
{
    const km_request *request = source->request;
    char *both = km_format("%s,%s", source->na ? source->na : "",
                           request->options.na ? request->options.na : "");
    bool same = km_list_covers(request->na, source->na) && km_list_covers(both, request->na);
    free(both);
    if (!same)
        km_source_fail(source, 0,
                       "it was packed with another --na than the first input; give "
                       "--na with the values of both");
}

/* Returns whether the columns hold text as those of the first head do. */
static bool read_texts(km_source *source, km_wire *wire, bool first)
{
    kmv_state *state = source->state;
    /* Nothing to read is the same as no text. */
    bool present = wire->in.size >= 3 * sizeof(uint64_t), same = true;
    free(source->left_out);
    source->left_out = NULL;
    if (present)
        km_wire_string(wire, &source->left_out);
    size_t count = present ? km_wire_count(wire, 0, state->dim) : 0;
    for (size_t j = 0; j < state->dim; j++) {
        km_holding holding = j < count ? km_wire_count(wire, 0, KM_WORD_CODES) : KM_NO_CODES;
        if (first)
            source->layout.fields[j].holding = holding;
        same &= source->layout.fields[j].holding == holding;
    }
    if (first && count > 0)
        source->dictionary = km_dictionary_new();
    if (source->dictionary && count > 0)
        km_dictionary_wire(wire, source->dictionary, state->dim);
    state->new_texts = source->dictionary && count > 0;
    return same;
}

static _Noreturn void refuse_join(const km_source *source)
{
    km_source_fail(source, 0,
                   "it joins .kmv files that differ in their columns; "
                   "name them one by one instead");
}

static void read_head(km_source *source, const km_kmv_part *part, km_text body)
{
    kmv_state *state = source->state;
    state->rows = 0;
    state->columnless = body.size == 0;
    if (state->columnless)
        return;
    bool first = state->dim == 0;
    if (first)
        lay_out(source, part, body);
    if (body.size < state->head_size ||
        km_checksum(body.bytes, state->head_size) != state->head_checksum)
        refuse_join(source);
    km_wire wire = {.in = km_text_after(body, state->head_size)};
    free(source->na);
    source->na = NULL;
    if (part->version > 1)
        km_wire_string(&wire, &source->na);
    bool same = read_texts(source, &wire, first);
    if (wire.bad)
        damaged(source, "its head makes no sense");
    if (!same)
        refuse_join(source);
    state->blanked = km_list_covers(source->na, source->request->na);
    /* The first input of a new table brings its list with it. */
    if (source->request->fresh && source->request->schema)
        check_na(source);
}

static void read_end(km_source *source, const km_kmv_part *part, km_text body)
{
    if (part->rows != ((kmv_state *)source->state)->rows)
        damaged(source, "its count of rows is wrong");
    if (body.size == 0)
        return;
    km_shard shard;
    km_wire_bytes(&(km_wire){.in = body}, &shard, sizeof shard);
    if (!km_shard_is_valid(shard))
        damaged(source, "its end makes no sense");
    km_findings_add_shard(&source->findings, shard);
}

/* Consumes a head or an end. A frame stays for the caller, who gets its size; otherwise 0. */
static size_t read_part(km_source *source, km_kmv_part *part)
{
    kmv_state *state = source->state;
    *part = km_kmv_peek(source, &state->chain);
    if (has_tag(part, KM_KMV_ROWS)) {
        if (state->columnless || part->rows == 0 || part->rows > part->size || part->type > KM_U8)
            damaged(source, "a frame makes no sense");
        state->rows += part->rows;
        return sizeof *part + part->size;
    }
    km_bytes_skip(source->bytes, sizeof *part);
    km_text body = km_bytes_peek(source->bytes, part->size);
    km_bytes_skip(source->bytes, body.size);
    km_kmv_check_body(source, part, body);
    (has_tag(part, KM_KMV_MAGIC) ? read_head : read_end)(source, part, body);
    return 0;
}

/* Passes the files of a table that had no columns. */
static void open_kmv(km_source *source)
{
    kmv_state *state = source->state = km_alloc(1, sizeof *state);
    while (state->dim == 0 &&
           (state->chain.within_file || km_bytes_peek(source->bytes, 1).size > 0)) {
        km_kmv_chain chain = state->chain;
        if (!chain.within_file && km_kmv_peek(source, &chain).type >= KM_KMV_SPARSE) {
            free(state);
            km_sparse_kmv_open(source);
            return;
        }
        read_part(source, &(km_kmv_part){0});
    }
}

static void hand_on_texts(const km_source *source)
{
    kmv_state *state = source->state;
    size_t *features = km_resize(NULL, state->dim, sizeof *features);
    memset(features, 0xff, state->dim * sizeof *features);
    for (size_t j = source->plan.dim; j-- > 0;)
        if (source->plan.features[j] < state->dim)
            features[source->plan.features[j]] = j;
    km_dictionary_copy(source->request->dictionary, source->dictionary, features);
    state->new_texts = false;
    free(features);
}

static void cut_kmv(km_source *source, km_chunk *chunk, size_t rows)
{
    (void)rows;
    const kmv_state *state = source->state;
    km_kmv_part part;
    size_t size = read_part(source, &part);
    if (state->new_texts)
        hand_on_texts(source);
    km_source_take(source, chunk, size);
    chunk->records = size > 0 ? (size_t)part.rows : 0;
    chunk->last &= !state->chain.within_file;
    chunk->blanked = state->blanked;
}

/* Ids follow the sizes of all of them. */
static km_text *find_ids(const km_source *source, km_text rest, size_t count, km_buffer *store)
{
    km_text *ids = km_store_reset(store, count, sizeof *ids),
            bytes = km_text_after(rest, count * sizeof(uint32_t));
    for (size_t i = 0; i < count; i++) {
        uint32_t size;
        memcpy(&size, rest.bytes + i * sizeof size, sizeof size);
        if (size > bytes.size)
            damaged(source, "a frame makes no sense");
        ids[i] = (km_text){bytes.bytes, size};
        bytes = km_text_after(bytes, size);
    }
    return ids;
}

static void check_roles(const km_source *source, size_t dim)
{
    const km_plan *plan = &source->plan;
    bool good =
        plan->weight == KM_NO_COLUMN || source->layout.fields[plan->weight].content != KM_IDS;
    for (size_t j = 0; j < plan->dim; j++)
        good &= plan->features[j] < dim;
    if (!good)
        km_source_fail(source, 0, "its ids and weights can serve only as such");
}

static void require_numbers(const km_source *source, km_chunk *chunk)
{
    const km_plan *plan = &source->plan;
    size_t count = 0, *features = km_store_reset(&chunk->scratch, plan->dim, sizeof *features);
    for (size_t j = 0; j < plan->dim; j++)
        if (source->layout.fields[plan->features[j]].holding &&
            !(km_schema_marks(source->request->schema, j) & KM_MARK_TEXT))
            features[count++] = j;
    km_rows rows = chunk->batch.rows;
    const char *row = rows.values;
    for (size_t i = 0; rows.type == KM_F64 && i < rows.count; i++, row += rows.dim * sizeof(double))
        for (size_t n = 0; n < count; n++) {
            double value;
            memcpy(&value, row + features[n] * sizeof value, sizeof value);
            if (__builtin_expect(!km_is_code(value), true))
                continue;
            const char *text = km_dictionary_text(source->dictionary, value);
            chunk->batch.rows.count = i;
            km_chunk_fail(
                chunk, i, "column \"%.200s\": \"%.60s\" is not a number; see --categories",
                source->layout.columns[plan->features[features[n]]].name, text ? text : "...");
        }
}

static void decode_kmv(const km_source *source, km_chunk *chunk)
{
    const kmv_state *state = source->state;
    size_t count = chunk->places = chunk->records;
    if (count == 0)
        return;
    km_kmv_part part;
    km_text body = km_kmv_body(source, chunk, &part);
    check_roles(source, state->dim);
    km_rows rows = {.values = body.bytes, .type = part.type, .count = count, .dim = state->dim};
    size_t weight_size = state->weighted * sizeof(double);
    if (count > body.size / (km_row_size(&rows) + weight_size + state->has_ids * sizeof(uint32_t)))
        damaged(source, "a frame makes no sense");
    body = km_text_after(body, count * km_row_size(&rows));
    if (state->weighted)
        rows.weights = memcpy(km_store_reset(&chunk->batch.weight_store, count, weight_size),
                              body.bytes, count * weight_size);
    const km_text *ids = NULL;
    if (state->has_ids && source->text_count > 0)
        ids = find_ids(source, km_text_after(body, count * weight_size), count, &chunk->scratch);
    chunk->batch.rows = rows;
    chunk->in_place = rows.values;
    chunk->stride = km_row_size(&rows);
    km_array_select(source, chunk, ids);
    if (source->dictionary)
        require_numbers(source, chunk);
}

const km_row_format km_kmv_format = {
    .name = "kmv",
    .recognize = recognize_kmv,
    .open = open_kmv,
    .cut = cut_kmv,
    .decode = decode_kmv,
    .close = free,
    .holds_ids = true,
    .holds_shard = true,
    .encode = km_kmv_encode,
    .create = km_kmv_create,
    .put = km_kmv_put,
    .finish = km_kmv_finish,
};
