/* Which columns of a new table are features, and which is the id. */
#include <ctype.h>
#include <stdlib.h>

#include "base/memory.h"
#include "rows/columns/layout.h"

static bool is_identifier(const km_field *field)
{
    km_text name = km_text_trim(km_text_of(field->name));
    if (field->content == KM_IDS || km_text_starts(name, "Unnamed: 0")) /* pandas' saved index */
        return true;
    if (field->content > KM_IDS || field->elements > 0 || name.size < 2 ||
        !km_text_is(km_text_after(name, name.size - 2), "id"))
        return false;
    unsigned char before = name.size > 2 ? (unsigned char)name.bytes[name.size - 3] : ' ';
    bool starts_word = (!isalpha(before) && before < 0x80) ||
                       (islower(before) && name.bytes[name.size - 2] == 'I');
    return starts_word || (field->content == KM_NUMBERS && field->integers && field->distinct);
}

static size_t default_id(const km_plan *plan, const km_layout *layout, const bool *listed)
{
    for (size_t i = 0; i < layout->column_count; i++)
        if (!listed[i] && i != plan->weight && is_identifier(km_layout_field(layout, i)))
            return i;
    const km_field *first = layout->fields;
    return first->content == KM_WORDS && first->distinct && !listed[0] ? 0 : KM_NO_COLUMN;
}

bool km_plan_choose_roles(km_plan *plan, const km_layout *layout, const km_request *request,
                          km_error *error)
{
    const km_read_options *options = &request->options;
    plan->weight = plan->truth = KM_NO_COLUMN;
    for (size_t i = 0; i < layout->column_count; i++)
        if (km_layout_field(layout, i)->content == KM_WEIGHTS)
            plan->weight = i;
    if (!km_layout_select_one(layout, "weight", options->weight, &plan->weight, error) ||
        !km_layout_select_one(layout, "truth", options->truth, &plan->truth, error))
        return false;
    bool *listed = km_alloc(layout->column_count, sizeof *listed);
    for (size_t i = 0; i < plan->dim; i++)
        listed[plan->features[i]] = true;
    plan->id = default_id(plan, layout, listed);
    free(listed);
    return km_layout_select_one(layout, "id", options->id, &plan->id, error);
}

static bool is_default_feature(const km_field *field)
{
    return field->content == KM_FEATURES ||
           (field->content == KM_NUMBERS && !is_identifier(field) &&
            km_name_compare(field->name, "cluster") != 0);
}

/* Narrows the features to those that are not `left_out`; with none listed, starts from all. */
static void keep_features(km_plan *plan, const km_layout *layout, const bool *left_out)
{
    bool listed = plan->features != NULL;
    size_t count = listed ? plan->dim : layout->column_count;
    if (!listed) {
        plan->features = km_alloc(count, sizeof *plan->features);
        plan->watched = km_alloc(count, sizeof *plan->watched);
    }
    plan->dim = 0;
    for (size_t i = 0; i < count; i++) {
        size_t column = listed ? plan->features[i] : i;
        const km_field *field = km_layout_field(layout, column);
        if (left_out[column] || column == plan->id || column == plan->weight ||
            column == plan->truth)
            continue;
        if (listed || is_default_feature(field))
            plan->features[plan->dim++] = column;
        else if (field->content == KM_EMPTY && !is_identifier(field))
            plan->watched[plan->watched_count++] = column;
    }
}

static bool apply_exclusions(km_plan *plan, const km_layout *layout, const char *list,
                             km_error *error)
{
    size_t count = 0;
    size_t *excluded = list ? km_layout_select(layout, "exclude", list, &count, error) : NULL;
    if (list && !excluded)
        return false;
    bool *left_out = km_alloc(layout->column_count, sizeof *left_out);
    for (size_t i = 0; i < count; i++)
        left_out[excluded[i]] = true;
    keep_features(plan, layout, left_out);
    free(left_out);
    free(excluded);
    return true;
}

bool km_plan_choose(km_plan *plan, const km_layout *layout, const km_request *request,
                    km_error *error)
{
    const km_read_options *options = &request->options;
    if (options->columns) {
        plan->features = km_layout_select(layout, "columns", options->columns, &plan->dim, error);
        if (!plan->features)
            return false;
    }
    if (!km_plan_choose_roles(plan, layout, request, error) ||
        !apply_exclusions(plan, layout, options->exclude, error))
        return false;
    if (plan->dim == 0)
        return km_error_set(error, "no numeric column is left to take as a feature; "
                                   "see --columns, --delimiter and --decimal");
    if (plan->dim > KM_MAX_FEATURES)
        return km_error_set(error, "%zu features are past the limit of %d", plan->dim,
                            KM_MAX_FEATURES);
    bool settled = options->columns || options->centers ||
                   (request->schema && request->schema->dim == plan->dim);
    if (!settled && plan->features[0] == 0 && plan->dim > 1 && layout->fields[0].counts_up)
        return km_error_set(error,
                            "column \"%.60s\" only counts upwards, as row numbers do; give --id 1 "
                            "or --exclude 1 if it is no feature, or list it in --columns",
                            layout->fields[0].name);
    return true;
}
