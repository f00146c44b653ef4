#include "sql/relation.h"

#include <ctype.h>
#include <string.h>

#include "base/memory.h"
#include "kernel/rows.h"

/* Splits at each `separator`. A backslash makes a separator after it part of a name. */
static km_sql_names split(km_sql *sql, const char *list, char separator)
{
    km_sql_names parts = {km_sql_pieces(sql, strlen(list) + 1), 0};
    do {
        km_buffer name = {0};
        for (; *list && *list != separator; list++) {
            list += list[0] == '\\' && list[1] == separator;
            km_buffer_append(&name, list, 1);
        }
        parts.names[parts.count++] = km_sql_keep(sql, &name);
    } while (*list++);
    return parts;
}

static const char *element_name(km_sql *sql, const char *array, size_t feature)
{
    return km_sql_piece(sql, "%s[%zu]", array, feature + 1);
}

static km_schema *features_of(km_sql *sql, const km_sql_relation *source, const km_schema *earlier)
{
    size_t dim = source->dim || !earlier ? source->dim : earlier->width;
    if (!source->columns && !source->array && earlier && earlier->named)
        return km_schema_new(earlier->width, (const char *const *)earlier->names);
    if (source->columns) {
        km_sql_names columns = split(sql, source->columns, ',');
        km_sql_limit(sql, columns.count, sql->dialect->most_columns, "features");
        km_schema *schema = km_schema_new(columns.count, columns.names);
        for (size_t j = 0; j < columns.count; j++)
            if (km_schema_find(schema, columns.names[j]) != j)
                km_fail("--columns names \"%s\" twice", columns.names[j]);
        return schema;
    }
    if (!source->array || dim == 0)
        km_fail("name the features: --columns A,B,... or --array COLUMN --dim D");
    const char **names = km_sql_pieces(sql, dim);
    for (size_t j = 0; j < dim; j++)
        names[j] = element_name(sql, source->array, j);
    return km_schema_new(dim, names);
}

km_schema *km_sql_relation_schema(km_sql *sql, const km_sql_relation *source,
                                  const km_schema *earlier)
{
    km_schema *schema = features_of(sql, source, earlier);
    schema->id_name = km_copy_string(source->id || !earlier ? source->id : earlier->id_name);
    schema->weight_name =
        km_copy_string(source->weight || !earlier ? source->weight : earlier->weight_name);
    if (source->missing || earlier)
        schema->missing = source->missing ? km_missing_parse(source->missing) : earlier->missing;
    km_request request;
    km_request_init(&request, &(km_read_options){.na = source->na}, earlier);
    schema->origin.na = km_copy_string(request.na);
    km_request_release(&request);
    return schema;
}

/* The array column that holds the features, or NULL if each has a column. */
static const char *array_of(km_sql *sql, const km_sql_relation *source, const km_schema *schema)
{
    if (source->array || source->columns)
        return source->array;
    const char *first = schema->names[0];
    int length = (int)strlen(first) - (int)strlen(element_name(sql, "", 0));
    const char *array = length > 0 ? km_sql_piece(sql, "%.*s", length, first) : NULL;
    for (size_t j = 0; array && j < schema->width; j++)
        if (strcmp(schema->names[j], element_name(sql, array, j)) != 0)
            return NULL;
    return array;
}

static km_sql_names columns_of(km_sql *sql, const km_sql_relation *source, const km_schema *schema)
{
    if (!source->columns && !schema->named)
        km_fail("the model's features have no names: give --columns or --array");
    if (!source->columns)
        return (km_sql_names){(const char **)schema->names, schema->width};
    km_sql_names columns = split(sql, source->columns, ',');
    if (columns.count != schema->width)
        km_fail("--columns names %zu column%s, and the model has %zu", columns.count,
                km_plural(columns.count), schema->width);
    return columns;
}

km_sql_names km_sql_relation_ids(km_sql *sql, const km_sql_relation *source,
                                 const km_schema *schema)
{
    if (source->id)
        return split(sql, source->id, ',');
    km_sql_names one = {km_sql_pieces(sql, 1), 1};
    bool has_id = schema->id_name && *schema->id_name;
    one.names[0] = has_id ? schema->id_name : array_of(sql, source, schema);
    return one.names[0] ? one : columns_of(sql, source, schema);
}

static const char *relation(km_sql *sql, const km_sql_relation *source)
{
    if (!source->table == !source->query)
        km_fail("give either --table or --query");
    if (source->query) {
        const char *query = source->query;
        int size = (int)strlen(query);
        while (size > 0 && (query[size - 1] == ';' || isspace((unsigned char)query[size - 1])))
            size--;
        return km_sql_piece(sql, "(\n%.*s\n) AS t", size, query);
    }
    km_sql_names path = split(sql, source->table, '.');
    const char *table = km_sql_name(sql, path.names[0]);
    for (size_t i = 1; i < path.count; i++)
        table = km_sql_piece(sql, "%s.%s", table, km_sql_name(sql, path.names[i]));
    return km_sql_piece(sql, "%s AS t", table);
}

/* Qualified, because SQLite takes an unknown name that stands alone for a string. */
static const char *cell(km_sql *sql, const char *column)
{
    return km_sql_piece(sql, "t.%s", km_sql_name(sql, column));
}

typedef struct {
    const km_schema *schema;
    const double *fill;             /* the values for gaps, or NULL */
    const km_transform *categories; /* or NULL */
    const char *array, *weight;     /* names, or NULL */
    km_sql_names columns, ids;
    bool labels; /* the rows are to be labeled, not summed */
    km_request na;
} layout;

static void carry_ids(km_sql *sql, size_t count)
{
    for (size_t i = 1; i <= count; i++)
        km_sql_column(sql, "id%zu", i);
}

static void add_number(km_sql *sql, const layout *self, size_t feature, const char *value)
{
    unsigned marks = km_schema_marks(self->schema, feature);
    for (size_t j = 0; (marks & KM_MARK_CATEGORY) && j < self->categories->width; j++)
        if (self->categories->takes[j].column == feature)
            value = km_sql_level(sql, &self->na, value, &self->categories->levels[j]);
    if (marks == (KM_MARK_TEXT | KM_MARK_IGNORED))
        value = km_sql_number(sql, 0);
    else if (!(marks & KM_MARK_CATEGORY))
        value = km_sql_coarse(sql, km_sql_cell(sql, &self->na, value, false));
    km_sql_column(sql, "%s AS x%zu", value, feature + 1);
}

static void write_numbers(km_sql *sql, const layout *self, const char *from)
{
    const km_sql_dialect *dialect = sql->dialect;
    const char *weight = self->weight ? cell(sql, self->weight) : NULL;
    if (weight && self->labels) {
        from = km_sql_expand(sql, dialect->optional_weight, from, km_sql_name(sql, self->weight));
        weight = "km_weight";
    }
    km_sql_begin(sql, self->array ? "km_arrays" : "km_numbers");
    for (size_t i = 0; i < self->ids.count; i++)
        km_sql_column(sql, "%s AS id%zu", cell(sql, self->ids.names[i]), i + 1);
    km_sql_column(sql, "%s AS given",
                  weight ? km_sql_cell(sql, &self->na, weight, true) : km_sql_number(sql, 1));
    for (size_t j = 0; j < self->columns.count; j++)
        add_number(sql, self, j, cell(sql, self->columns.names[j]));
    if (self->array) {
        km_sql_column(sql, "%s AS a",
                      km_sql_expand(sql, dialect->array, cell(sql, self->array), NULL));
        km_sql_end(sql, from);
        from = NULL;
        km_sql_begin(sql, "km_numbers");
        carry_ids(sql, self->ids.count);
        km_sql_column(sql, "given");
        km_sql_column(sql, "%s AS dim", km_sql_expand(sql, dialect->array_length, "a", NULL));
        for (size_t j = 0; j < self->schema->width; j++)
            add_number(sql, self, j,
                       km_sql_expand(sql, dialect->element, "a", km_sql_piece(sql, "%zu", j + 1)));
    }
    km_sql_end(sql, from);
}

/* Feature j, from 0, with its gaps filled. */
static const char *feature(km_sql *sql, const layout *self, size_t j)
{
    if (!self->fill)
        return km_sql_piece(sql, "x%zu", j + 1);
    return km_sql_piece(sql, "coalesce(x%zu, %s)", j + 1, km_sql_coordinate(sql, self->fill[j]));
}

/* The sum of `pattern` over the features: NULL if one of them is. */
static const char *sum_over(km_sql *sql, const layout *self, const char *pattern)
{
    const km_schema *schema = self->schema;
    const char **terms = km_sql_pieces(sql, schema->width);
    for (size_t j = 0; j < schema->width; j++)
        terms[j] = km_sql_expand(sql, pattern, feature(sql, self, j), NULL);
    return km_sql_sum(sql, terms, schema->width);
}

/* 0 for a row that has no direction. A level or a place always gives one. */
static const char *squares_of(km_sql *sql, const layout *self)
{
    const char *squares = sum_over(sql, self, "$1 * $1");
    bool pointed = km_schema_has_mark(self->schema, KM_MARK_CATEGORY | KM_MARK_PLACE);
    return pointed ? km_sql_piece(sql, "(%s + 1)", squares) : squares;
}

static void add_fault(km_sql *sql, km_buffer *faults, const char *condition, const char *column,
                      const char *problem)
{
    const char *message = km_sql_piece(sql, "km: column \"%s\": %s", column, problem);
    km_buffer_printf(faults, "\n  WHEN %s THEN %s", condition, km_sql_string(sql, message));
}

/* For each feature, whose column is $1 in `condition`. */
static void add_feature_faults(km_sql *sql, km_buffer *faults, const layout *self,
                               const char *condition, const char *problem)
{
    for (size_t j = 0; j < self->schema->width; j++)
        add_fault(sql, faults,
                  km_sql_expand(sql, condition, km_sql_piece(sql, "x%zu", j + 1), NULL),
                  self->array ? self->array : self->columns.names[j], problem);
}

/* What is wrong with a row of km_numbers, in words, or NULL. */
static const char *fault_of(km_sql *sql, const layout *self)
{
    const km_schema *schema = self->schema;
    bool strict = schema->missing == KM_MISSING_ERROR;
    km_buffer faults = {0};
    /* A row of weight 0 may have gaps. Unless it needs a label, it may hold anything. */
    const char *exempt =
        km_sql_piece(sql, "\n  WHEN given = 0 THEN CAST(NULL AS %s)", sql->dialect->text_type);
    if (self->weight && !self->labels)
        km_buffer_append_string(&faults, exempt);
    if (self->weight)
        add_fault(sql, &faults,
                  km_sql_piece(sql, "given < 0 OR given > %s", km_sql_number(sql, KM_MAX_WEIGHT)),
                  self->weight, "a weight is not a number from 0 to 1e50");
    if (self->array)
        add_fault(sql, &faults, km_sql_piece(sql, "dim <> %zu", schema->width), self->array,
                  km_sql_piece(sql, "an array does not have %zu values", schema->width));
    add_feature_faults(sql, &faults, self,
                       km_sql_piece(sql, "abs($1) > %s", km_sql_number(sql, KM_MAX_MAGNITUDE)),
                       "a value is not a number within 1e100");
    for (size_t j = 0; j < schema->width; j++) {
        unsigned marks = km_schema_marks(schema, j);
        if (marks & KM_MARK_PLACE)
            add_fault(
                sql, &faults,
                km_sql_piece(sql, "abs(x%zu) > %d", j + 1, marks & KM_MARK_LONGITUDE ? 360 : 90),
                schema->names[j], "a value is no angle on the Earth in degrees");
    }
    if (strict && self->weight) {
        km_buffer_append_string(&faults, exempt);
        add_fault(sql, &faults, "given IS NULL", self->weight, "a weight is missing");
    }
    if (strict)
        add_feature_faults(sql, &faults, self, "$1 IS NULL", "a value is missing");
    if (strict && schema->needs_direction)
        km_buffer_printf(&faults, "\n  WHEN %s = 0 THEN 'km: a row is a zero vector'",
                         squares_of(sql, self));
    return km_sql_piece(sql, "CASE%s END", km_sql_keep(sql, &faults));
}

/*
 * The check for faults rides on the weight, which every query needs. As a WHERE clause over all
 * the features, it would take Spark's planner time exponential in their number.
 */
static void add_weight(km_sql *sql, const layout *self)
{
    const km_schema *schema = self->schema;
    const char *usable = self->labels ? "given >= 0" : "given > 0";
    if (schema->needs_direction) {
        const char *squares = squares_of(sql, self);
        km_sql_column(sql, "1 / sqrt(nullif(%s, 0)) AS scale", squares);
        usable = km_sql_piece(sql, "%s AND %s > 0", usable, squares);
    } else if (schema->missing == KM_MISSING_SKIP || (self->labels && self->weight)) {
        usable = km_sql_piece(sql, "%s AND %s IS NOT NULL", usable, sum_over(sql, self, NULL));
    }
    km_sql_column(sql, "CASE WHEN %s THEN %s\n  WHEN %s THEN given END AS w",
                  km_sql_expand(sql, sql->dialect->complaint, fault_of(sql, self), NULL),
                  km_sql_real(sql, "NULL"), usable);
}

static void write_rows(km_sql *sql, const km_sql_relation *source, const km_schema *schema,
                       const km_pipeline *pipeline, const km_sql_names *ids, bool keep_weightless)
{
    const km_transform *filling = km_pipeline_find(pipeline, &km_fill);
    const double *fill = filling ? filling->parameters : NULL;
    /* Only sums are slow to plan. */
    bool narrow = sql->dialect->most_features && !ids;
    km_sql_limit(sql, schema->width,
                 narrow ? sql->dialect->most_features : sql->dialect->most_columns, "features");
    if (source->dim && source->dim != schema->width)
        km_fail("--dim is %zu, and the model has %zu features", source->dim, schema->width);
    layout self = {schema,
                   fill,
                   km_pipeline_find(pipeline, &km_categories),
                   array_of(sql, source, schema),
                   schema->weight_name,
                   .ids = ids ? *ids : (km_sql_names){0},
                   .labels = ids != NULL};
    if (!self.array)
        self.columns = columns_of(sql, source, schema);
    km_request_init(&self.na, &(km_read_options){.na = source->na}, schema);
    write_numbers(sql, &self, relation(sql, source));
    km_request_release(&self.na);

    km_sql_begin(sql, "km_rows");
    carry_ids(sql, self.ids.count);
    for (size_t j = 0; j < schema->width; j++) {
        km_sql_column(sql, "%s", feature(sql, &self, j));
        if (fill)
            km_sql_put(sql, " AS x%zu", j + 1);
    }
    km_sql_column(sql, "given");
    add_weight(sql, &self);
    km_sql_end(sql,
               self.weight && !keep_weightless ? "km_numbers WHERE coalesce(given, 1) <> 0" : NULL);
}

void km_sql_rows(km_sql *sql, const km_sql_relation *source, const km_schema *schema)
{
    write_rows(sql, source, schema, &(km_pipeline){0}, NULL, true);
}

const char *km_sql_unit(km_sql *sql, size_t feature)
{
    return km_sql_coarse(sql, km_sql_piece(sql, "x%zu * scale", feature));
}

void km_sql_scaled_rows(km_sql *sql, const km_sql_relation *source, const km_model *model,
                        const km_sql_names *ids)
{
    const km_schema *schema = model->schema;
    write_rows(sql, source, schema, &model->pipeline, ids, ids != NULL);
    km_sql_prepare(sql, &model->pipeline, ids ? ids->count : 0);
    if (!schema->needs_direction)
        return;
    km_sql_begin(sql, "km_units");
    carry_ids(sql, ids ? ids->count : 0);
    km_sql_column(sql, "w");
    for (size_t j = 1; j <= model->pipeline.dim; j++)
        km_sql_column(sql, "%s AS x%zu", km_sql_unit(sql, j), j);
    km_sql_end(sql, NULL);
}

const char *km_sql_weigh(km_sql *sql, const km_schema *schema, const char *weight,
                         const char *value, int power)
{
    if (power == 2)
        value = km_sql_piece(sql, "%s * %s", value, value);
    if (!weight)
        return value;
    /* Only the table's own weights can be small enough to underflow. */
    return schema->weight_name ? km_sql_times(sql, weight, value)
                               : km_sql_piece(sql, "%s * %s", weight, value);
}

const char *km_sql_series(km_sql *sql, const char *prefix, size_t count)
{
    km_buffer names = {0};
    for (size_t i = 1; i <= count; i++)
        km_buffer_printf(&names, "%s%s%zu", i > 1 ? ", " : "", prefix, i);
    return km_sql_keep(sql, &names);
}

km_sql_lines km_sql_row_lines(km_sql *sql, size_t dim, const char *part, const char *extra)
{
    const char **values = km_sql_pieces(sql, KM_SQL_FEATURES + dim);
    values[KM_SQL_ROWS] = "copies";
    values[KM_SQL_WEIGHT] = "w";
    values[KM_SQL_EXTRA] = extra;
    for (size_t j = 0; j < dim; j++)
        values[KM_SQL_FEATURES + j] = km_sql_piece(sql, "x%zu", j + 1);
    return (km_sql_lines){KM_SQL_ROW, part, .values = values, .value_count = KM_SQL_FEATURES + dim,
                          .from = sql->stage};
}
