#include "table/pack.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/memory.h"
#include "table/bytes/scratch.h"
#include "table/formats/kmv.h"

/* How the temporary files of shards start; see km_output_open. */
#define TEMPORARY_PREFIX ".km-" KM_SHARD_PREFIX

typedef struct {
    km_write_options options;
    const char *directory;
    km_readers readers;
    uint64_t set, rows, written;
    size_t count, opened;
    km_output **outputs;
    km_writer *writer; /* of the shard last opened */
    km_buffer encoded;
} sharding;

static void copy_block(void *writer, size_t worker, const km_block *block)
{
    (void)worker;
    km_text *ids = block->texts ? km_resize(NULL, block->input_count, sizeof *ids) : NULL;
    for (size_t i = 0, used = 0; ids && i < block->input_count; i++)
        if (!block->skipped || !block->skipped[i])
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

km_row_counts km_pack(const km_packing *packing, km_output *output, const char *path)
{
    return copy(packing, &packing->options, output, km_output_is_file(output) ? path : NULL,
                &(uint64_t){0});
}

static char *shard_name(const sharding *self, size_t index)
{
    int digits = snprintf(NULL, 0, "%zu", KM_MAX(self->count - 1, 10000));
    const km_encoding *encoding = &self->options.encoding;
    return km_format(KM_SHARD_PREFIX "%0*zu.%s", digits, index,
                     encoding->delimiter == '\t' ? "tsv" : encoding->format->name);
}

static char *shard_path(const sharding *self, size_t index)
{
    char *name = shard_name(self, index), *path = km_format("%s/%s", self->directory, name);
    free(name);
    return path;
}

static DIR *open_directory(const sharding *self)
{
    DIR *listing = NULL;
    if ((mkdir(self->directory, 0777) != 0 && errno != EEXIST) ||
        !(listing = opendir(self->directory)))
        km_fail("%s: %s", self->directory, strerror(errno));
    return listing;
}

/* A shard left from another run would pass for part of this table. */
static void refuse_other_shards(const sharding *self, DIR *listing)
{
    rewinddir(listing);
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (!km_text_starts(km_text_of(entry->d_name), KM_SHARD_PREFIX))
            continue;
        size_t index = strtoul(entry->d_name + strlen(KM_SHARD_PREFIX), NULL, 10);
        char *name = shard_name(self, index);
        if (index >= self->count || strcmp(name, entry->d_name) != 0)
            km_fail("%s/%s would stay beside the new shards; remove it, or name another directory",
                    self->directory, entry->d_name);
        free(name);
    }
}

/* With the directory locked, these can only be from a run that was killed. */
static void remove_temporaries(DIR *listing)
{
    rewinddir(listing);
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (km_text_starts(km_text_of(entry->d_name), TEMPORARY_PREFIX))
            unlinkat(dirfd(listing), entry->d_name, 0);
}

/* How many rows the first `shards` hold. */
static uint64_t rows_before(const sharding *self, size_t shards)
{
    return self->rows / self->count * shards + KM_MIN(shards, self->rows % self->count);
}

static void finish_shard(sharding *self)
{
    if (self->opened == 0)
        return;
    km_writer_close(self->writer);
    km_output_finish(self->outputs[self->opened - 1]);
}

static void open_shard(sharding *self)
{
    finish_shard(self);
    /* An empty shard has no place, as no row is lost with it. */
    km_shard shard = {self->set, KM_MIN(self->count, self->rows), self->opened};
    self->options.shard = km_shard_is_valid(shard) ? shard : (km_shard){0};
    char *path = shard_path(self, self->opened);
    km_output *output = self->outputs[self->opened++] = km_output_open(path);
    km_output_limit_readers(output, self->readers);
    if (self->options.shard.count > 0 && !self->options.encoding.format->holds_shard)
        km_shard_mark(km_output_fd(output), shard);
    self->options.rows = rows_before(self, self->opened) - self->written;
    self->writer = km_writer_open(output, &self->options);
    free(path);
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
        km_writer_encode(self->writer, &rows, block->texts ? block->texts + done : NULL,
                         &self->encoded);
        km_writer_put(self->writer, &self->encoded, count);
        self->written += count;
    }
}

static void distribute(sharding *self, const km_output *packed)
{
    static const char *const name = "a temporary file";
    /* The checksums of a .kmv are chained, so the last stands for the whole table. */
    km_kmv_part end;
    km_read_at(km_output_fd(packed), name, &end, sizeof end, km_scratch_size(packed) - sizeof end);
    self->set = km_salt(end.checksum, self->count);
    km_inputs inputs = {.paths = &name, .count = 1, .first = km_scratch_read(packed, name)};
    km_read_options options = {
        .missing = "mean", .quiet = true, .wants = KM_WANT_IDS | KM_WANT_WEIGHTS};
    km_reader *reader = km_reader_open(&inputs, &options, NULL);
    km_reader_scan(reader, NULL, &(km_scan){.visit = distribute_block, .context = self});
    km_reader_close(reader);
    while (self->opened < self->count)
        open_shard(self);
    finish_shard(self);
}

/* Even runs need the number of rows, so the table is first packed whole. */
km_row_counts km_pack_shards(const km_packing *packing, const char *directory, size_t count)
{
    sharding self = {.options = packing->options,
                     .directory = directory,
                     .readers = packing->readers,
                     .count = count,
                     .outputs = km_alloc(count, sizeof(km_output *))};
    DIR *listing = open_directory(&self);
    refuse_other_shards(&self, listing);
    km_write_options whole = packing->options;
    whole.encoding.format = km_row_format_named("kmv");
    km_output *packed = km_output_scratch();
    char *first = shard_path(&self, 0);
    km_row_counts counts = copy(packing, &whole, packed, first, &self.rows);
    free(first);

    /* Where a directory cannot be locked, runs may still mix, but a start from the mix fails. */
    bool locked = flock(dirfd(listing), LOCK_EX) == 0;
    refuse_other_shards(&self, listing);
    distribute(&self, packed);
    km_output_discard(packed);
    km_output_commit_all(self.outputs, count);
    if (locked)
        remove_temporaries(listing);
    closedir(listing);
    free(self.outputs);
    free(self.encoded.bytes);
    return counts;
}
