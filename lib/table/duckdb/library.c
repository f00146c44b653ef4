#include "table/duckdb/library.h"

#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "base/memory.h"

#define INSTALLED "km/duckdb/lib/libduckdb.so"

enum { LARGEST_HEAP_BLOCK = 32 << 20, KEPT_HEAP = 128 << 20 };

static void *load_from(const char *variable, const char *rest)
{
    const char *directory = getenv(variable);
    if (!directory || *directory != '/')
        return NULL;
    char *path = km_format("%s/%s", directory, rest);
    void *library = dlopen(path, RTLD_LAZY);
    if (!library && access(path, F_OK) == 0)
        km_fail("libduckdb cannot be loaded: %s", dlerror());
    free(path);
    return library;
}

/* In the order of km-input(7). It is never unloaded. */
static void *load(const char *what)
{
    const char *named = getenv("KM_DUCKDB");
    void *library = NULL;
    if (named && *named && !(library = dlopen(named, RTLD_LAZY)))
        km_fail("%s needs libduckdb, and KM_DUCKDB names none (%s); unset it, or install: "
                "micromamba create -p ~/.local/share/km/duckdb -c conda-forge libduckdb",
                what, dlerror());
    if (library || (library = load_from("XDG_DATA_HOME", INSTALLED)) ||
        (library = load_from("HOME", ".local/share/" INSTALLED)) ||
        (library = dlopen("$ORIGIN/../lib/" INSTALLED, RTLD_LAZY)) ||
        (library = load_from("CONDA_PREFIX", "lib/libduckdb.so")) ||
        (library = dlopen("libduckdb.so", RTLD_LAZY)))
        return library;
    km_fail("%s needs libduckdb; install it with: "
            "micromamba create -p ~/.local/share/km/duckdb -c conda-forge libduckdb",
            what);
}

static void *find(void *library, const char *name, const char *what)
{
    void *function = dlsym(library, name);
    if (!function)
        km_fail("%s needs libduckdb 1.3 or later, and this one lacks %s", what, name);
    return function;
}

km_duckdb *km_duckdb_open(const char *what)
{
    static const char *const settings[][2] = {
        {"autoinstall_known_extensions", "false"},
        {"autoload_known_extensions", "false"},
        {"temp_directory", ""},
        {"enable_external_file_cache", "false"}, /* the names of descriptors come round again */
        {"threads", "1"},
    };
    void *library = load(what), *config;
    km_duckdb *self = km_alloc(1, sizeof *self);
#define FIND(result, name, ...) *(void **)&self->name = find(library, "duckdb_" #name, what);
    KM_DUCKDB_API(FIND)
    /* It allocates each chunk anew, and to map fresh pages each time would double its time. */
    mallopt(M_MMAP_THRESHOLD, LARGEST_HEAP_BLOCK);
    mallopt(M_TRIM_THRESHOLD, KEPT_HEAP);
    if (self->create_config(&config) != 0)
        km_fail_memory();
    for (size_t i = 0; i < KM_LENGTH(settings); i++)
        if (self->set_config(config, settings[i][0], settings[i][1]) != 0)
            km_fail("%s needs libduckdb 1.3 or later, and this one lacks %s", what, settings[i][0]);
    char *error = NULL;
    if (self->open_ext(NULL, &self->database, config, &error) != 0)
        km_fail("%s needs libduckdb 1.3 or later, and this one says: %s", what, error);
    self->destroy_config(&config);
    self->threads = 1;
    return self;
}

void km_duckdb_close(void *duckdb)
{
    km_duckdb *self = duckdb;
    self->close(&self->database);
    free(self);
}

void km_duckdb_set_threads(km_duckdb *duckdb, size_t threads)
{
    if (threads <= duckdb->threads)
        return;
    /* New threads inherit this mask, and so leave signals to km's own. */
    sigset_t before = km_cleanup_defer_signals();
    km_query query = km_query_run(duckdb, "libduckdb", km_format("SET threads = %zu", threads));
    km_query_end(&query);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    duckdb->threads = threads;
}

/* Its first line, less the kind of error and the descriptor's path. */
static _Noreturn void fail(km_query *query, const char *message)
{
    const char *kind = strstr(message, " Error: ");
    message = kind ? kind + strlen(" Error: ") : message;
    int size = (int)strcspn(message, "\n"), before = size, after = size;
    const char *path = strstr(message, "/proc/self/fd/");
    if (path && path < message + size) {
        before = (int)(path - message);
        after = before + (int)strspn(path, "/procselfd0123456789");
    }
    km_error error;
    snprintf(error.text, sizeof error.text, "%s: %.*s%s%.*s", query->name, before, message,
             before < size ? query->name : "", size - after, message + after);
    km_query_end(query);
    km_fail("%s", error.text);
}

km_query km_query_run(const km_duckdb *duckdb, const char *name, char *sql)
{
    km_query query = {duckdb, .name = name};
    if (duckdb->connect(duckdb->database, &query.connection) != 0)
        km_fail_memory();
    int state = duckdb->query(query.connection, sql, &query.result);
    free(sql);
    if (state != 0)
        fail(&query, duckdb->result_error(&query.result));
    return query;
}

km_query km_query_stream(const km_duckdb *duckdb, const char *name, char *sql)
{
    /* Threads read row groups ahead of the one that is being fetched, as far as this goes. */
    size_t megabytes = duckdb->threads > 2 ? KM_MIN(8 * duckdb->threads, 128) : 4;
    km_query query =
        km_query_run(duckdb, name, km_format("SET streaming_buffer_size = '%zuMB'", megabytes));
    duckdb->destroy_result(&query.result);
    int state = duckdb->prepare(query.connection, sql, &query.statement);
    free(sql);
    if (state != 0)
        fail(&query, duckdb->prepare_error(query.statement));
    if (duckdb->execute_prepared_streaming(query.statement, &query.result) != 0)
        fail(&query, duckdb->result_error(&query.result));
    return query;
}

void *km_query_fetch(km_query *query)
{
    void *chunk = query->duckdb->fetch_chunk(query->result);
    const char *error = chunk ? NULL : query->duckdb->result_error(&query->result);
    if (error)
        fail(query, error);
    return chunk;
}

void km_query_end(km_query *query)
{
    if (!query->duckdb)
        return;
    query->duckdb->destroy_result(&query->result);
    query->duckdb->destroy_prepare(&query->statement);
    query->duckdb->disconnect(&query->connection);
    query->duckdb = NULL;
}

void km_query_numbers(const km_duckdb *duckdb, const char *name, char *sql, double *numbers,
                      size_t count)
{
    km_query query = km_query_run(duckdb, name, sql);
    void *chunk = km_query_fetch(&query);
    for (size_t i = 0; i < count; i++) {
        void *vector = chunk ? duckdb->data_chunk_get_vector(chunk, i) : NULL;
        bool valid = vector && km_duckdb_is_valid(duckdb->vector_get_validity(vector), 0);
        numbers[i] = valid ? *(const double *)duckdb->vector_get_data(vector) : 0;
    }
    duckdb->destroy_data_chunk(&chunk);
    km_query_end(&query);
}

char *km_query_string(const km_duckdb *duckdb, const char *name, char *sql)
{
    km_query query = km_query_run(duckdb, name, sql);
    void *chunk = km_query_fetch(&query),
         *vector = chunk ? duckdb->data_chunk_get_vector(chunk, 0) : NULL;
    km_text text = {0};
    if (vector)
        text =
            km_duckdb_text(duckdb->vector_get_data(vector), duckdb->vector_get_validity(vector), 0);
    char *string = text.bytes ? km_format("%.*s", (int)text.size, text.bytes) : NULL;
    duckdb->destroy_data_chunk(&chunk);
    km_query_end(&query);
    return string;
}

km_text km_duckdb_text(const km_duckdb_string *strings, const uint64_t *validity, size_t row)
{
    const km_duckdb_string *string = &strings[row];
    if (!km_duckdb_is_valid(validity, row))
        return (km_text){0};
    bool inlined = string->size <= sizeof *string - sizeof string->size;
    return (km_text){inlined ? (const char *)string + sizeof string->size : string->bytes,
                     string->size};
}

void km_duckdb_quote(km_buffer *sql, const char *text, char quote)
{
    km_buffer_append(sql, &quote, 1);
    for (; *text; text++)
        km_buffer_printf(sql, "%.*s", 1 + (*text == quote), (char[]){*text, quote});
    km_buffer_append(sql, &quote, 1);
}
