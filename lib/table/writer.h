/* The one writer of rows. Any failure ends the process. */
#ifndef KM_TABLE_WRITER_H
#define KM_TABLE_WRITER_H

#include "base/output.h"
#include "table/reader.h"

#define KM_UNKNOWN_ROWS UINT64_MAX

typedef struct {
    km_encoding encoding;    /* km_reader_encoding gives an input's; km_encoding_of any other */
    const km_schema *schema; /* the features and their names */
    const char *id_name;     /* set to write ids, which only csv and kmv hold */
    const char *weight_name; /* the same for weights */
    bool rounds;   /* a value that the type cannot hold is rounded; otherwise it is an error */
    bool headless; /* text gets no header line */
    uint64_t rows; /* or KM_UNKNOWN_ROWS; a format that starts with the count is then held back */
    size_t frame_rows; /* for kmv: the rows in a frame; 0 for a default */
    const char *na;    /* for kmv: the --na list whose values are already NaN; or NULL */
    km_shard shard;    /* for kmv: its place in a set, if it has one */
} km_write_options;

/* `format` is a name that --format takes. `type` counts where the format leaves a choice. */
km_encoding km_encoding_of(const char *format, km_type type);

/*
 * The format to write: `to` if that is given, else the one in the name `path`, else NULL. Either
 * may be NULL. Fails if the name would lie.
 */
const char *km_output_format(const char *path, const char *to);

bool km_encoding_is_text(const km_encoding *encoding);

typedef struct km_writer km_writer;

/* `output`, and all that `options` points to, must outlive the writer. */
km_writer *km_writer_open(km_output *output, const km_write_options *options);

/* Appends `rows`, unscaled, to `out`; NaN is a missing value. Any number of threads may call it. */
void km_writer_encode(const km_writer *writer, const km_rows *rows, const km_text *ids,
                      km_buffer *out);

/* Writes `count` encoded rows and empties the buffer. One thread at a time, in order. */
void km_writer_put(km_writer *writer, km_buffer *encoded, size_t count);

/* Ends the table, frees the writer and returns how many rows it wrote. The caller commits. */
uint64_t km_writer_close(km_writer *writer);

#endif
