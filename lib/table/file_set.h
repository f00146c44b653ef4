/* Numbered files in one directory, which appear together. Only one is open at a time. */
#ifndef KM_TABLE_FILE_SET_H
#define KM_TABLE_FILE_SET_H

#include "base/readers.h"

/* The files are DIRECTORY/PREFIX00000.EXTENSION and so on. */
typedef struct {
    const char *directory, *prefix, *extension;
    size_t count;
    const char *extra; /* in place of the number, for one more file that may follow; or NULL */
    km_readers readers;
} km_file_names;

typedef struct km_file_set km_file_set;

/* Makes the directory if need be. Fails if a file there would pass for one of the set. */
km_file_set *km_file_set_open(km_file_names names);

/* The caller frees it. */
char *km_file_set_path(const km_file_set *set, size_t index);

/* Finishes the file before, and opens the next. */
km_output *km_file_set_next(km_file_set *set);

/* Publishes all, and frees. An `extra` file of an earlier set goes. */
void km_file_set_commit(km_file_set *set);

#endif
