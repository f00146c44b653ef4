#include "table/pack.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/memory.h"
#include "table/bytes/scratch.h"
#include "table/file_set.h"
#include "table/formats/kmv.h"
#include "table/formats/sparse.h"
#include "table/reader_state.h"

typedef struct {
    km_write_options options;
    km_file_set *files;
    uint64_t set, rows, written;
    size_t count, opened;
    km_writer *writer; /* of the shard last opened */
    km_buffer encoded;
} sharding;

char *km_pack_left_out(const km_reader *reader)
{
    const km_source *source = reader->first;
    if (!source)
        return NULL;
    km_buffer list = {0};
    if (source->left_out)
        km_buffer_append_string(&list, source->left_out);
    bool *taken = km_alloc(source->layout.column_count, sizeof *taken);
    for (size_t j = 0; j < source->plan.dim; j++)
        taken[source->plan.features[j]] = true;
    for (size_t i = 0; i < source->layout.column_count; i++)
        if (!taken[i] && i != source->plan.id &&
            km_field_has_words(km_layout_field(&source->layout, i)))
            km_buffer_printf(&list, "%s%s", list.size ? ", " : "", source->layout.columns[i].name);
    free(taken);
    return list.size ? km_buffer_string(&list) : NULL;
}

km_holding *km_pack_holdings(const km_reader *reader)
{
    const km_source *source = reader->first;
    const km_schema *schema = km_reader_schema(reader);
    if (!km_schema_has_mark(schema, KM_MARK_TEXT) ||
        !(source->format->text || source->format->holds_text || source->dictionary ||
          reader->inputs->count > 1))
        return NULL;
    km_holding *holdings = km_alloc(schema->width, sizeof *holdings);
    for (size_t j = 0; j < schema->width; j++) {
        bool words = km_field_has_words(km_layout_field(&source->layout, source->plan.features[j]));
        if (schema->marks[j] & KM_MARK_TEXT)
            holdings[j] = words ? KM_WORD_CODES : KM_SOME_CODES;
    }
    return holdings;
}

static void copy_block(void *writer, size_t worker, const km_block *block)
{
    (void)worker;
    size_t count = block->input_count * block->text_count;
    km_text *ids = block->texts ? km_resize(NULL, count, sizeof *ids) : NULL;
    for (size_t i = 0, used = 0; ids && i < count; i++)
        if (!block->skipped || !block->skipped[i / block->text_count])
            ids[used++] = block->texts[i];
    km_buffer encoded = {0};
    km_writer_encode(writer, &block->rows, ids, &encoded);
    km_writer_put_block(writer, block->index, encoded, block->rows.count);
    free(ids);
}

static km_row_counts copy(const km_packing *packing, const km_write_options *options,
                          km_output *output, const char *replaced, uint64_t *rows)
{
    km_findings findings = {0};
    km_scan scan = packing->progress;
    scan.visit = copy_block;
    scan.context = km_writer_open(output, options);
    scan.findings = &findings;
    km_row_counts counts = km_reader_scan(packing->reader, packing->pool, &scan);
    packing->check(packing->context, counts, &findings, replaced);
    km_findings_release(&findings);
    *rows = km_writer_close(scan.context);
    return counts;
}

/* As a .kmv with no dictionary, which is not whole until the table has been read. */
static km_row_counts copy_to_scratch(const km_packing *packing, km_output *packed,
                                     const char *replaced, uint64_t *rows)
{
    km_write_options whole = packing->options;
    whole.encoding.format =
        whole.schema->sparse ? &km_sparse_kmv_format : km_row_format_named("kmv");
    whole.dictionary = NULL;
    return copy(packing, &whole, packed, replaced, rows);
}

static const char *const scratch_name = "a temporary file";

static void scan_scratch(const km_output *packed, km_scan scan)
{
    km_inputs inputs = {
        .paths = &scratch_name, .count = 1, .first = km_scratch_read(packed, scratch_name)};
    km_read_options options = {.missing = "mean",
                               .automatic = true,
                               .quiet = true,
                               .wants =
                                   KM_WANT_IDS | KM_WANT_WEIGHTS | KM_WANT_SPARSE | KM_WANT_SIDES};
    km_reader *reader = km_reader_open(&inputs, &options, NULL);
    km_reader_scan(reader, NULL, &scan);
    km_reader_close(reader);
}

km_row_counts km_pack(const km_packing *packing, km_output *output, const char *path)
{
    const char *replaced = km_output_is_file(output) ? path : NULL;
    if (!packing->options.holdings)
        return copy(packing, &packing->options, output, replaced, &(uint64_t){0});
    km_output *packed = km_output_scratch();
    km_row_counts counts = copy_to_scratch(packing, packed, replaced, &(uint64_t){0});
    km_writer *writer = km_writer_open(output, &packing->options);
    scan_scratch(packed, (km_scan){.visit = copy_block, .context = writer});
    km_writer_close(writer);
    km_output_discard(packed);
    return counts;
}

/* How many rows the first `shards` hold. */
static uint64_t rows_before(const sharding *self, size_t shards)
{
    return self->rows / self->count * shards + KM_MIN(shards, self->rows % self->count);
}

static void open_shard(sharding *self)
{
    if (self->writer)
        km_writer_close(self->writer);
    /* An empty shard has no place, as no row is lost with it. */
    km_shard shard = {self->set, KM_MIN(self->count, self->rows), self->opened};
    self->options.shard = km_shard_is_valid(shard) ? shard : (km_shard){0};
    km_output *output = km_file_set_next(self->files);
    self->opened++;
    if (self->options.shard.count > 0 && !self->options.encoding.format->holds_shard)
        km_shard_mark(km_output_fd(output), shard);
    self->options.rows = rows_before(self, self->opened) - self->written;
    self->writer = km_writer_open(output, &self->options);
}

static void distribute_block(void *context, size_t worker, const km_block *block)
{
    (void)worker;
    sharding *self = context;
    for (size_t done = 0, count; done < block->rows.count; done += count) {
        if (self->written == rows_before(self, self->opened))
            open_shard(self);
        count = KM_MIN(block->rows.count - done, rows_before(self, self->opened) - self->written);
        km_rows rows = km_rows_slice(&block->rows, done, count);
        km_writer_encode(self->writer, &rows,
                         block->texts ? block->texts + done * block->text_count : NULL,
                         &self->encoded);
        km_writer_put(self->writer, &self->encoded, count);
        self->written += count;
    }
}

static void distribute(sharding *self, const km_output *packed)
{
    /* The checksums of a .kmv are chained, so the last stands for the whole table. */
    km_kmv_part end;
    km_read_at(km_output_fd(packed), scratch_name, &end, sizeof end,
               km_scratch_size(packed) - sizeof end);
    self->set = km_salt(end.checksum, self->count);
    scan_scratch(packed, (km_scan){.visit = distribute_block, .context = self});
    while (self->opened < self->count)
        open_shard(self);
    km_writer_close(self->writer);
}

/* Even runs need the number of rows, so the table is first packed whole. */
km_row_counts km_pack_shards(const km_packing *packing, const char *directory, size_t count)
{
    const km_encoding *encoding = &packing->options.encoding;
    const char *extension = encoding->delimiter == '\t' ? "tsv" : encoding->format->name;
    km_file_names names = {directory, KM_SHARD_PREFIX, extension, count,
                           .readers = packing->readers};
    sharding self = {packing->options, km_file_set_open(names), .count = count};
    km_output *packed = km_output_scratch();
    char *first = km_file_set_path(self.files, 0);
    km_row_counts counts = copy_to_scratch(packing, packed, first, &self.rows);
    free(first);
    distribute(&self, packed);
    km_output_discard(packed);
    km_file_set_commit(self.files);
    free(self.encoded.bytes);
    return counts;
}
