/* One open input, and the table of formats. A new format is a file and a row in input.c. */
#ifndef KM_TABLE_SOURCE_H
#define KM_TABLE_SOURCE_H

#include "table/bytes/bytes.h"
#include "table/chunk.h"
#include "table/columns/layout.h"
#include "table/writer.h"

typedef struct km_row_format km_row_format;

typedef struct km_source {
    const char *name;
    const km_request *request;
    km_bytes *bytes;
    const km_row_format *format; /* NULL if there are no bytes at all */
    void *state;                 /* the format's own */
    km_layout layout;
    km_plan plan;
    km_type type;
    uint64_t place;         /* lines of text, or binary records, before the next chunk in order */
    km_buffer lone_header;  /* of text with no rows: its names, each ending in NUL */
    uint64_t declared_rows; /* as a first line states them, for the whole table to meet; or 0 */
    char *na;               /* the --na list that it was packed with, or NULL */
    km_findings findings;   /* the shards that it is or holds, and whether it is piped */
    km_error error;
} km_source;

struct km_row_format {
    const char *name;      /* for --format */
    const char *extension; /* set where only the file's name tells the format */
    bool (*recognize)(km_text start);
    bool any_bytes; /* nothing that it starts with is a magic number */
    bool text;

    /* Reads up to the first row and sets the layout's fields, or else calls km_source_fail. */
    bool (*open)(km_source *source);
    /* Sets what chunk.h says, for about `rows` rows where it has a choice. One at a time. */
    void (*cut)(km_source *source, km_chunk *chunk, size_t rows);
    /* Runs on many workers at once. */
    void (*decode)(const km_source *source, km_chunk *chunk);
    /* Optional. Sees the decoded chunks in order. Returns true to have this one decoded again. */
    bool (*settle)(km_source *source, km_chunk *chunk);
    void (*close)(void *state);

    km_type type; /* of its values, unless `typed` */
    bool typed;   /* a file states its type */
    bool counted; /* a file starts with its number of rows */
    void (*begin)(const km_write_options *options, uint64_t rows, km_buffer *out);
    void (*encode)(const km_write_options *options, const km_rows *rows, const km_text *ids,
                   km_buffer *out);
};

extern const km_row_format km_text_format, km_npy_format, km_idx_format, km_kmv_format,
    km_fvecs_format, km_bvecs_format, km_ivecs_format, km_fbin_format, km_u8bin_format,
    km_f64_format, km_f32_format, km_u8_format;

/* Fails, listing the names, if there is no such format. */
const km_row_format *km_row_format_named(const char *name);

/* Whether `list` has every item of `items`. Both are split by commas, and may be NULL. */
bool km_list_covers(const char *list, const char *items);

/*
 * Takes over `stream`. Check the result's `error`, whose text is empty if all went well. The first
 * input of a new table adds its `na` to the request.
 */
km_source *km_source_open(km_stream *stream, km_request *request);
void km_source_close(km_source *source);

/* Words the input's error, with its name and, unless 0, a line. Always returns false. */
bool km_source_fail(km_source *source, uint64_t line, const char *format, ...) KM_PRINTF(3);

/* A remark on how an input was understood. */
void km_source_note(const km_source *source, const char *format, ...) KM_PRINTF(2);

/* Takes the chunk's bytes from the source. Fails the chunk if the source broke. */
bool km_source_take(km_source *source, km_chunk *chunk, size_t size);

/* Whether chunks must carry this column's text. */
bool km_source_wants_ids(const km_source *source);

#endif
