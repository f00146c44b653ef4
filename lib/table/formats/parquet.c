/* Parquet, through libduckdb: one query streams the columns in use, and each data chunk is a chunk.
 */
#include <stdlib.h>

#include "base/memory.h"
#include "table/columns/names.h"
#include "table/duckdb/relation.h"
#include "table/duckdb/write.h"

/* A decimal of up to so many digits is a quotient of two exact doubles, and so rounds correctly. */
enum { EXACT_DIGITS = 15, SEARCH_BYTES = 1 << 20 };

typedef struct {
    uint32_t footer_size;
    char magic[4];
} file_end;

typedef struct {
    km_duckdb *duckdb;
    char *from;
    km_selection selection;
    km_query query;
    void *next; /* fetched ahead, to know the last */
    double rows;
    size_t partitions;
    uint64_t rows_cut;
} parquet;

static bool recognize_parquet(km_text start)
{
    /* A page's header follows, or in a file without rows the metadata. Text never has these. */
    return km_text_starts(start, "PAR1") && start.size > 4 &&
           (start.bytes[4] == '\x15' || start.bytes[4] == '\x26' || start.bytes[4] == 0);
}

/*
 * Files that cat(1) has joined end in the footer of the last, which would be taken to describe the
 * first. All the others then fit in the bytes that the footer does not account for.
 */
static void refuse_joined(km_source *source, int fd, file_end end)
{
    static const char seam[] = "PAR1PAR1";
    double covered;
    km_query_numbers(
        ((parquet *)source->state)->duckdb, source->name,
        km_format("SELECT sum(total_compressed_size)::DOUBLE FROM parquet_metadata(" KM_DUCKDB_FILE
                  ")",
                  fd),
        &covered, 1);
    km_bytes *bytes = source->bytes;
    for (double spare = (double)bytes->size - end.footer_size - covered;
         (double)bytes->position < spare;) {
        size_t step = (size_t)KM_MIN(spare - (double)bytes->position + 1, SEARCH_BYTES);
        km_text part = km_bytes_peek(bytes, step + strlen(seam));
        if (memmem(part.bytes, part.size, seam, strlen(seam)))
            km_source_fail(
                source, 0,
                "Parquet files cannot be joined; name them one by one, or their directory");
        if (part.size <= step)
            break;
        km_bytes_skip(bytes, step);
    }
}

/* As text, so that it is a feature only where that is asked for. The file's own column wins. */
static void add_column(const km_source *source, parquet *self, const char *key, const char *value)
{
    km_buffer sql = {0};
    km_buffer_printf(&sql,
                     "SELECT 1::DOUBLE FROM (DESCRIBE FROM %s) WHERE lower(column_name) = lower(",
                     self->from);
    km_duckdb_quote(&sql, key, '\'');
    km_buffer_append_string(&sql, ")");
    double known;
    km_query_numbers(self->duckdb, source->name, km_buffer_string(&sql), &known, 1);
    if (known)
        return;
    sql = (km_buffer){0};
    km_buffer_append_string(&sql, "(SELECT *, nullif(TRY(url_decode(");
    km_duckdb_quote(&sql, value, '\'');
    km_buffer_append_string(&sql, ")), '__HIVE_DEFAULT_PARTITION__') AS ");
    km_duckdb_quote(&sql, key, '"');
    km_buffer_printf(&sql, " FROM %s)", self->from);
    free(self->from);
    self->from = km_buffer_string(&sql);
    self->partitions++;
}

/* Spark and pyarrow keep the columns that partition a table in directories named KEY=VALUE. */
static void add_partitions(const km_source *source, parquet *self)
{
    char *path = km_copy_string(source->name);
    for (char *key = path, *end; (end = strchr(key, '/')); key = end + 1) {
        *end = '\0';
        char *equals = strchr(key, '=');
        if (!equals || equals == key)
            continue;
        *equals = '\0';
        /* One such as run_id=7 would become every row's id. */
        if (km_name_classify(key) <= KM_NAME_WORD)
            add_column(source, self, key, equals + 1);
    }
    free(path);
}

static void open_parquet(km_source *source)
{
    parquet *self = source->state = km_alloc(1, sizeof *self);
    self->duckdb = km_relation_database(source, "Parquet");
    int fd = km_bytes_require_file(&source->bytes);
    file_end end = {0};
    if (source->bytes->size >= sizeof end)
        km_read_at(fd, source->name, &end, sizeof end, source->bytes->size - sizeof end);
    if (memcmp(end.magic, "PAR1", sizeof end.magic) != 0)
        km_source_fail(source, 0, "the Parquet file is cut short, or other bytes follow its end");
    refuse_joined(source, fd, end);
    self->from = km_format("read_parquet(" KM_DUCKDB_FILE ", hive_partitioning = false)", fd);
    add_partitions(source, self);
    char *indexes = km_query_string(
        self->duckdb, source->name,
        km_format(
            "SELECT chr(10) || array_to_string(TRY(json_extract_string(decode(value), "
            "'$.index_columns[*]')), chr(10)) || chr(10) FROM parquet_kv_metadata(" KM_DUCKDB_FILE
            ") WHERE key = 'pandas'",
            fd));
    km_relation_describe(source, self->duckdb, self->from, indexes);
    source->layout.path_fields = source->layout.field_count ? self->partitions : 0;
    free(indexes);
    km_query_numbers(
        self->duckdb, source->name,
        km_format("SELECT num_rows::DOUBLE FROM parquet_file_metadata(" KM_DUCKDB_FILE ")", fd),
        &self->rows, 1);
}

static void start_query(km_source *source, parquet *self)
{
    self->selection = km_selection_make(source, true);
    km_buffer sql = {0};
    km_buffer_append_string(&sql, "SELECT ");
    for (size_t i = 0; i < source->layout.field_count; i++) {
        const km_field *field = &source->layout.fields[i];
        bool long_decimal = km_text_starts(km_text_of(field->sql_type), "DECIMAL(") &&
                            strtoul(strchr(field->sql_type, '(') + 1, NULL, 10) > EXACT_DIGITS;
        if (self->selection.listed[i] & KM_NEED_NUMBERS)
            km_buffer_printf(&sql, "#%zu%s::%s, ", i + 1, long_decimal ? "::VARCHAR" : "",
                             km_selection_type(field));
        if (self->selection.listed[i] & KM_NEED_TEXT)
            km_buffer_printf(&sql, "#%zu::VARCHAR, ", i + 1);
    }
    km_buffer_printf(&sql, "FROM %s", self->from);
    self->query = km_query_stream(km_relation_database(source, "Parquet"), source->name, sql.bytes);
    self->next = km_query_fetch(&self->query);
}

static void release_data(const void *duckdb, void *data)
{
    ((const km_duckdb *)duckdb)->destroy_data_chunk(&data);
}

static void cut_parquet(km_source *source, km_chunk *chunk, size_t rows)
{
    (void)rows;
    parquet *self = source->state;
    if (!self->selection.needs)
        start_query(source, self);
    chunk->held = (km_held){release_data, self->duckdb, self->next};
    self->rows_cut += chunk->records =
        self->next ? self->duckdb->data_chunk_get_size(self->next) : 0;
    self->next = km_query_fetch(&self->query);
    chunk->last = !self->next;
    if (chunk->last && (double)self->rows_cut != self->rows)
        km_source_fail(source, 0,
                       "the Parquet file is damaged: it has %llu of the %llu rows that it declares",
                       (unsigned long long)self->rows_cut, (unsigned long long)self->rows);
    km_bytes_advance_to(source->bytes, self->rows_cut, (uint64_t)self->rows);
}

static void decode_parquet(const km_source *source, km_chunk *chunk)
{
    const parquet *self = source->state;
    if (chunk->records > 0)
        km_relation_decode(source, self->duckdb, self->selection, chunk->held.item, true, chunk);
}

static void close_parquet(void *state)
{
    parquet *self = state;
    self->duckdb->destroy_data_chunk(&self->next);
    km_query_end(&self->query);
    km_selection_release(&self->selection);
    free(self->from);
    free(self);
}

const km_row_format km_parquet_format = {
    .name = "parquet",
    .aliases = "pq",
    .recognize = recognize_parquet,
    .holds_ids = true,
    .holds_text = true,
    .open = open_parquet,
    .cut = cut_parquet,
    .decode = decode_parquet,
    .close = close_parquet,
    .encode = km_parquet_encode,
    .create = km_parquet_create,
    .put = km_parquet_put,
    .finish = km_parquet_finish,
};
