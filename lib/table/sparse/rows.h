/*
 * From what a sparse format decodes to a batch. Such a format's `open` calls km_sparse_lay_out, and
 * its `cut` and `decode` leave the chunk's `sparse.packed` and `sparse.sides`. Indexes may be in
 * any order there, and repeat, and values may be 0.
 */
#ifndef KM_TABLE_SPARSE_ROWS_H
#define KM_TABLE_SPARSE_ROWS_H

#include "table/source.h"

/* About what a format should put in a chunk. */
enum { KM_SPARSE_CHUNK_VALUES = 1 << 17, KM_SPARSE_CHUNK_ROWS = 8192 };

/* The fields of libsvm's rows beside their features. A source has both or neither. */
enum { KM_LABEL, KM_QID, KM_SIDES };

void km_sparse_lay_out(km_source *source, km_indexing indexing, bool sides);

/* For a format that states its shape. Fails past the limits. */
void km_sparse_lay_out_matrix(km_source *source, uint64_t rows, uint64_t columns);

/* Points `packed` at the chunk's own counts, indexes and values. */
void km_sparse_pack_own(km_chunk *chunk, bool wide);

/* Sets the batch's `sparse` and `count`, in the table's numbering, and notes the indexes met. */
void km_sparse_tidy(const km_source *source, km_chunk *chunk);

/*
 * Carries out the plan on a batch of all the features. Its rows have the sides of those from
 * `first` on in `decoded`.
 */
void km_sparse_select(const km_source *source, km_chunk *chunk, const km_chunk *decoded,
                      size_t first);

/* What follows any format's `decode` where the table is sparse. Dense rows are made sparse. */
void km_sparse_finish(const km_source *source, km_chunk *chunk);

/* Appends a row as libsvm has it, each pair after a space. */
void km_sparse_append(km_buffer *out, const km_sparse *row, ptrdiff_t shift);

#endif
