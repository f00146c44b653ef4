/* Finding a schema's columns in later input: by name under a header, else by position. */
#include <stdlib.h>

#include "base/memory.h"
#include "table/columns/layout.h"
#include "table/columns/names.h"

static int compare_columns(const void *a, const void *b, void *layout)
{
    const km_column *columns = ((const km_layout *)layout)->columns;
    size_t left = *(const size_t *)a, right = *(const size_t *)b;
    return km_name_compare(columns[left].name, columns[right].name);
}

/* Where a name stands twice, only its exact spelling can tell which is meant. */
static size_t find_name(const km_layout *layout, const size_t *sorted, const char *name,
                        bool required)
{
    size_t at = 0, found = KM_NO_COLUMN, count = 0, exact = 0;
    for (size_t high = layout->column_count; at < high;) {
        size_t middle = at + (high - at) / 2;
        if (km_name_compare(layout->columns[sorted[middle]].name, name) < 0)
            at = middle + 1;
        else
            high = middle;
    }
    for (; at < layout->column_count && !km_name_compare(layout->columns[sorted[at]].name, name);
         at++) {
        bool same = strcmp(layout->columns[sorted[at]].name, name) == 0;
        found = count++ == 0 || same ? sorted[at] : found;
        exact += same;
    }
    if (count == 1 || exact == 1)
        return found;
    if (required && count > 1)
        km_fail("more than one column is named \"%.200s\"", name);
    if (required)
        km_fail("there is no column \"%.200s\", which is a feature", name);
    return KM_NO_COLUMN;
}

/* Names such as km-show and km-pack make up for a table that has none. */
static bool names_are_made_up(const km_schema *schema)
{
    for (size_t i = 0; i < schema->width; i++)
        if (!km_text_starts(km_text_of(schema->names[i]), "column") ||
            strspn(schema->names[i] + 6, "0123456789[]") != strlen(schema->names[i] + 6))
            return false;
    return true;
}

/* Whether every feature is named in the place it had, or with no `places`, in order. */
static bool match_in_place(km_plan *plan, const km_layout *layout, const km_schema *schema,
                           const size_t *places)
{
    for (size_t i = 0; i < schema->width; i++) {
        size_t column = plan->features[i] = places ? places[i] : i;
        if (column >= layout->column_count ||
            strcmp(layout->columns[column].name, schema->names[i]) != 0)
            return false;
    }
    return true;
}

static bool match_names(km_plan *plan, const km_layout *layout, const km_schema *schema)
{
    bool packed = layout->fields[0].content == KM_FEATURES;
    const size_t *places = packed ? NULL : schema->origin.features;
    if (((places && layout->column_count == schema->origin.columns) &&
         match_in_place(plan, layout, schema, places)) ||
        ((packed || layout->column_count == schema->width) &&
         match_in_place(plan, layout, schema, NULL)))
        return true;
    size_t *sorted = km_alloc(layout->column_count, sizeof *sorted);
    for (size_t i = 0; i < layout->column_count; i++)
        sorted[i] = i;
    qsort_r(sorted, layout->column_count, sizeof *sorted, compare_columns, (void *)layout);
    bool good = true, required = schema->named && !names_are_made_up(schema);
    for (size_t i = 0; good && i < schema->width; i++) {
        /* Nothing is made of an ignored column, so any other may stand in for it. */
        bool optional = required && km_schema_marks(schema, i) == (KM_MARK_TEXT | KM_MARK_IGNORED);
        plan->features[i] = find_name(layout, sorted, schema->names[i], required && !optional);
        if (optional && plan->features[i] == KM_NO_COLUMN)
            plan->features[i] = 0;
        good = plan->features[i] != KM_NO_COLUMN;
    }
    free(sorted);
    return good;
}

/* The columns that hold values: all but the ids and weights of a packed file. */
static size_t value_columns(const km_layout *layout)
{
    size_t count = layout->column_count;
    while (layout->fields[0].content == KM_FEATURES &&
           km_layout_field(layout, count - 1)->content != KM_FEATURES)
        count--;
    return count;
}

/* Whether the input has the shape of the table that the schema was taken from. */
static bool has_old_shape(const km_layout *layout, const km_schema *schema)
{
    const km_origin *origin = &schema->origin;
    if (!origin->features || layout->column_count != origin->columns)
        return false;
    bool binary = !layout->dialect.delimiter, was_binary = !origin->dialect.delimiter;
    if (layout->fields[0].content == KM_FEATURES && !was_binary)
        return false;
    return layout->column_count != schema->width || !binary || was_binary;
}

static _Noreturn void refuse_count(size_t count, const char *what, size_t expected)
{
    km_fail("the rows have %zu %s%s, but %zu %s expected", count, what, km_plural(count), expected,
            expected == 1 ? "is" : "are");
}

/* The start of a vector that is longer than any in the schema's table is not what was fitted. */
static void refuse_longer_vectors(const km_plan *plan, const km_layout *layout,
                                  const km_origin *origin)
{
    size_t longest = origin->columns - origin->fields + 1;
    for (size_t j = 0; longest > 1 && j < plan->dim; j++) {
        const km_field *field = km_layout_field(layout, plan->features[j]);
        if (field->elements > longest)
            km_fail(
                "column \"%.200s\" has a length of %zu, but the table's vectors had %zu at most",
                field->name, field->elements, longest);
    }
}

typedef enum { BY_NAME, BY_PLACE, IN_ORDER, CHOSEN } match;

static match match_features(km_plan *plan, const km_layout *layout, const km_request *request)
{
    const km_schema *schema = request->schema;
    const km_read_options *options = &request->options;
    bool listed = !request->fresh && options->columns;
    plan->dim = schema->width;
    plan->features = km_alloc(schema->width, sizeof *plan->features);
    if (layout->named && !listed && match_names(plan, layout, schema)) {
        refuse_longer_vectors(plan, layout, &schema->origin);
        return BY_NAME;
    }
    bool placed = has_old_shape(layout, schema);
    bool narrowed = !request->fresh && (options->exclude || options->id || options->weight);
    if (!listed && (placed || (value_columns(layout) == schema->width && !options->truth))) {
        for (size_t i = 0; i < schema->width; i++)
            plan->features[i] = placed ? schema->origin.features[i] : i;
        return placed ? BY_PLACE : IN_ORDER;
    }
    if (!listed && !narrowed && !options->truth && !layout->named && schema->origin.features &&
        (!layout->dialect.delimiter || schema->origin.dialect.delimiter))
        refuse_count(value_columns(layout), "column",
                     layout->dialect.delimiter ? schema->origin.columns : schema->width);
    free(plan->features);
    *plan = (km_plan){0};
    km_plan_choose(plan, layout, request);
    plan->watched_count = 0;
    if (plan->dim != schema->width)
        refuse_count(plan->dim, "feature", schema->width);
    return CHOSEN;
}

void km_plan_match(km_plan *plan, const km_layout *layout, const km_request *request)
{
    const km_schema *schema = request->schema;
    match how = match_features(plan, layout, request);
    /* The options that chose a new table's columns have done their work. */
    km_read_options rest = request->options;
    if (request->fresh)
        rest.id = rest.weight = NULL;
    if (how != CHOSEN)
        km_plan_choose_roles(plan, layout, &rest);

    size_t id = how == BY_PLACE ? schema->origin.id
                                : km_layout_find(layout, schema->id_name, schema->origin.id);
    /* Text that repeats in the table may happen not to in a shard. */
    bool shard = has_old_shape(layout, schema) && layout->dialect.delimiter && how != CHOSEN &&
                 schema->origin.dialect.delimiter && !schema->id_name && plan->id == 0 &&
                 layout->fields[0].content == KM_WORDS &&
                 km_name_classify(layout->fields[0].name) < KM_NAME_ID_OF;
    if (!rest.id && (id != KM_NO_COLUMN || shard || (how == BY_PLACE && !layout->named)))
        plan->id = id;
    size_t weight = how == BY_PLACE ? schema->origin.weight : KM_NO_COLUMN;
    if (weight == KM_NO_COLUMN && layout->named)
        weight = km_layout_find(layout, schema->weight_name, schema->origin.weight);
    if (!rest.weight && weight != KM_NO_COLUMN)
        plan->weight = weight;
    if (!request->options.weight && !schema->weight_name && plan->weight != KM_NO_COLUMN) {
        plan->weight = KM_NO_COLUMN;
        if (request->fresh)
            km_fail("it has weights, but the first input has none");
    }
    if (plan->weight == KM_NO_COLUMN && schema->weight_name &&
        (request->options.wants & KM_WANT_WEIGHTS))
        km_fail("there is no column \"%.200s\", which holds the weights", schema->weight_name);
}
