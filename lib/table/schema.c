#include "table/schema.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/memory.h"
#include "kernel/rows.h"

/* Without the apostrophe that CSV output puts before what would run as a formula. */
static km_text bare_name(const char *string)
{
    km_text name = km_text_trim(km_text_of(string));
    return km_text_after(name,
                         name.size > 1 && name.bytes[0] == '\'' && strchr("=+-@", name.bytes[1]));
}

int km_name_compare(const char *a, const char *b)
{
    km_text left = bare_name(a), right = bare_name(b);
    int order = strncasecmp(left.bytes, right.bytes, KM_MIN(left.size, right.size));
    return order ? order : (left.size > right.size) - (left.size < right.size);
}

char *km_name_make_up(size_t position)
{
    return km_format("column%zu", position + 1);
}

km_schema *km_schema_new(size_t dim, const char *const *names)
{
    km_schema *schema = km_alloc(1, sizeof *schema);
    schema->width = dim;
    schema->named = names != NULL;
    schema->names = km_alloc(dim, sizeof *schema->names);
    for (size_t i = 0; i < dim; i++)
        schema->names[i] = names ? km_copy_string(names[i]) : km_name_make_up(i);
    schema->origin.id = schema->origin.weight = KM_NO_COLUMN;
    return schema;
}

km_schema *km_schema_copy(const km_schema *schema)
{
    km_schema *copy = km_copy(schema, 1, sizeof *schema);
    copy->names = km_alloc(schema->width, sizeof *copy->names);
    for (size_t i = 0; i < schema->width; i++)
        copy->names[i] = km_copy_string(schema->names[i]);
    copy->marks = km_copy(schema->marks, schema->width, sizeof *schema->marks);
    copy->id_name = km_copy_string(schema->id_name);
    copy->weight_name = km_copy_string(schema->weight_name);
    copy->origin.features = km_copy(schema->origin.features, schema->width, sizeof(size_t));
    copy->origin.units = km_copy(schema->origin.units, schema->width, sizeof(km_unit));
    copy->origin.lone_header = km_copy_string(schema->origin.lone_header);
    copy->origin.format = km_copy_string(schema->origin.format);
    copy->origin.na = km_copy_string(schema->origin.na);
    copy->vocabulary = km_copy_string(schema->vocabulary);
    return copy;
}

void km_schema_free(km_schema *schema)
{
    if (!schema)
        return;
    for (size_t i = 0; i < schema->width; i++)
        free(schema->names[i]);
    free(schema->names);
    free(schema->marks);
    free(schema->vocabulary);
    free(schema->id_name);
    free(schema->weight_name);

    free(schema->origin.features);
    free(schema->origin.units);
    free(schema->origin.lone_header);
    free(schema->origin.format);
    free(schema->origin.na);
    free(schema);
}

static void wire_dialect(km_wire *wire, km_dialect *dialect)
{
    dialect->delimiter = (char)km_wire_count(wire, (unsigned char)dialect->delimiter, 255);
    dialect->decimal = (char)km_wire_count(wire, (unsigned char)dialect->decimal, 255);
    dialect->quotes = km_wire_count(wire, dialect->quotes, KM_QUOTES_SINGLE);
    km_wire_bool(wire, &dialect->grouped);
    km_wire_require(wire,
                    !dialect->delimiter || dialect->decimal == '.' || dialect->decimal == ',');
}

void km_origin_wire_places(km_wire *wire, km_origin *origin, size_t dim)
{
    origin->columns = km_wire_count(wire, origin->columns, UINT32_MAX);
    origin->fields = km_wire_count(wire, origin->fields, origin->columns);
    if (km_wire_present(wire, origin->features)) {
        if (km_wire_reading(wire))
            origin->features = km_alloc(dim, sizeof *origin->features);
        km_wire_require(wire, origin->fields > 0);
        for (size_t i = 0; i < dim; i++)
            origin->features[i] = km_wire_count(wire, origin->features[i], origin->columns - 1);
    }
    /* Stored from 1, so that KM_NO_COLUMN is 0. */
    origin->id = km_wire_count(wire, origin->id + 1, origin->columns) - 1;
    origin->weight = km_wire_count(wire, origin->weight + 1, origin->columns) - 1;
    wire_dialect(wire, &origin->dialect);
    km_wire_string(wire, &origin->format);
    km_wire_string(wire, &origin->na);
    origin->skip = km_wire_count(wire, origin->skip, SIZE_MAX);
    km_wire_u64(wire, &origin->skip_checksum);
}

km_schema *km_schema_wire_names(km_wire *wire, km_schema *schema)
{
    size_t dim = km_wire_count(wire, km_wire_reading(wire) ? 0 : schema->width, KM_MAX_FEATURES);
    if (km_wire_reading(wire)) {
        schema = km_alloc(1, sizeof *schema);
        schema->width = dim;
        schema->names = km_alloc(dim, sizeof *schema->names);
    }
    for (size_t i = 0; i < dim; i++) {
        km_wire_string(wire, &schema->names[i]);
        km_wire_require(wire, schema->names[i] != NULL);
    }
    km_wire_bool(wire, &schema->named);
    km_wire_string(wire, &schema->id_name);
    km_wire_string(wire, &schema->weight_name);
    schema->missing = km_wire_count(wire, schema->missing, KM_MISSING_MEDIAN);
    return schema;
}

km_schema *km_schema_wire(km_wire *wire, km_schema *schema)
{
    schema = km_schema_wire_names(wire, schema);
    km_origin *origin = &schema->origin;
    enum { DIRECTION = 1, INDEXED = 2, SPARSE = 4 };
    size_t flags = DIRECTION * schema->needs_direction + SPARSE * schema->sparse +
                   INDEXED * km_indexing_is_used(&schema->indexing);
    flags = km_wire_count(wire, flags, DIRECTION | INDEXED | SPARSE);
    schema->needs_direction = flags & DIRECTION;
    schema->sparse = flags & SPARSE;
    if (flags & INDEXED) {
        km_indexing_wire(wire, &schema->indexing);
        km_wire_string(wire, &schema->vocabulary);
    }
    km_origin_wire_places(wire, origin, schema->width);
    km_wire_u64(wire, &origin->header_checksum);
    km_wire_bool(wire, &origin->dialect.undecided);
    km_wire_bool(wire, &origin->listed);
    km_wire_u64(wire, &origin->footer_checksum);
    km_wire_bool(wire, &origin->footer_is_row);
    if (km_wire_present(wire, origin->units))
        origin->units = km_wire_array(wire, origin->units, schema->width, sizeof *origin->units);
    km_wire_string(wire, &origin->lone_header);
    if (km_wire_present(wire, schema->marks))
        schema->marks = km_wire_array(wire, schema->marks, schema->width, sizeof *schema->marks);
    km_wire_require(wire, !schema->sparse || (schema->width == 1 && !schema->marks &&
                                              !km_missing_fills(schema->missing)));
    return schema;
}

bool km_schema_has_mark(const km_schema *schema, unsigned marks)
{
    for (size_t j = 0; schema->marks && j < schema->width; j++)
        if (schema->marks[j] & marks)
            return true;
    return false;
}

size_t km_schema_find(const km_schema *schema, const char *name)
{
    for (size_t i = 0; i < schema->width; i++)
        if (km_name_compare(schema->names[i], name) == 0)
            return i;
    return SIZE_MAX;
}

/* C's printf writes a NaN whose sign bit is set as -nan. */
const char *const km_missing_words[] = {"",     "NA",  "NaN", "N/A",  "#N/A", "NULL",
                                        "None", "\\N", "?",   "-nan", "<NA>", NULL};

static const char *const missing_names[] = {"skip", "error", "mean", "median"};

const char *km_missing_name(km_missing missing)
{
    return missing_names[missing];
}

km_missing km_missing_parse(const char *value)
{
    for (size_t i = 0; i < KM_LENGTH(missing_names); i++)
        if (strcmp(value, missing_names[i]) == 0)
            return (km_missing)i;
    km_fail("--missing takes skip, error, mean or median, not \"%s\"", value);
}
