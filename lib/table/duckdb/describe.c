/* What a relation's columns are: by their types, and by their first values where those matter. */
#include <stdlib.h>

#include "base/memory.h"
#include "table/columns/names.h"
#include "table/duckdb/relation.h"
#include "table/foreign.h"

enum { FIRST_VALUES = 1000, ROW_NUMBERS = 20 };

#define SHORT_INTEGERS "TINYINT UTINYINT SMALLINT USMALLINT"
#define INTEGERS SHORT_INTEGERS " INTEGER UINTEGER BIGINT UBIGINT HUGEINT UHUGEINT"

typedef struct {
    km_source *source;
    const km_duckdb *duckdb;
    const char *from;
    const char *indexes;
    bool json;
} relation;

km_duckdb *km_relation_database(const km_source *source, const char *format)
{
    km_shared *shared = source->request->shared;
    if (!shared->state) {
        char *what = km_format("%s: %s", source->name, format);
        shared->state = km_duckdb_open(what);
        shared->close = km_duckdb_close;
        free(what);
    }
    /* One of the scan's workers has enough to do with the rows that the others bring. */
    km_duckdb_set_threads(shared->state, KM_MAX(shared->workers, 2) - 1);
    return shared->state;
}

/* `aggregates` are DOUBLEs of v, which is `value` of the first cells x that are not NULL. */
static void study(relation table, size_t index, const char *value, const char *aggregates,
                  double *numbers, size_t count)
{
    km_query_numbers(table.duckdb, table.source->name,
                     km_format("SELECT %s FROM (SELECT %s AS v FROM (SELECT #%zu AS x FROM %s) "
                               "WHERE x IS NOT NULL LIMIT %d)",
                               aggregates, value, index + 1, table.from, FIRST_VALUES),
                     numbers, count);
}

/* JSON's key may have values of several types, or only nulls. Most of them decide. */
static void settle_type(relation table, size_t index, km_field *field)
{
    double counts[3];
    study(table, index, "x::JSON",
          "count(v)::DOUBLE, count(TRY_CAST(v AS DOUBLE))::DOUBLE, "
          "(count(*) FILTER (json_type(v, '$[0]') IN ('DOUBLE', 'BIGINT', 'UBIGINT')))::DOUBLE",
          counts, KM_LENGTH(counts));
    free(field->sql_type);
    field->sql_type = km_copy_string(2 * counts[2] > counts[0] ? "DOUBLE[]" : "VARCHAR");
    field->content = counts[0] == 0 ? KM_EMPTY : 2 * counts[1] > counts[0] ? KM_NUMBERS : KM_WORDS;
}

size_t km_vector_length(const km_schema *schema, const char *name)
{
    size_t length = 0, size = strlen(name);
    for (size_t j = 0; schema && j < schema->width; j++)
        if (strncmp(schema->names[j], name, size) == 0 && schema->names[j][size] == '[')
            length = KM_MAX(length, strtoul(schema->names[j] + size + 1, NULL, 10));
    return length;
}

static void study_list(relation table, size_t index, km_field *field, bool integers)
{
    const km_request *request = table.source->request;
    double lengths[3];
    study(table, index, table.json ? "json_array_length(x::JSON)" : "len(x)",
          "mode(v)::DOUBLE, min(v)::DOUBLE, max(v)::DOUBLE", lengths, KM_LENGTH(lengths));
    size_t expected = km_vector_length(request->schema, field->name);
    field->elements = lengths[2] > 0 ? (size_t)lengths[0] : expected;
    /* Such as tokens. Floats of several lengths are a damaged vector, which is refused if used. */
    if (integers && lengths[1] < lengths[2] && !expected) {
        field->remark = km_format("has lists of %.0f to %.0f integers", lengths[1], lengths[2]);
        field->elements = 0;
    }
    field->content = field->elements ? KM_NUMBERS : KM_WORDS;
}

/* Whether it could be an id, or row numbers. */
static void study_repeats(relation table, size_t index, km_field *field)
{
    double found[3];
    study(table, index, field->integers ? "x" : "hash(x)",
          "count(v)::DOUBLE, count(DISTINCT v)::DOUBLE, (list(v) = list_sort(list(v)))::DOUBLE",
          found, KM_LENGTH(found));
    field->repeats = found[1] < found[0];
    field->counts_up = field->integers && !field->repeats && found[0] >= ROW_NUMBERS && found[2];
}

static void describe_field(relation table, size_t index, km_field *field)
{
    field->content = KM_WORDS;
    if (km_word_is_among(km_text_of(field->sql_type), "JSON JSON[] \"NULL\""))
        settle_type(table, index, field);
    const char *type = field->sql_type, *bracket = strchr(type, '[');
    km_text base = {type, strcspn(type, "([")};
    bool integers = km_word_is_among(base, INTEGERS);
    bool numeric = (integers || km_word_is_among(base, "FLOAT DOUBLE DECIMAL")) &&
                   bracket == strrchr(type, '[');
    field->type = numeric && km_word_is_among(base, "FLOAT " SHORT_INTEGERS) ? KM_F32 : KM_F64;
    field->integers = !bracket && (integers || (numeric && strstr(type, ",0)")));
    field->repeats = true;
    if (numeric && bracket)
        study_list(table, index, field, integers);
    else if (numeric)
        field->content = KM_NUMBERS;
    else if (km_text_is(base, "STRUCT") && strstr(type, "size INTEGER, indices"))
        field->remark = km_copy_string("is a vector of Spark ML; write it after vector_to_array");
    char *line = km_format("\n%s\n", field->name);
    if (!bracket && table.indexes && strstr(table.indexes, line))
        field->content = KM_IDS;
    free(line);
    if (!bracket && (field->content == KM_IDS || km_name_classify(field->name) > KM_NAME_WORD ||
                     (index == 0 && (field->integers || !numeric))))
        study_repeats(table, index, field);
}

/* A column of numbers that has none is no feature of a new table. */
static void find_empty(relation table)
{
    km_layout *layout = &table.source->layout;
    km_buffer list = {0};
    for (size_t i = 0; i < layout->field_count; i++)
        if (layout->fields[i].content == KM_NUMBERS && !layout->fields[i].elements)
            km_buffer_printf(&list, "(#%zu IS NULL)::DOUBLE, ", i + 1);
    double *nulls = km_alloc(layout->field_count, sizeof *nulls), *next = nulls;
    size_t count = 0;
    for (size_t i = 0; i < list.size; i++)
        count += list.bytes[i] == '#';
    km_query_numbers(table.duckdb, table.source->name,
                     km_format("SELECT %s 1 FROM %s LIMIT 1", km_buffer_string(&list), table.from),
                     nulls, count);
    for (size_t i = 0; i < layout->field_count; i++) {
        double values = 1;
        if (layout->fields[i].content == KM_NUMBERS && !layout->fields[i].elements && *next++)
            study(table, i, "x", "count(v)::DOUBLE", &values, 1);
        if (values == 0)
            layout->fields[i].content = KM_EMPTY;
    }
    free(nulls);
    free(list.bytes);
}

static char *copy_cell(const km_duckdb *duckdb, void *chunk, size_t column, size_t row)
{
    void *vector = duckdb->data_chunk_get_vector(chunk, column);
    km_text text = km_duckdb_text(duckdb->vector_get_data(vector), NULL, row);
    return km_format("%.*s", (int)text.size, text.bytes);
}

void km_relation_describe(km_source *source, const km_duckdb *duckdb, const char *from,
                          const char *indexes)
{
    double has_rows;
    km_query_numbers(duckdb, source->name, km_format("SELECT 1::DOUBLE FROM %s LIMIT 1", from),
                     &has_rows, 1);
    if (!has_rows)
        return;
    km_buffer fields = {0};
    km_query query = km_query_run(duckdb, source->name, km_format("DESCRIBE FROM %s", from));
    for (void *chunk; (chunk = km_query_fetch(&query)); duckdb->destroy_data_chunk(&chunk))
        for (size_t i = 0; i < duckdb->data_chunk_get_size(chunk); i++) {
            km_field field = {.name = copy_cell(duckdb, chunk, 0, i),
                              .sql_type = copy_cell(duckdb, chunk, 1, i)};
            km_buffer_append(&fields, &field, sizeof field);
        }
    km_query_end(&query);
    km_layout *layout = &source->layout;
    *layout = (km_layout){fields.size / sizeof(km_field), .fields = (km_field *)fields.bytes,
                          .named = true};
    relation table = {source, duckdb, from, indexes, km_text_starts(km_text_of(from), "read_json")};
    for (size_t i = 0; i < layout->field_count; i++)
        describe_field(table, i, &layout->fields[i]);
    if (!source->request->schema && !source->request->options.columns)
        find_empty(table);
}
