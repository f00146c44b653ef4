/* One schema from those of two shards that were read apart. */
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "table/columns/names.h"
#include "table/schema.h"

#define SAME_COLUMNS "give each shard the header, or the same --columns by number"

static bool same_features(const km_schema *a, const km_schema *b, km_error *error)
{
    if (a->sparse != b->sparse)
        return km_error_set(error, "the rows of one are sparse, and those of another dense");
    if (km_indexing_is_used(&a->indexing) && km_indexing_is_used(&b->indexing) &&
        (a->sparse || a->indexing.as_written == b->indexing.as_written) &&
        !km_indexings_agree(&a->indexing, &b->indexing, error))
        return false;
    if (a->width != b->width)
        return km_error_set(error, "one has %zu features and another %zu%s",
                            KM_MIN(a->width, b->width), KM_MAX(a->width, b->width),
                            a->named != b->named
                                ? ", and only one has a header to choose by; " SAME_COLUMNS
                                : "; give each the same --columns");
    bool by_name = a->named && b->named;
    bool by_place = !by_name && a->origin.features && b->origin.features &&
                    a->origin.columns == b->origin.columns;
    for (size_t i = 0; i < a->width; i++)
        if ((by_name && km_name_compare(a->names[i], b->names[i]) != 0) ||
            (by_place && a->origin.features[i] != b->origin.features[i]))
            return km_error_set(error,
                                "feature %zu is \"%s\" in one and \"%s\" in another; "
                                "give each the same --columns",
                                i + 1, a->names[i], b->names[i]);
    for (size_t i = 0; a->origin.units && b->origin.units && i < a->width; i++)
        if (a->origin.units[i] && b->origin.units[i] && a->origin.units[i] != b->origin.units[i])
            return km_error_set(error, "they differ in the currency of \"%.200s\"",
                                (a->named ? a : b)->names[i]);
    return true;
}

static bool same_treatment(const km_schema *a, const km_schema *b, km_error *error)
{
    if (!a->weight_name != !b->weight_name ||
        (a->weight_name && a->named && b->named && km_name_compare(a->weight_name, b->weight_name)))
        return km_error_set(error, "they differ in --weight");
    if (a->missing != b->missing)
        return km_error_set(error, "they differ in --missing");
    for (size_t j = 0; j < a->width; j++)
        if (km_schema_marks(a, j) != km_schema_marks(b, j))
            return km_error_set(error, "they differ in how they prepare \"%.200s\"", a->names[j]);
    if (a->needs_direction != b->needs_direction)
        return km_error_set(error, "they differ in --metric");
    if (strcmp(a->origin.na ? a->origin.na : "", b->origin.na ? b->origin.na : "") != 0)
        return km_error_set(error, "they differ in --na");
    return true;
}

/* More for one that learned more. A small shard may take any text for ids, as none repeats. */
static int knowledge(const km_schema *schema)
{
    const km_dialect *dialect = &schema->origin.dialect;
    return 8 * schema->named + 4 * (dialect->decimal == ',') + 2 * dialect->grouped +
           (schema->id_name == NULL);
}

/* A total order, so that the choice among shards does not depend on which comes first. */
static bool outranks(const km_schema *a, const km_schema *b)
{
    if (knowledge(a) != knowledge(b))
        return knowledge(a) > knowledge(b);
    if (a->origin.skip != b->origin.skip)
        return a->origin.skip > b->origin.skip;
    km_buffer bytes[2] = {{0}};
    for (size_t i = 0; i < 2; i++) {
        km_schema *copy = km_schema_copy(i ? b : a);
        km_schema_free(km_schema_wire(&(km_wire){.out = &bytes[i]}, copy));
    }
    bool first = bytes[0].size != bytes[1].size
                     ? bytes[0].size > bytes[1].size
                     : memcmp(bytes[0].bytes, bytes[1].bytes, bytes[0].size) <= 0;
    free(bytes[0].bytes);
    free(bytes[1].bytes);
    return first;
}

/* Whether the reader would have had reason to leave out a feature of this name. */
static bool may_be_no_feature(const char *name, size_t field, bool own)
{
    km_name_kind kind = km_name_classify(name);
    return own || kind > KM_NAME_SERIAL || (field == 0 && (kind == KM_NAME_SERIAL || !*name));
}

static void rename_column(char **name, const char *given, const char *element)
{
    char *made = *given ? km_format("%s%s", given, element) : km_copy_string(*name);
    free(*name);
    *name = made;
}

/* The field of a column that is no element of a vector, where vectors stand together. */
static size_t field_of(const km_origin *origin, size_t column)
{
    size_t elements = origin->columns - origin->fields;
    return column <= origin->features[0] || column < elements ? KM_MIN(column, origin->fields - 1)
                                                              : column - elements;
}

/* Made-up names tell each feature's field. Rows that were summed cannot lose a feature. */
static bool name_columns(km_schema *schema, const char *const *names, km_error *error)
{
    km_origin *origin = &schema->origin;
    bool *own = km_alloc(origin->fields, sizeof *own), good = true;
    km_names_mark_own(names, origin->fields, "cluster", own);
    for (size_t j = 0; good && j < schema->width; j++) {
        char *element, *name = schema->names[j];
        size_t field = strtoul(name + strcspn(name, "0123456789"), &element, 10) - 1;
        if (field >= origin->fields)
            continue;
        if (!origin->listed && !*element && may_be_no_feature(names[field], field, own[field]))
            good = km_error_set(error,
                                "the shards without a header took column %zu for a feature, but "
                                "the header calls it \"%.200s\"; " SAME_COLUMNS,
                                field + 1, names[field]);
        rename_column(&schema->names[j], names[field], element);
    }
    free(own);
    for (size_t i = 0;
         origin->id == KM_NO_COLUMN && origin->fields == origin->columns && i < origin->fields; i++)
        if (km_name_classify(names[i]) == KM_NAME_ID && i != origin->weight &&
            km_schema_find(schema, names[i]) == SIZE_MAX)
            origin->id = i;
    if (origin->id != KM_NO_COLUMN)
        rename_column(&schema->id_name, names[field_of(origin, origin->id)], "");
    if (origin->weight != KM_NO_COLUMN)
        rename_column(&schema->weight_name, names[field_of(origin, origin->weight)], "");
    schema->named = true;
    return good;
}

static bool take_header(km_schema *schema, const char *header, km_error *error)
{
    const km_origin *origin = &schema->origin;
    if (!header || schema->named || !origin->features || !origin->dialect.delimiter)
        return true;
    char *store = km_copy_string(header);
    const char **names = km_alloc(strlen(store) + 1, sizeof *names);
    size_t count = 0;
    for (char *rest = store; rest && *rest;)
        names[count++] = strsep(&rest, "\n");
    bool good = count == origin->fields
                    ? name_columns(schema, names, error)
                    : km_error_set(
                          error, "one shard is a header of %zu names, but the rows have %zu fields",
                          count, origin->fields);
    free(names);
    free(store);
    return good;
}

/* What only one of two shards happened to show. */
static void learn_notation(km_schema *schema, const km_origin *other)
{
    km_origin *origin = &schema->origin;
    km_dialect *dialect = &origin->dialect;
    if (dialect->undecided && dialect->delimiter == other->dialect.delimiter) {
        dialect->undecided = other->dialect.undecided;
        dialect->decimal = other->dialect.decimal;
        dialect->grouped = other->dialect.grouped;
    }
    if (other->units && !origin->units)
        origin->units = km_alloc(schema->width, sizeof *origin->units);
    for (size_t j = 0; other->units && j < schema->width; j++)
        origin->units[j] = origin->units[j] ? origin->units[j] : other->units[j];
    origin->listed &= other->listed;
    if (other->footer_checksum > origin->footer_checksum) {
        origin->footer_checksum = other->footer_checksum;
        origin->footer_is_row = other->footer_is_row;
    }
}

static km_schema *merge_empty(const km_schema *a, const km_schema *b, km_error *error)
{
    const char *ours = a->origin.lone_header, *theirs = b->origin.lone_header;
    if (ours && theirs && km_name_compare(ours, theirs) != 0) {
        km_error_set(error, "two shards hold only a header, and the headers differ");
        return NULL;
    }
    return km_schema_copy((!ours == !theirs ? outranks(a, b) : ours != NULL) ? a : b);
}

km_schema *km_schema_merge(const km_schema *a, const km_schema *b, km_error *error)
{
    if (a->width == 0 && b->width == 0)
        return merge_empty(a, b, error);
    if (a->width && b->width && !(same_features(a, b, error) && same_treatment(a, b, error)))
        return NULL;
    bool first = a->width && (b->width == 0 || outranks(a, b));
    const km_schema *other = first ? b : a;
    km_schema *merged = km_schema_copy(first ? a : b);
    if (other->width > 0)
        learn_notation(merged, &other->origin);
    km_indexing_meet(&merged->indexing, &other->indexing);
    if (merged->sparse)
        merged->indexing.stated = KM_MAX(merged->indexing.stated, other->indexing.stated);
    if (take_header(merged, other->origin.lone_header, error))
        return merged;
    km_schema_free(merged);
    return NULL;
}
