/* What opening a text table leaves for cutting and decoding it. */
#ifndef KM_ROWS_TEXT_TABLE_H
#define KM_ROWS_TEXT_TABLE_H

#include "rows/input.h"

typedef struct {
    km_cells header_store;
    const km_text *header; /* its cells, trimmed, to know it if it comes again; or NULL */
    size_t header_count;
    bool header_reads_as_row;
    bool multiline; /* quoted fields hold line breaks */
    bool at_start;  /* no chunk has been cut */
} km_text_table;

bool km_text_open(km_input *input);
void km_text_decode(const km_input *input, km_chunk *chunk);

#endif
