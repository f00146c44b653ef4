/* The layout of .kmv files, which kmv(5) describes: a head, frames of rows, and an end. */
#ifndef KM_TABLE_FORMATS_KMV_H
#define KM_TABLE_FORMATS_KMV_H

#include "table/source.h"

#define KM_KMV_MAGIC "\x89KMV\r\n\x1a\n"
#define KM_KMV_ROWS "KMV rows"
#define KM_KMV_END "KMV end\n"

enum { KM_KMV_VERSION = 2, KM_KMV_ALIGNMENT = 64 };

/* What starts each part. Its body follows, padded with zeros to the alignment. */
typedef struct {
    char tag[8];
    uint64_t version;
    uint64_t rows; /* in this frame; for the end, in all */
    uint64_t type; /* a km_type */
    uint64_t size; /* of the body, with its padding */
    uint64_t body_checksum;
    uint64_t previous; /* the checksum of the part before; 0 for the head */
    uint64_t checksum; /* of the fields above */
} km_kmv_part;

/* The start of the head's body, which must be the same in all concatenated files. */
typedef struct {
    size_t dim;
    bool named;
    char **names, *weight_name, *id_name;
} km_kmv_head;

void km_kmv_head_wire(km_wire *wire, km_kmv_head *head);

/* Where a reader stands among the parts. */
typedef struct {
    uint64_t previous;
    bool within_file;
} km_kmv_chain;

/* Looks at the next part's fields, and checks that it belongs here. */
km_kmv_part km_kmv_peek(km_source *source, km_kmv_chain *chain);
void km_kmv_check_body(const km_source *source, const km_kmv_part *part, km_text body);

/* Of a chunk that is one whole part: gives its fields, and returns its body, checked. */
km_text km_kmv_body(const km_source *source, const km_chunk *chunk, km_kmv_part *part);

/* Pads the body that follows the room for a part's fields, and fills those in. */
void km_kmv_seal(km_buffer *all, const char *tag, uint64_t rows, uint64_t type, uint64_t *previous);

/* The format's operations for writing. */
void km_kmv_encode(const km_write_options *options, const km_rows *rows, const km_text *ids,
                   km_buffer *out);
void *km_kmv_create(km_output *output, const km_write_options *options);
void km_kmv_put(void *state, km_text encoded);
void km_kmv_finish(void *state);

#endif
