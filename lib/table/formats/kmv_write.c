/* Writing .kmv files. Frames have a fixed number of rows, so that a scan can use them in place. */
#include <stdlib.h>

#include "base/hash.h"
#include "base/memory.h"
#include "table/formats/array.h"
#include "table/formats/kmv.h"
#include "table/scan.h"

/* The parts of a frame, and of the pieces that km_kmv_encode makes. */
enum { VALUES, WEIGHTS, ID_SIZES, ID_BYTES, SECTIONS };

typedef struct {
    km_output *output;
    const km_write_options *options;
    size_t frame_rows, rows;
    uint64_t all_rows, previous;
    km_buffer sections[SECTIONS]; /* the first has room for the part's fields in front */
} kmv_writer;

static size_t item_size(const km_write_options *options, size_t section)
{
    if (section == VALUES)
        return options->schema->width * km_type_size(options->encoding.type);
    if (section == WEIGHTS)
        return options->weight_name ? sizeof(double) : 0;
    return options->id_name ? sizeof(uint32_t) : 0;
}

void km_kmv_encode(const km_write_options *options, const km_rows *rows, const km_text *ids,
                   km_buffer *out)
{
    km_buffer_append(out, &rows->count, sizeof rows->count);
    km_array_encode(options, rows, ids, out);
    for (size_t i = 0; options->weight_name && i < rows->count; i++)
        km_buffer_append(out, &(double){km_rows_weight(rows, i)}, sizeof(double));
    for (size_t i = 0; options->id_name && i < rows->count; i++)
        km_buffer_append(out, &(uint32_t){(uint32_t)ids[i].size}, sizeof(uint32_t));
    for (size_t i = 0; options->id_name && i < rows->count; i++)
        km_buffer_append(out, ids[i].bytes, ids[i].size);
}

void km_kmv_seal(km_buffer *all, const char *tag, uint64_t rows, uint64_t type, uint64_t *previous)
{
    static const char zeros[KM_KMV_ALIGNMENT];
    km_buffer_append(all, zeros, -all->size % KM_KMV_ALIGNMENT);
    km_kmv_part part = {.version = KM_KMV_VERSION,
                        .rows = rows,
                        .type = type,
                        .size = all->size - sizeof part,
                        .previous = *previous};
    memcpy(part.tag, tag, sizeof part.tag);
    part.body_checksum = km_checksum(all->bytes + sizeof part, part.size);
    *previous = part.checksum = km_checksum(&part, offsetof(km_kmv_part, checksum));
    memcpy(all->bytes, &part, sizeof part);
}

static void write_part(kmv_writer *writer, const char *tag, uint64_t rows)
{
    km_buffer *all = &writer->sections[VALUES];
    for (size_t i = WEIGHTS; i < SECTIONS; i++) {
        km_buffer_append(all, writer->sections[i].bytes, writer->sections[i].size);
        writer->sections[i].size = 0;
    }
    km_kmv_seal(all, tag, rows, writer->options->encoding.type, &writer->previous);
    km_output_drain(writer->output, all);
    all->size = sizeof(km_kmv_part);
    writer->rows = 0;
}

void *km_kmv_create(km_output *output, const km_write_options *options)
{
    const km_schema *schema = options->schema;
    kmv_writer *writer = km_alloc(1, sizeof *writer);
    writer->output = output;
    writer->options = options;
    writer->frame_rows = km_block_rows(schema->width);
    km_store_reset(&writer->sections[VALUES], 1, sizeof(km_kmv_part));
    km_kmv_head head = {schema->width, schema->named, schema->names, (char *)options->weight_name,
                        (char *)options->id_name};
    if (schema->width > 0) {
        km_wire wire = {.out = &writer->sections[VALUES]};
        km_kmv_head_wire(&wire, &head);
        km_wire_string(&wire, &(char *){(char *)options->na});
        km_wire_string(&wire, &(char *){(char *)options->left_out});
        size_t count = km_wire_count(&wire, options->holdings ? schema->width : 0, schema->width);
        for (size_t j = 0; options->holdings && j < count; j++)
            km_wire_count(&wire, options->holdings[j], KM_WORD_CODES);
        km_dictionary_wire(&wire, options->dictionary, schema->width);
    }
    write_part(writer, KM_KMV_MAGIC, 0);
    return writer;
}

/* Moves `count` rows from the fronts of a piece's sections to the frame. */
static void move_rows(kmv_writer *writer, const char **at, size_t count)
{
    size_t id_bytes = 0;
    for (size_t i = 0; writer->options->id_name && i < count; i++) {
        uint32_t size;
        memcpy(&size, at[ID_SIZES] + i * sizeof size, sizeof size);
        id_bytes += size;
    }
    for (size_t i = 0; i < SECTIONS; i++) {
        size_t size = i == ID_BYTES ? id_bytes : count * item_size(writer->options, i);
        km_buffer_append(&writer->sections[i], at[i], size);
        at[i] += size;
    }
    writer->rows += count;
    writer->all_rows += count;
}

void km_kmv_put(void *state, km_text encoded)
{
    kmv_writer *writer = state;
    while (encoded.size > 0) {
        size_t count;
        memcpy(&count, encoded.bytes, sizeof count);
        const char *at[SECTIONS] = {encoded.bytes + sizeof count};
        for (size_t i = 1; i < SECTIONS; i++)
            at[i] = at[i - 1] + count * item_size(writer->options, i - 1);
        for (size_t moved; count > 0; count -= moved) {
            moved = KM_MIN(count, writer->frame_rows - writer->rows);
            move_rows(writer, at, moved);
            if (writer->rows == writer->frame_rows)
                write_part(writer, KM_KMV_ROWS, writer->rows);
        }
        encoded = km_text_after(encoded, (size_t)(at[ID_BYTES] - encoded.bytes));
    }
}

void km_kmv_finish(void *state)
{
    kmv_writer *writer = state;
    if (writer->rows > 0)
        write_part(writer, KM_KMV_ROWS, writer->rows);
    const km_shard *shard = &writer->options->shard;
    if (shard->count > 0)
        km_buffer_append(&writer->sections[VALUES], shard, sizeof *shard);
    write_part(writer, KM_KMV_END, writer->all_rows);
    for (size_t i = 0; i < SECTIONS; i++)
        free(writer->sections[i].bytes);
    free(writer);
}
