/*
 * libduckdb, loaded when it is first needed, so that km builds and runs without it. It is given
 * open descriptors only, never a user's path, and may neither install nor load an extension.
 */
#ifndef KM_TABLE_DUCKDB_LIBRARY_H
#define KM_TABLE_DUCKDB_LIBRARY_H

#include <stdint.h>

#include "base/text.h"

/* The layouts of duckdb_result, duckdb_string_t and duckdb_list_entry. */
typedef struct {
    uint64_t counts[3];
    void *pointers[3];
} km_duckdb_result;

typedef struct {
    uint32_t size;
    char start[4]; /* up to 12 bytes stand here, and run on over `bytes` */
    const char *bytes;
} km_duckdb_string;

typedef struct {
    uint64_t offset, length;
} km_duckdb_list;

enum { KM_DUCKDB_FLOAT = 10, KM_DUCKDB_DOUBLE = 11, KM_DUCKDB_VARCHAR = 17 };

/* Of the C API, less the prefix duckdb_. Every handle is a pointer, and a state of 0 is success. */
/* clang-format off */
#define KM_DUCKDB_API(F) \
    F(int, create_config, void **) \
    F(int, set_config, void *, const char *, const char *) \
    F(void, destroy_config, void **) \
    F(int, open_ext, const char *, void **, void *, char **) \
    F(void, close, void **) \
    F(int, connect, void *, void **) \
    F(void, disconnect, void **) \
    F(int, query, void *, const char *, km_duckdb_result *) \
    F(int, prepare, void *, const char *, void **) \
    F(const char *, prepare_error, void *) \
    F(void, destroy_prepare, void **) \
    F(int, execute_prepared_streaming, void *, km_duckdb_result *) \
    F(const char *, result_error, km_duckdb_result *) \
    F(void, destroy_result, km_duckdb_result *) \
    F(void *, fetch_chunk, km_duckdb_result) \
    F(void, destroy_data_chunk, void **) \
    F(uint64_t, vector_size, void) \
    F(uint64_t, data_chunk_get_size, void *) \
    F(void, data_chunk_set_size, void *, uint64_t) \
    F(void *, data_chunk_get_vector, void *, uint64_t) \
    F(void *, vector_get_data, void *) \
    F(uint64_t *, vector_get_validity, void *) \
    F(void, vector_assign_string_element_len, void *, uint64_t, const char *, uint64_t) \
    F(void *, list_vector_get_child, void *) \
    F(int, list_vector_reserve, void *, uint64_t) \
    F(int, list_vector_set_size, void *, uint64_t) \
    F(void *, create_logical_type, int) \
    F(void *, create_list_type, void *) \
    F(void, destroy_logical_type, void **) \
    F(void *, create_table_function, void) \
    F(void, table_function_set_name, void *, const char *) \
    F(void, table_function_set_bind, void *, void (*)(void *)) \
    F(void, table_function_set_init, void *, void (*)(void *)) \
    F(void, table_function_set_function, void *, void (*)(void *, void *)) \
    F(int, register_table_function, void *, void *) \
    F(void, destroy_table_function, void **) \
    F(void, bind_add_result_column, void *, const char *, void *)
/* clang-format on */

typedef struct km_duckdb {
#define KM_DUCKDB_MEMBER(result, name, ...) result (*name)(__VA_ARGS__);
    KM_DUCKDB_API(KM_DUCKDB_MEMBER)
#undef KM_DUCKDB_MEMBER
    void *database;
    size_t threads;
} km_duckdb;

/* A database in memory, on one thread. `what` starts the message if the library is not there. */
km_duckdb *km_duckdb_open(const char *what);
void km_duckdb_close(void *duckdb);

/* Counts the calling one. */
void km_duckdb_set_threads(km_duckdb *duckdb, size_t threads);

/* A query on a connection of its own. Any number may run at once. */
typedef struct {
    const km_duckdb *duckdb;
    const char *name; /* of the file, for messages */
    void *connection, *statement;
    km_duckdb_result result;
} km_query;

/* Both take over `sql`. A stream's rows are made as they are fetched. */
km_query km_query_run(const km_duckdb *duckdb, const char *name, char *sql);
km_query km_query_stream(const km_duckdb *duckdb, const char *name, char *sql);

/* The next data chunk, for the caller to destroy; NULL at the end. */
void *km_query_fetch(km_query *query);
void km_query_end(km_query *query);

/* For a query that gives one row of `count` DOUBLEs. NULL gives 0. Takes over `sql`. */
void km_query_numbers(const km_duckdb *duckdb, const char *name, char *sql, double *numbers,
                      size_t count);

/* The same for one VARCHAR, which the caller frees. NULL if there is none. */
char *km_query_string(const km_duckdb *duckdb, const char *name, char *sql);

/* A cell of a VARCHAR vector. NULL has no `bytes`. */
km_text km_duckdb_text(const km_duckdb_string *strings, const uint64_t *validity, size_t row);

static inline bool km_duckdb_is_valid(const uint64_t *validity, size_t row)
{
    return !validity || (validity[row / 64] >> row % 64 & 1);
}

/* Appends a string, or with '"' a name, in quotes. */
void km_duckdb_quote(km_buffer *sql, const char *text, char quote);

/* How SQL names the file behind a descriptor, for printf. */
#define KM_DUCKDB_FILE "'/proc/self/fd/%d'"

#endif
