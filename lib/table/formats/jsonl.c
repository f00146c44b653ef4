/* JSON Lines. km cuts it into whole lines, and each worker has libduckdb read its chunk from
 * memory. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/memory.h"
#include "table/duckdb/relation.h"
#include "table/foreign.h"
#include "table/text/split.h"

enum { CHUNK_BYTES = 2 << 20, PREVIEW_BYTES = 512 << 10 };

#define READ_JSON               \
    "read_json(" KM_DUCKDB_FILE \
    ", format = 'newline_delimited', records = true, compression = 'uncompressed', "

typedef struct {
    km_duckdb *duckdb;
    km_selection selection;
    km_buffer columns, keys; /* in SQL: those to read, with their types, and all */
    const char *refused;     /* in SQL: which new keys are errors, or NULL if none is */
} jsonl;

static size_t blanks_at(km_text text, size_t at)
{
    while (at < text.size && text.bytes[at] && strchr(" \t\r\n", text.bytes[at]))
        at++;
    return at;
}

static bool recognize_jsonl(km_text start)
{
    size_t at = blanks_at(start, km_text_starts(start, "\ufeff") ? 3 : 0);
    return km_text_starts(km_text_after(start, at), "{") &&
           km_text_starts(km_text_after(start, blanks_at(start, at + 1)), "\"");
}

/* The size of the next lines, of about `size` bytes. */
static size_t peek_lines(km_source *source, size_t size)
{
    for (;; size *= 2) {
        km_text text = km_bytes_peek(source->bytes, KM_MIN(size, KM_MAX_RECORD));
        const char *end = memrchr(text.bytes, '\n', text.size);
        if (text.size < KM_MIN(size, KM_MAX_RECORD))
            return text.size;
        if (end)
            return (size_t)(end + 1 - text.bytes);
        if (size >= KM_MAX_RECORD)
            km_source_fail(source, 0, "a line is past the limit of 16 MiB");
    }
}

static int file_of(km_text text)
{
    int fd = memfd_create("km", MFD_CLOEXEC);
    if (fd < 0 || write(fd, text.bytes, text.size) != (ssize_t)text.size)
        km_fail("cannot hold JSON in memory: %s", strerror(errno));
    return fd;
}

/* Lines that libduckdb is to read. */
typedef struct {
    const km_source *source;
    int fd;
    const char *options;
    km_query query;
} attempt;

static void run_attempt(void *context)
{
    attempt *self = context;
    const jsonl *state = self->source->state;
    self->query = km_query_run(state->duckdb, self->source->name,
                               km_format("FROM " READ_JSON "%s)", self->fd, self->options));
}

static bool try_lines(attempt *self, km_text lines, km_error *error)
{
    self->fd = file_of(lines);
    bool good = km_try(run_attempt, self, error);
    close(self->fd);
    return good;
}

/* For lines that could not be read: the size of those before the first bad one, and its fault. */
static size_t find_bad_line(attempt *self, km_text lines, km_error *error)
{
    size_t good = 0;
    for (size_t bad = lines.size;;) {
        const char *start = lines.bytes + good, *end = memrchr(start, '\n', (bad - good) / 2);
        end = end ? end : memchr(start, '\n', bad - good - 1);
        if (!end)
            return good;
        size_t middle = (size_t)(end + 1 - lines.bytes);
        if (try_lines(self, (km_text){start, middle - good}, error))
            good = middle;
        else
            bad = middle;
        km_query_end(&self->query);
    }
}

/* libduckdb's line numbers are those of a chunk, so only what follows them is kept. */
static const char *cause_of(const km_source *source, const km_error *error)
{
    const char *line = strstr(error->text, "in line "), *cause = line ? strstr(line, ": ") : NULL;
    return cause ? cause + 2 : error->text + KM_MIN(strlen(source->name) + 2, strlen(error->text));
}

/* The first rows do not bind the rest to be whole numbers, dates or objects of some shape. */
static void loosen_type(km_field *field)
{
    if (km_word_is_among(km_text_of(field->sql_type), "BOOLEAN VARCHAR"))
        return;
    free(field->sql_type);
    field->sql_type = km_copy_string(field->elements              ? "DOUBLE[]"
                                     : field->content == KM_WORDS ? "VARCHAR"
                                                                  : NULL);
}

/* The first key in `lines` that is none of the fields and is `refused`, and its row; or NULL. */
static char *find_new_key(const km_source *source, km_text lines, const char *refused, size_t *row)
{
    const jsonl *self = source->state;
    int fd = file_of(lines);
    char *found = km_query_string(
             self->duckdb, source->name,
             km_format(
                 "SELECT (n - 1) || ' ' || key FROM (SELECT n, json, unnest(json_keys(json)) AS "
                 "key FROM (SELECT "
                 "row_number() OVER () AS n, json FROM read_ndjson_objects(" KM_DUCKDB_FILE
                 ", compression = 'uncompressed'))) WHERE CASE WHEN key IN (%s) THEN false ELSE %s "
                 "END ORDER BY n LIMIT 1",
                 fd, self->keys.bytes, refused)),
         *space;
    close(fd);
    if (!found)
        return NULL;
    *row = strtoul(found, &space, 10);
    return memmove(found, space + 1, strlen(space + 1) + 1);
}

static bool has_key(const km_layout *layout, const char *name)
{
    for (size_t i = 0; i < layout->field_count; i++)
        if (km_name_compare(layout->fields[i].name, name) == 0)
            return true;
    return false;
}

/* Takes over `name`. */
static void add_key(km_layout *layout, char *name, size_t elements)
{
    if (has_key(layout, name)) {
        free(name);
        return;
    }
    layout->fields = km_resize(layout->fields, layout->field_count + 1, sizeof *layout->fields);
    layout->fields[layout->field_count++] =
        (km_field){name, elements ? KM_NUMBERS : KM_EMPTY, .elements = elements, .repeats = true,
                   .sql_type = km_copy_string(elements ? "DOUBLE[]" : NULL)};
}

/* Writers leave nulls out, so a key that is asked for is a column though the first rows lack it. */
static void add_expected_keys(km_source *source)
{
    const km_request *request = source->request;
    const km_layout *first = request->shared->first;
    const km_schema *schema = request->schema;
    km_layout *layout = &source->layout;
    for (size_t i = 0; first && first->named && i < first->field_count; i++)
        if (request->fresh || (request->options.wants & KM_WANT_RECORDS))
            add_key(layout, km_copy_string(first->fields[i].name), first->fields[i].elements);
    for (km_text list = km_text_of(request->options.columns ? request->options.columns : "");
         list.bytes;) {
        km_text item = km_list_next(&list);
        char *name = km_format("%.*s", (int)item.size, item.bytes);
        if (!strpbrk(name, "*?[-") && strspn(name, "0123456789") < item.size)
            add_key(layout, name, 0);
        else
            free(name);
    }
    /* Rows that have none of a model's columns are rather of another table. */
    bool related = false;
    for (int adding = 0; schema && schema->named && adding <= related; adding++)
        for (size_t j = 0; j < schema->width; j++) {
            const char *name = schema->names[j], *bracket = strrchr(name, '[');
            if (bracket && strcmp(bracket, "[1]") != 0)
                continue;
            char *key = km_format("%.*s", (int)(bracket ? bracket - name : INT_MAX), name);
            related |= has_key(layout, key) || has_key(layout, name) ||
                       (schema->id_name && has_key(layout, schema->id_name));
            if (adding && !has_key(layout, name))
                add_key(layout, key, km_vector_length(schema, key));
            else
                free(key);
        }
}

static void open_jsonl(km_source *source)
{
    jsonl *self = source->state = km_alloc(1, sizeof *self);
    self->duckdb = km_relation_database(source, "JSON Lines");
    km_bytes_skip(source->bytes, km_text_starts(km_bytes_peek(source->bytes, 3), "\ufeff") ? 3 : 0);
    km_text lines = km_bytes_peek(source->bytes, peek_lines(source, PREVIEW_BYTES));
    if (blanks_at(lines, 0) == lines.size &&
        km_bytes_peek(source->bytes, lines.size + 1).size == lines.size)
        return;
    lines = km_bytes_peek(source->bytes, lines.size);
    /* The keys are those above any fault, which is reported once the rows before it are read. */
    attempt syntax = {source, .options = "columns = {unused: 'VARCHAR'}"};
    km_error error;
    bool good = try_lines(&syntax, lines, &error);
    km_query_end(&syntax.query);
    if (!good && (lines.size = find_bad_line(&syntax, lines, &error)) <= blanks_at(lines, 0))
        km_source_fail(source, 0, "row 1: JSON Lines has one whole object on each line: %s",
                       cause_of(source, &error));
    int fd = file_of(lines);
    char *from =
        km_format(READ_JSON "sample_size = -1, maximum_depth = 3, "
                            "map_inference_threshold = -1, field_appearance_threshold = 0)",
                  fd);
    km_relation_describe(source, self->duckdb, from, NULL);
    free(from);
    close(fd);
    for (size_t i = 0; i < source->layout.field_count; i++)
        loosen_type(&source->layout.fields[i]);
    add_expected_keys(source);
    for (size_t i = 0; i < source->layout.field_count; i++) {
        km_duckdb_quote(&self->keys, source->layout.fields[i].name, '\'');
        km_buffer_printf(&self->keys, ", ");
    }
    /* libduckdb renames such a key, and then does not find it. */
    char *renamed = self->keys.size ? find_new_key(source, lines, "true", &(size_t){0}) : NULL;
    if (renamed)
        km_source_fail(source, 0,
                       "the key \"%.200s\" is empty, or differs from another only in letter case",
                       renamed);
}

static void list_columns(const km_source *source, jsonl *self)
{
    self->selection = km_selection_make(source, false);
    km_buffer_append_string(&self->columns, "columns = {");
    for (size_t i = 0; i < source->layout.field_count; i++) {
        const km_field *field = &source->layout.fields[i];
        if (!self->selection.listed[i])
            continue;
        km_duckdb_quote(&self->columns, field->name, '"');
        km_buffer_printf(&self->columns, ": '%s', ",
                         self->selection.listed[i] == KM_NEED_TEXT ? "VARCHAR"
                                                                   : km_selection_type(field));
    }
    km_buffer_printf(&self->columns, "}");
    const km_request *request = source->request;
    if (request->options.wants & KM_WANT_RECORDS)
        self->refused = "true";
    else if (request->fresh && !request->options.columns &&
             !km_plan_has_vector(&source->plan, &source->layout))
        self->refused = "json_type(json_extract(json, key)) IN ('BIGINT', 'UBIGINT', 'DOUBLE')";
}

static void cut_jsonl(km_source *source, km_chunk *chunk, size_t rows)
{
    (void)rows;
    jsonl *self = source->state;
    if (!self->selection.needs)
        list_columns(source, self);
    km_source_take(source, chunk, peek_lines(source, CHUNK_BYTES));
}

static void decode_jsonl(const km_source *source, km_chunk *chunk)
{
    const jsonl *self = source->state;
    attempt reading = {source, .options = self->columns.bytes};
    km_error error;
    bool good = try_lines(&reading, chunk->bytes, &error);
    km_text lines = chunk->bytes;
    if (!good) {
        lines.size = find_bad_line(&reading, lines, &error);
        if (!try_lines(&reading, lines, &error))
            km_fail("%s", error.text);
    }
    for (void *data; (data = km_query_fetch(&reading.query));
         self->duckdb->destroy_data_chunk(&data))
        km_relation_decode(source, self->duckdb, self->selection, data, false, chunk);
    km_query_end(&reading.query);
    size_t row;
    char *key = self->refused ? find_new_key(source, lines, self->refused, &row) : NULL;
    if (key)
        km_chunk_fail(chunk, row,
                      "the key \"%.200s\" would be lost, as the first 512 KiB lack it; %s", key,
                      source->request->fresh ? "list the features in --columns"
                                             : "give it to the first row, as null");
    if (!good)
        km_chunk_fail(chunk, chunk->places, "%s", cause_of(source, &error));
}

static void close_jsonl(void *state)
{
    jsonl *self = state;
    km_selection_release(&self->selection);
    free(self->columns.bytes);
    free(self->keys.bytes);
    free(self);
}

const km_row_format km_jsonl_format = {
    .name = "jsonl",
    .aliases = "ndjson",
    .recognize = recognize_jsonl,
    .element = {'f', sizeof(double), false},
    .holds_text = true,
    .open = open_jsonl,
    .cut = cut_jsonl,
    .decode = decode_jsonl,
    .close = close_jsonl,
};
