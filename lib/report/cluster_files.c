/*
 * Lines gather in a buffer per cluster. When those are large together, they go to a scratch file as
 * a run, in the order of the clusters. In the end each cluster takes its piece from every run.
 */
#include "report/cluster_files.h"

#include <stdlib.h>

#include "base/memory.h"
#include "report/typed_listing.h"
#include "table/bytes/mapping.h"
#include "table/bytes/scratch.h"
#include "table/file_set.h"

enum { HELD_BYTES = 16 << 20, WRITE_BYTES = 1 << 20 };

/* The next piece of a run. The run ends with a head whose cluster is none. */
typedef struct {
    km_line_head head;
    uint64_t offset; /* of its lines */
} cursor;

struct km_cluster_files {
    km_file_set *set;
    size_t clusters, held;
    bool any_skipped;
    km_buffer header, *lines, cursors;
    km_output *runs;
};

km_cluster_files *km_cluster_files_open(const char *directory, const char *extension,
                                        size_t clusters, km_readers readers)
{
    km_cluster_files *self = km_alloc(1, sizeof *self);
    self->set = km_file_set_open(
        (km_file_names){directory, KM_CLUSTER_PREFIX, extension, clusters, "none", readers});
    self->clusters = clusters;
    self->lines = km_alloc(clusters + 1, sizeof *self->lines);
    return self;
}

char *km_cluster_files_path(const km_cluster_files *files)
{
    return km_file_set_path(files->set, 0);
}

static cursor read_head(const km_cluster_files *self, uint64_t offset)
{
    cursor next = {.offset = offset + sizeof next.head};
    km_read_at(km_output_fd(self->runs), "a temporary file", &next.head, sizeof next.head, offset);
    return next;
}

static void write_run(km_cluster_files *self)
{
    self->runs = self->runs ? self->runs : km_output_scratch();
    uint64_t start = km_scratch_size(self->runs);
    km_buffer run = {0};
    for (uint32_t c = 0; c <= self->clusters; c++) {
        km_buffer *lines = &self->lines[c];
        if (lines->size > 0)
            km_buffer_append(&run, &(km_line_head){c, (uint32_t)lines->size}, sizeof(km_line_head));
        km_buffer_append(&run, lines->bytes, lines->size);
        free(lines->bytes);
        *lines = (km_buffer){0};
        if (run.size >= WRITE_BYTES)
            km_output_drain(self->runs, &run);
    }
    km_buffer_append(&run, &(km_line_head){UINT32_MAX, 0}, sizeof(km_line_head));
    km_output_drain(self->runs, &run);
    free(run.bytes);
    cursor first = read_head(self, start);
    km_buffer_append(&self->cursors, &first, sizeof first);
    self->held = 0;
}

void km_cluster_files_put(km_cluster_files *files, km_buffer *header, km_buffer *lines)
{
    km_buffer_append(&files->header, header->bytes, header->size);
    km_line_head head;
    for (size_t at = 0; at < lines->size; at += sizeof head + head.size) {
        memcpy(&head, lines->bytes + at, sizeof head);
        km_buffer_append(&files->lines[head.cluster], lines->bytes + at + sizeof head, head.size);
        files->any_skipped |= head.cluster == files->clusters;
    }
    if ((files->held += lines->size) >= HELD_BYTES)
        write_run(files);
    header->size = lines->size = 0;
}

static void write_lines(km_cluster_files *self, size_t cluster, km_output *output)
{
    km_output_write(output, self->header.bytes, self->header.size);
    for (size_t i = 0; i < self->cursors.size / sizeof(cursor); i++) {
        cursor *run = (cursor *)self->cursors.bytes + i;
        if (run->head.cluster != cluster)
            continue;
        km_scratch_copy(output, self->runs, run->offset, run->head.size);
        *run = read_head(self, run->offset + run->head.size);
    }
    km_output_drain(output, &self->lines[cluster]);
    free(self->lines[cluster].bytes);
}

void km_cluster_files_commit(km_cluster_files *files, const struct km_typed_listing *typed)
{
    for (size_t c = 0; c < files->clusters + files->any_skipped; c++) {
        km_output *file = km_file_set_next(files->set), *text = typed ? km_output_scratch() : file;
        write_lines(files, c, text);
        if (typed)
            km_typed_listing_write(typed, text, file);
    }
    km_file_set_commit(files->set);
    if (files->runs)
        km_output_discard(files->runs);
    free(files->header.bytes);
    free(files->cursors.bytes);
    free(files->lines);
    free(files);
}
