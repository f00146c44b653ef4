/* What reader.c, which opens the sources, shares with reader_scan.c, which reads them. */
#ifndef KM_TABLE_READER_STATE_H
#define KM_TABLE_READER_STATE_H

#include "table/reader.h"
#include "table/source.h"

struct km_reader {
    km_inputs *inputs;
    size_t opened;
    km_source *current; /* NULL between inputs */
    km_source *first;   /* that has columns; it stays, for later ones to be matched to it */
    km_request request;
    km_shared shared;
    km_schema *own_schema;
    km_encoding encoding;
    km_indexing met,
        ahead;    /* by the scan so far; and by a look through the inputs, if its base is open */
    char *header; /* for text that has none, from another input */
    char *id_name;
    const char **field_names; /* with KM_WANT_RECORDS */
};

/* Sets `current` if it is NULL, unless no input with columns is left. */
void km_reader_open_next(km_reader *reader);

#endif
