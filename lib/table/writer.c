#include "table/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "table/bytes/scratch.h"

struct km_writer {
    km_write_options options;
    km_output *output;
    km_output *held; /* the rows, until their number is known */
    off_t start;     /* or else where that number goes */
    uint64_t rows;
    void *state; /* of a format that makes its own file */
    km_turnstile order;
};

static void write_start(km_writer *writer, uint64_t rows)
{
    km_buffer start = {0};
    if (writer->options.encoding.format->begin)
        writer->options.encoding.format->begin(&writer->options, rows == KM_UNKNOWN_ROWS ? 0 : rows,
                                               &start);
    /* A start is of one size, whatever its count. Blank, it lets no cut file pass for whole. */
    if (rows == KM_UNKNOWN_ROWS && writer->options.encoding.format->counted && start.bytes)
        memset(start.bytes, 0, start.size);
    km_output_drain(writer->output, &start);
    free(start.bytes);
}

static bool counts_late(const km_write_options *options)
{
    return options->encoding.format->counted && options->rows == KM_UNKNOWN_ROWS;
}

static bool can_rewrite(km_output *output)
{
    struct stat file;
    int fd = km_output_fd(output);
    return !km_output_is_compressed(output) && fstat(fd, &file) == 0 && S_ISREG(file.st_mode) &&
           !(fcntl(fd, F_GETFL) & O_APPEND);
}

static off_t seek(const km_writer *writer, off_t offset, int whence)
{
    off_t place = lseek(km_output_fd(writer->output), offset, whence);
    if (place < 0)
        km_fail("cannot move within the output: %s", strerror(errno));
    return place;
}

km_writer *km_writer_open(km_output *output, const km_write_options *options)
{
    km_writer *writer = km_alloc(1, sizeof *writer);
    writer->options = *options;
    writer->output = output;
    km_turnstile_init(&writer->order);
    if (options->encoding.format->create) {
        writer->state = options->encoding.format->create(output, &writer->options);
    } else if (counts_late(options) && !can_rewrite(output)) {
        writer->held = km_output_scratch();
    } else {
        writer->start = counts_late(options) ? seek(writer, 0, SEEK_CUR) : 0;
        write_start(writer, options->rows);
    }
    return writer;
}

void km_writer_encode(const km_writer *writer, const km_rows *rows, const km_text *ids,
                      km_buffer *out)
{
    writer->options.encoding.format->encode(&writer->options, rows, ids, out);
}

void km_writer_put(km_writer *writer, km_buffer *encoded, size_t count)
{
    writer->rows += count;
    if (writer->state)
        writer->options.encoding.format->put(writer->state,
                                             (km_text){encoded->bytes, encoded->size});
    else
        km_output_drain(writer->held ? writer->held : writer->output, encoded);
    encoded->size = 0;
}

void km_writer_put_block(km_writer *writer, uint64_t index, km_buffer encoded, size_t count)
{
    km_turnstile_wait(&writer->order, index);
    km_writer_put(writer, &encoded, count);
    km_turnstile_pass(&writer->order);
    free(encoded.bytes);
}

uint64_t km_writer_close(km_writer *writer)
{
    if (writer->state) {
        writer->options.encoding.format->finish(writer->state);
    } else if (writer->held) {
        write_start(writer, writer->rows);
        km_scratch_copy(writer->output, writer->held, 0, km_scratch_size(writer->held));
        km_output_discard(writer->held);
    } else if (counts_late(&writer->options)) {
        off_t end = seek(writer, 0, SEEK_CUR);
        seek(writer, writer->start, SEEK_SET);
        write_start(writer, writer->rows);
        seek(writer, end, SEEK_SET);
    }
    uint64_t rows = writer->rows;
    km_turnstile_destroy(&writer->order);
    free(writer);
    return rows;
}
