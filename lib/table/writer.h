/* The one writer of rows. Any failure ends the process. */
#ifndef KM_TABLE_WRITER_H
#define KM_TABLE_WRITER_H

#include "table/format.h"

typedef struct km_writer km_writer;

/* `output`, and all that `options` points to, must outlive the writer. */
km_writer *km_writer_open(km_output *output, const km_write_options *options);

/* Appends `rows`, unscaled, to `out`; NaN is a missing value. Any number of threads may call it. */
void km_writer_encode(const km_writer *writer, const km_rows *rows, const km_text *ids,
                      km_buffer *out);

/* Writes `count` encoded rows and empties the buffer. One thread at a time, in order. */
void km_writer_put(km_writer *writer, km_buffer *encoded, size_t count);

/* The same from many threads, each in the turn of its block. This frees the buffer. */
void km_writer_put_block(km_writer *writer, uint64_t index, km_buffer encoded, size_t count);

/* Ends the table, frees the writer and returns how many rows it wrote. The caller commits. */
uint64_t km_writer_close(km_writer *writer);

#endif
