/* The operations of a file format. A new format is a file in formats/ and a row in format.c. */
#ifndef KM_TABLE_FORMAT_H
#define KM_TABLE_FORMAT_H

#include "base/output.h"
#include "table/chunk.h"
#include "table/dictionary.h"
#include "table/findings.h"

#define KM_UNKNOWN_ROWS UINT64_MAX

typedef struct km_row_format km_row_format;

/* A stored value, as NumPy describes it. */
typedef struct {
    char kind; /* 'f', 'i', 'u', or 'b' for bfloat16 */
    size_t size;
    bool big_endian;
} km_element;

/* The narrowest type that holds every value of an element. */
static inline km_type km_element_type(km_element element)
{
    if (element.size == 1 && element.kind == 'u')
        return KM_U8;
    return element.size <= (element.kind == 'f' ? 4 : 2) ? KM_F32 : KM_F64;
}

/* How a file stores its rows. */
typedef struct {
    const km_row_format *format;
    km_type type;   /* the narrowest that holds all its values */
    char delimiter; /* of text */
    bool header;    /* whether text has one */
} km_encoding;

typedef struct {
    km_encoding encoding;    /* km_reader_encoding gives an input's; km_encoding_of any other */
    const km_schema *schema; /* the features and their names; NULL for a .npy of int32 labels */
    const char *id_name;     /* set to write ids, where the format `holds_ids` */
    const char *id_type;     /* in SQL, if the input states it */
    const char *weight_name; /* the same for weights */
    bool sides;     /* in place of ids, each sparse row comes with the texts of its sides */
    bool rounds;    /* a value that the type cannot hold is rounded; otherwise it is an error */
    bool headless;  /* text gets no header line */
    uint64_t rows;  /* or KM_UNKNOWN_ROWS; a format that starts with the count is then held back */
    const char *na; /* for kmv: the --na list whose values are already NaN; or NULL */
    const char *left_out;       /* for kmv: the names of the text columns that it lacks; or NULL */
    const km_holding *holdings; /* for kmv: of each feature; NULL if none has codes */
    km_dictionary *dictionary;  /* what those stand for */
    km_shard shard;             /* its place in a set, where the format `holds_shard` */
} km_write_options;

struct km_row_format {
    const char *name;    /* for --format and --to, and as the extension of a file's name */
    const char *aliases; /* other names, split by spaces; or NULL */
    bool (*recognize)(km_text start); /* without it, only the name tells a binary format */
    bool weak_magic;                  /* raw values may start as it does */
    bool raw;                         /* values and nothing else, so any bytes may start it */
    bool text;
    bool sparse, was_sparse; /* see sparse/rows.h; the second gives such rows as dense ones */
    bool lined;              /* though not delimited text, it places a row by its line */
    km_element element; /* of size 0 where a file states its own; the byte order always counts */
    bool counted;       /* a file starts with its number of rows */
    bool holds_ids;     /* and weights */
    bool holds_text;    /* in binary: its fields have names and types, and any may be text */
    bool holds_shard;   /* its place in a set of shards */

    /* Reads up to the first row, and sets the source's type and the fields of its layout. */
    void (*open)(km_source *source);
    /* Sets what chunk.h says, for about `rows` rows where it has a choice. One at a time. */
    void (*cut)(km_source *source, km_chunk *chunk, size_t rows);
    /* Runs on many workers at once. Optional where `cut` does it all. */
    void (*decode)(const km_source *source, km_chunk *chunk);
    /* Optional. Sees the decoded chunks in order. Returns true to have this one decoded again. */
    bool (*settle)(km_source *source, km_chunk *chunk);
    void (*close)(void *state);

    /* A file is what `begin` gives, if that is set, and then what `encode` gives. */
    void (*begin)(const km_write_options *options, uint64_t rows, km_buffer *out);
    void (*encode)(const km_write_options *options, const km_rows *rows, const km_text *ids,
                   km_buffer *out);
    /* Or else these make the file from what `encode` gives, which `put` sees in order. */
    void *(*create)(km_output *output, const km_write_options *options);
    void (*put)(void *state, km_text encoded);
    void (*finish)(void *state);
};

/* By a name or an alias. Fails, listing the names, if there is no such format. */
const km_row_format *km_row_format_named(const char *name);

/* Each gives NULL if there is none. */
const km_row_format *km_row_format_find(km_text name);
const km_row_format *km_row_format_by_magic(km_text start);

/* What follows the last point of a file's name; empty if there is none. */
km_text km_extension(km_text path);

/* The name of an output, less the .zst that has it compressed. */
km_text km_uncompressed_name(const char *path);

/*
 * The format to write: `to` if that is given, else the one in the name `path`, else NULL. Either
 * may be NULL. Fails if the name would lie.
 */
const char *km_output_format(const char *path, const char *to);

/* `format` is a name that --format takes. `type` counts where the format leaves a choice. */
km_encoding km_encoding_of(const char *format, km_type type);

#endif
