#include "table/duckdb/write.h"

#include <stdlib.h>
#include <utf8proc.h>

#include "base/memory.h"
#include "table/bytes/bytes.h"
#include "table/bytes/scratch.h"
#include "table/formats/array.h"

/* A row group is built in memory. */
enum { GROUP_BYTES = 16 << 20, FEWEST_GROUP_ROWS = 2048, MOST_GROUP_ROWS = 122880 };

#define NAME "the Parquet output"

static void append_name(km_buffer *sql, const char *name)
{
    km_buffer_append_string(sql, " AS ");
    km_duckdb_quote(sql, name, '"');
    km_buffer_append_string(sql, ", ");
}

/* Lists the first `count` columns of `from`, which are text, in their types. */
static void append_typed(km_buffer *sql, const km_duckdb *duckdb, const char *from,
                         const km_parquet_column *columns, size_t count)
{
    static const char *const types[] = {"BIGINT", "DOUBLE", "VARCHAR"};
    km_buffer study = {0};
    bool any = false;
    for (size_t i = 1; i <= count; i++) {
        any |= !columns[i - 1].type;
        if (columns[i - 1].type)
            km_buffer_printf(&study, "0::DOUBLE, ");
        else
            km_buffer_printf(
                &study,
                "max(CASE WHEN #%zu IS NULL OR TRY_CAST(#%zu AS BIGINT)::VARCHAR = #%zu "
                "THEN 0 WHEN #%zu SIMILAR TO "
                "'-?(0|[1-9][0-9]{0,14})([.][0-9]*)?([eE][-+]?[0-9]+)?' "
                "THEN %d ELSE 2 END)::DOUBLE, ",
                i, i, i, i, 1 + columns[i - 1].is_id);
    }
    double *found = km_alloc(count, sizeof *found);
    if (any)
        km_query_numbers(duckdb, NAME, km_format("SELECT %s FROM %s", study.bytes, from), found,
                         count);
    for (size_t i = 0; i < count; i++) {
        km_buffer_printf(sql, "(CASE WHEN #%zu = '" KM_EMPTY_MARK "' THEN '' ELSE #%zu END)::%s",
                         i + 1, i + 1, columns[i].type ? columns[i].type : types[(size_t)found[i]]);
        append_name(sql, columns[i].name);
    }
    free(found);
    free(study.bytes);
}

/* Frees `list`. The file is made in $TMPDIR, as the output may be a pipe. */
static void copy_out(const km_duckdb *duckdb, km_buffer list, const char *from, size_t row_size,
                     km_output *output)
{
    km_output *made = km_output_scratch();
    size_t rows = KM_MAX(KM_MIN(GROUP_BYTES / row_size, MOST_GROUP_ROWS), FEWEST_GROUP_ROWS);
    km_query query =
        km_query_run(duckdb, NAME,
                     km_format("COPY (SELECT %s FROM %s) TO " KM_DUCKDB_FILE
                               " (FORMAT parquet, USE_TMP_FILE false, ROW_GROUP_SIZE %zu)",
                               km_buffer_string(&list), from, km_output_fd(made), rows));
    km_query_end(&query);
    km_scratch_copy(output, made, 0, km_scratch_size(made));
    km_output_discard(made);
    free(list.bytes);
}

void km_parquet_from_csv(const km_duckdb *duckdb, const km_output *csv,
                         const km_parquet_column *columns, size_t count, km_output *output)
{
    km_buffer from = {0}, list = {0};
    km_buffer_printf(
        &from,
        "read_csv(" KM_DUCKDB_FILE ", auto_detect = false, header = false, delim = ',', "
        "quote = '\"', escape = '\"', new_line = '\\n', compression = 'none', "
        "max_line_size = 17000000, buffer_size = 17000000, parallel = false, columns = {",
        km_output_fd(csv));
    for (size_t i = 0; i < count; i++)
        km_buffer_printf(&from, "c%zu: 'VARCHAR', ", i);
    km_buffer_printf(&from, "})");
    append_typed(&list, duckdb, from.bytes, columns, count);
    double rows;
    km_query_numbers(duckdb, NAME, km_format("SELECT count(*)::DOUBLE FROM %s", from.bytes), &rows,
                     1);
    copy_out(duckdb, list, from.bytes,
             (size_t)((double)km_scratch_size(csv) / (rows + 1)) + 16 * count, output);
    free(from.bytes);
}

/* In the scratch file a row is this, then its values as float32 or float64, then its id. */
typedef struct {
    double weight;
    size_t id_size;
} row_head;

typedef struct {
    km_duckdb *duckdb;
    const km_write_options *options;
    km_output *output, *rows;
    km_bytes *bytes; /* of `rows`, while a query reads them */
} parquet_writer;

static km_type listed_type(const km_write_options *options)
{
    return options->encoding.type == KM_F64 ? KM_F64 : KM_F32;
}

void km_parquet_encode(const km_write_options *options, const km_rows *rows, const km_text *ids,
                       km_buffer *out)
{
    km_write_options listed = *options;
    listed.encoding.type = listed_type(options);
    size_t start = out->size;
    if (options->encoding.type == KM_U8) /* only to refuse what is no byte */
        km_array_encode(options, rows, NULL, out);
    out->size = start;
    for (size_t i = 0; i < rows->count; i++) {
        km_rows row = km_rows_slice(rows, i, 1);
        km_text id = options->id_name ? ids[i] : (km_text){0};
        km_buffer_append(out, &(row_head){km_rows_weight(rows, i), id.size}, sizeof(row_head));
        km_array_encode(&listed, &row, NULL, out);
        km_buffer_append(out, id.bytes, id.size);
    }
}

void *km_parquet_create(km_output *output, const km_write_options *options)
{
    parquet_writer *self = km_alloc(1, sizeof *self);
    *self = (parquet_writer){km_duckdb_open("Parquet"), options, output, km_output_scratch(), NULL};
    return self;
}

void km_parquet_put(void *state, km_text encoded)
{
    km_output_write(((parquet_writer *)state)->rows, encoded.bytes, encoded.size);
}

/*
 * The table function km_rows(), of id, weight and values. A callback could get its context only by
 * a call to the library, which is in that context; but the database has just the calling thread.
 */
static _Thread_local parquet_writer *writing;

static void bind_rows(void *info)
{
    const km_duckdb *duckdb = writing->duckdb;
    void *value = duckdb->create_logical_type(
        listed_type(writing->options) == KM_F64 ? KM_DUCKDB_DOUBLE : KM_DUCKDB_FLOAT);
    void *types[] = {duckdb->create_logical_type(KM_DUCKDB_VARCHAR),
                     duckdb->create_logical_type(KM_DUCKDB_DOUBLE),
                     duckdb->create_list_type(value)};
    for (size_t i = 0; i < KM_LENGTH(types); i++) {
        duckdb->bind_add_result_column(info, (const char *[]){"id", "weight", "v"}[i], types[i]);
        duckdb->destroy_logical_type(&types[i]);
    }
    duckdb->destroy_logical_type(&value);
}

static void rewind_rows(void *info)
{
    (void)info;
    km_bytes_close(writing->bytes);
    writing->bytes = km_bytes_open(km_scratch_read(writing->rows, NAME));
}

static bool is_utf8(km_text text)
{
    utf8proc_ssize_t size = 0;
    for (; text.size > 0 && size >= 0; text = km_text_after(text, (size_t)KM_MAX(size, 0)))
        size = utf8proc_iterate((const uint8_t *)text.bytes, (utf8proc_ssize_t)text.size,
                                &(int32_t){0});
    return size >= 0;
}

static void give_rows(void *info, void *data)
{
    (void)info;
    const km_duckdb *duckdb = writing->duckdb;
    size_t dim = writing->options->schema->width,
           size = dim * km_type_size(listed_type(writing->options));
    size_t count = 0, most = KM_MIN(duckdb->vector_size(), GROUP_BYTES / size + 1);
    void *ids = duckdb->data_chunk_get_vector(data, 0),
         *vectors = duckdb->data_chunk_get_vector(data, 2);
    duckdb->list_vector_reserve(vectors, most * dim);
    double *weights = duckdb->vector_get_data(duckdb->data_chunk_get_vector(data, 1));
    km_duckdb_list *lists = duckdb->vector_get_data(vectors);
    char *values = duckdb->vector_get_data(duckdb->list_vector_get_child(vectors));
    for (km_text row; count < most && (row = km_bytes_peek(writing->bytes, sizeof(row_head))).size;
         count++) {
        row_head head;
        memcpy(&head, row.bytes, sizeof head);
        row = km_bytes_peek(writing->bytes, sizeof head + size + head.id_size);
        weights[count] = head.weight;
        lists[count] = (km_duckdb_list){count * dim, dim};
        memcpy(values + count * size, row.bytes + sizeof head, size);
        km_text id = km_text_after(row, sizeof head + size);
        if (!is_utf8(id))
            km_fail("Parquet holds UTF-8 only, and the id \"%.*s\" is not; pipe the input through "
                    "iconv",
                    (int)KM_MIN(id.size, 60), id.bytes);
        duckdb->vector_assign_string_element_len(ids, count, id.bytes, id.size);
        km_bytes_skip(writing->bytes, row.size);
    }
    duckdb->list_vector_set_size(vectors, count * dim);
    duckdb->data_chunk_set_size(data, count);
}

static void register_rows(const km_duckdb *duckdb)
{
    void *function = duckdb->create_table_function(), *connection;
    duckdb->table_function_set_name(function, "km_rows");
    duckdb->table_function_set_bind(function, bind_rows);
    duckdb->table_function_set_init(function, rewind_rows);
    duckdb->table_function_set_function(function, give_rows);
    if (duckdb->connect(duckdb->database, &connection) != 0 ||
        duckdb->register_table_function(connection, function) != 0)
        km_fail("libduckdb takes no rows");
    duckdb->disconnect(&connection);
    duckdb->destroy_table_function(&function);
}

/* How many names from `first` on are v[1], v[2] and so on. */
static size_t vector_length(const km_schema *schema, size_t first)
{
    const char *name = schema->names[first], *bracket = strrchr(name, '[');
    size_t length = 0;
    for (bool more = bracket && bracket > name; more && first + length < schema->width;
         length += more) {
        char *expected = km_format("%.*s[%zu]", (int)(bracket - name), name, length + 1);
        more = strcmp(schema->names[first + length], expected) == 0;
        free(expected);
    }
    return length;
}

static void append_features(km_buffer *list, const km_write_options *options)
{
    const km_schema *schema = options->schema;
    bool bytes = options->encoding.type == KM_U8;
    for (size_t j = 0, length; j < schema->width; j += KM_MAX(length, 1)) {
        char *name = km_copy_string(schema->names[j]);
        if ((length = vector_length(schema, j)) == 0)
            km_buffer_printf(list, "nullif(v[%zu], 'NaN')%s", j + 1, bytes ? "::UTINYINT" : "");
        else if (length == schema->width)
            km_buffer_printf(list, "v%s", bytes ? "::UTINYINT[]" : "");
        else
            km_buffer_printf(list, "v[%zu:%zu]%s", j + 1, j + length, bytes ? "::UTINYINT[]" : "");
        if (length > 0)
            *strrchr(name, '[') = '\0';
        append_name(list, name);
        free(name);
    }
}

void km_parquet_finish(void *state)
{
    parquet_writer *self = writing = state;
    const km_write_options *options = self->options;
    if (options->schema->width == 0)
        km_fail("the input is empty, and a Parquet file needs a column");
    register_rows(self->duckdb);
    km_buffer list = {0};
    if (options->id_name)
        append_typed(&list, self->duckdb, "km_rows()",
                     &(km_parquet_column){options->id_name, options->id_type, true}, 1);
    append_features(&list, options);
    if (options->weight_name) {
        km_buffer_append_string(&list, "nullif(weight, 'NaN')");
        append_name(&list, options->weight_name);
    }
    copy_out(self->duckdb, list, "km_rows()", options->schema->width * sizeof(double),
             self->output);
    km_bytes_close(self->bytes);
    km_output_discard(self->rows);
    km_duckdb_close(self->duckdb);
    free(self);
    writing = NULL;
}
