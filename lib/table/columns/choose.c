/* Which columns of a new table are features, and which is the id. */
#include <stdlib.h>

#include "base/memory.h"
#include "table/columns/layout.h"
#include "table/columns/names.h"

static bool is_identifier(const km_layout *layout, size_t column)
{
    const km_field *field = km_layout_field(layout, column);
    if (field->content >= KM_IDS || field->elements > 0)
        return field->content == KM_IDS;
    bool distinct = field->content == KM_NUMBERS && field->integers && !field->repeats;
    switch (km_name_classify(field->name)) {
    case KM_NAME_ID:
        return true;
    case KM_NAME_ID_OF:
        return field->content == KM_WORDS || field->integers;
    case KM_NAME_MAYBE_ID:
        return distinct;
    case KM_NAME_SERIAL:
        return distinct && column == 0;
    default:
        return false;
    }
}

/* The first identifier that is distinct, else a first column of distinct text, else any. */
static size_t default_id(const km_plan *plan, const km_layout *layout, const bool *listed)
{
    size_t repeating = KM_NO_COLUMN;
    for (size_t i = 0; i < layout->column_count; i++) {
        const km_field *field = km_layout_field(layout, i);
        if (listed[i] || i == plan->weight || !is_identifier(layout, i))
            continue;
        if (!field->repeats && field->content != KM_EMPTY)
            return i;
        repeating = KM_MIN(repeating, i);
    }
    const km_field *first = layout->fields;
    return first->content == KM_WORDS && !first->repeats && !first->mixed && !listed[0] ? 0
                                                                                        : repeating;
}

void km_plan_choose_roles(km_plan *plan, const km_layout *layout, const km_read_options *options)
{
    size_t packed = KM_NO_COLUMN;
    for (size_t i = 0; i < layout->column_count; i++)
        if (km_layout_field(layout, i)->content == KM_WEIGHTS)
            packed = i;
    plan->weight = km_layout_select_one(layout, "weight", options->weight, packed);
    plan->truth = km_layout_select_one(layout, "truth", options->truth, KM_NO_COLUMN);
    bool *listed = km_alloc(layout->column_count, sizeof *listed);
    for (size_t i = 0; i < plan->dim; i++)
        listed[plan->features[i]] = true;
    for (size_t i = 0; plan->marks && i < layout->column_count; i++)
        listed[i] |= plan->marks[i] != 0;
    plan->id = km_layout_select_one(layout, "id", options->id, default_id(plan, layout, listed));
    free(listed);
}

/* A packed file's features were chosen when it was packed. */
static void leave_out_own(const km_layout *layout, bool *left_out)
{
    if (layout->fields[0].content == KM_FEATURES)
        return;
    const char **names = km_alloc(layout->column_count, sizeof *names);
    for (size_t i = 0; i < layout->column_count; i++)
        names[i] = layout->columns[i].name;
    km_names_mark_appended(names, layout->column_count, left_out);
    free(names);
}

/* Narrows the features to those that are not excluded; with none listed, starts from all. */
static void keep_features(km_plan *plan, const km_layout *layout, const char *exclude,
                          bool with_text)
{
    size_t count = 0,
           *excluded = exclude ? km_layout_select(layout, "exclude", exclude, &count) : NULL;
    bool *left_out = km_alloc(layout->column_count, sizeof *left_out);
    for (size_t i = 0; i < count; i++)
        left_out[excluded[i]] = true;
    free(excluded);
    bool listed = plan->features != NULL;
    count = listed ? plan->dim : layout->column_count;
    if (!listed) {
        plan->features = km_alloc(count, sizeof *plan->features);
        plan->watched = km_alloc(count, sizeof *plan->watched);
        leave_out_own(layout, left_out);
    }
    plan->dim = 0;
    for (size_t i = 0; i < count; i++) {
        size_t column = listed ? plan->features[i] : i;
        km_content content = km_layout_field(layout, column)->content;
        bool named = listed || plan->marks[column];
        if (left_out[column] || column == plan->id || column == plan->weight ||
            column == plan->truth || (!named && is_identifier(layout, column)))
            continue;
        bool words = km_field_has_words(km_layout_field(layout, column));
        if (named || (content == KM_FEATURES && !words) || content == KM_NUMBERS ||
            (with_text && !km_layout_field(layout, column)->mixed))
            plan->features[plan->dim++] = column;
        else if (content == KM_EMPTY)
            plan->watched[plan->watched_count++] = column;
    }
    free(left_out);
}

/* Numbers beside a vector describe it, such as a count of tokens, and would drown it. */
static void prefer_vectors(km_plan *plan, const km_layout *layout)
{
    size_t kept = 0;
    for (size_t j = 0; j < plan->dim; j++)
        if (km_layout_field(layout, plan->features[j])->elements > 0 ||
            plan->marks[plan->features[j]])
            plan->features[kept++] = plan->features[j];
    plan->dim = kept;
    plan->watched_count = 0;
}

static _Noreturn void refuse_featureless(const km_plan *plan, const km_layout *layout)
{
    const char *options =
        layout->dialect.delimiter ? "--columns, --delimiter and --decimal" : "--columns";
    if (plan->watched_count > 0)
        km_plan_refuse_watched(plan, layout, NULL, (km_text){0});
    for (size_t i = 0; i < layout->field_count; i++)
        if (layout->fields[i].remark)
            km_fail("no numeric column is left to take as a feature: \"%.200s\" %s; see %s",
                    layout->fields[i].name, layout->fields[i].remark, options);
    km_fail("no numeric column is left to take as a feature; see %s", options);
}

void km_plan_choose(km_plan *plan, const km_layout *layout, const km_request *request)
{
    const km_read_options *options = &request->options;
    if (options->columns)
        plan->features = km_layout_select(layout, "columns", options->columns, &plan->dim);
    km_plan_mark(plan, layout, request);
    km_plan_choose_roles(plan, layout, options);
    keep_features(plan, layout, options->exclude, options->automatic);
    if (plan->dim == 0)
        refuse_featureless(plan, layout);
    size_t expected = request->schema ? request->schema->width : 0;
    if (!options->columns && plan->dim != expected && km_plan_has_vector(plan, layout))
        prefer_vectors(plan, layout);
    if (plan->dim > KM_MAX_FEATURES)
        km_fail("%zu features are past the limit of %d", plan->dim, KM_MAX_FEATURES);
    bool settled = options->columns || options->centers || options->automatic || plan->marks[0] ||
                   plan->dim == expected;
    if (!settled && plan->features[0] == 0 && plan->dim > 1 && layout->fields[0].counts_up &&
        km_name_classify(layout->fields[0].name) != KM_NAME_WORD)
        km_fail("column \"%.60s\" only counts upwards, as row numbers do; give --id 1 "
                "or --exclude 1 if it is no feature, or list it in --columns",
                layout->fields[0].name);
}
