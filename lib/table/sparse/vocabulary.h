/* The names that --names gives to features. */
#ifndef KM_TABLE_SPARSE_VOCABULARY_H
#define KM_TABLE_SPARSE_VOCABULARY_H

#include "table/schema.h"

/* A file of a name per line, as one string in which each ends in a line feed. The caller frees it.
 */
char *km_vocabulary_read(const char *path);

/* Fails unless they suit the table. Dense columns get new `names`, and the old are freed. */
void km_vocabulary_give(km_schema *schema, const char *vocabulary);

/* The name of each of a sparse table's features, made up where it has none. */
typedef struct {
    size_t count;
    char *store, **names, made_up[32];
} km_terms;

km_terms km_terms_of(const km_schema *schema);
void km_terms_release(km_terms *terms);

/* `feature` counts from 0. Valid until the next call. */
const char *km_terms_name(km_terms *terms, size_t feature);

#endif
