/* A table that libduckdb reads, as a source's columns. */
#ifndef KM_TABLE_DUCKDB_RELATION_H
#define KM_TABLE_DUCKDB_RELATION_H

#include "table/duckdb/library.h"
#include "table/formats/fields.h"

/* The database that all sources of a reader share. `format` is for the message if there is none. */
km_duckdb *km_relation_database(const km_source *source, const char *format);

/* Sets the layout from `from`, which is SQL for a table. It has no fields if there are no rows.
 * `indexes` names the columns that are ids, each between line feeds. */
void km_relation_describe(km_source *source, const km_duckdb *duckdb, const char *from,
                          const char *indexes);

/* The length of the vector of this name among a schema's columns, or 0. `schema` may be NULL. */
size_t km_vector_length(const km_schema *schema, const char *name);

/* What a query lists for a field: its numbers, then its text, each if it is set here. */
typedef struct {
    uint8_t *needs, *listed; /* per field, as km_fields_needs gives them */
} km_selection;

/* Unless `twice`, a field is listed in one form only. Release it with km_selection_release. */
km_selection km_selection_make(const km_source *source, bool twice);
void km_selection_release(km_selection *selection);

/* The SQL type in which a field's numbers are to be listed. */
const char *km_selection_type(const km_field *field);

/* Adds a data chunk of such a query to `chunk`. With `may_borrow` it must outlive that. */
void km_relation_decode(const km_source *source, const km_duckdb *duckdb, km_selection selection,
                        void *data, bool may_borrow, km_chunk *chunk);

#endif
