/* Columns that options such as --categories name: each is a feature, and bears their marks. */
#include <stdlib.h>

#include "base/memory.h"
#include "table/columns/layout.h"

static void mark_list(km_plan *plan, const km_layout *layout, const km_marking *marking)
{
    size_t count, *columns = km_layout_select(layout, marking->option, marking->list, &count);
    bool place = marking->marks & KM_MARK_PLACE;
    if (place && count != 2)
        km_fail("--%s takes two columns: latitude, then longitude", marking->option);
    for (size_t i = 0; i < count; i++) {
        if (plan->marks[columns[i]])
            km_fail("--%s: another option already prepares column \"%.200s\"", marking->option,
                    layout->columns[columns[i]].name);
        plan->marks[columns[i]] = marking->marks | (place && i == 1 ? KM_MARK_LONGITUDE : 0);
    }
    free(columns);
}

void km_plan_mark(km_plan *plan, const km_layout *layout, const km_request *request)
{
    plan->marks = km_alloc(layout->column_count, sizeof *plan->marks);
    for (const km_marking *each = request->options.markings; !request->schema && each->list; each++)
        mark_list(plan, layout, each);
    if (!plan->features)
        return;
    bool *listed = km_alloc(layout->column_count, sizeof *listed);
    for (size_t j = 0; j < plan->dim; j++)
        listed[plan->features[j]] = true;
    plan->features = km_resize(plan->features, layout->column_count, sizeof *plan->features);
    for (size_t column = 0; column < layout->column_count; column++)
        if (plan->marks[column] && !listed[column])
            plan->features[plan->dim++] = column;
    free(listed);
}

bool km_plan_has_vector(const km_plan *plan, const km_layout *layout)
{
    for (size_t j = 0; j < plan->dim; j++)
        if (km_layout_field(layout, plan->features[j])->elements > 0)
            return true;
    return false;
}

/* A pack, and whatever else km writes, has a vector as columns named like embedding[1]. */
bool km_plan_is_vector(const km_plan *plan, const km_layout *layout)
{
    size_t elements = 0, unmarked = 0;
    for (size_t j = 0; j < plan->dim; j++) {
        const char *index = strrchr(layout->columns[plan->features[j]].name, '[');
        size_t digits = index ? strspn(index + 1, "0123456789") : 0;
        elements += digits > 0 && strcmp(index + 1 + digits, "]") == 0 &&
                    !km_field_has_words(km_layout_field(layout, plan->features[j]));
        unmarked += !plan->marks || !plan->marks[plan->features[j]];
    }
    return (elements > 1 && elements >= unmarked) || km_plan_has_vector(plan, layout);
}

uint8_t *km_plan_feature_marks(const km_plan *plan, const km_layout *layout,
                               const km_request *request)
{
    uint8_t *marks = km_alloc(plan->dim, sizeof *marks), any = 0;
    bool open = request->options.automatic && !km_plan_is_vector(plan, layout);
    for (size_t j = 0; j < plan->dim; j++) {
        const km_field *field = km_layout_field(layout, plan->features[j]);
        marks[j] = plan->marks[plan->features[j]];
        /* A gap in a column that may hold text never costs its row. */
        bool text = km_missing_fills(request->missing) || km_field_has_words(field) ||
                    field->content == KM_EMPTY;
        if (open && !marks[j])
            marks[j] = KM_MARK_OPEN | (text ? KM_MARK_TEXT : 0);
        any |= marks[j];
    }
    if (any)
        return marks;
    free(marks);
    return NULL;
}

void km_plan_add_extras(km_plan *plan, const km_layout *layout, const km_read_options *options)
{
    size_t room = plan->dim + layout->column_count + KM_MOST_MARKINGS;
    plan->features = km_resize(plan->features, room, sizeof *plan->features);
    for (const km_marking *each = options->markings; each->list; each++)
        plan->features[plan->dim++] = km_layout_select_one(layout, each->option, each->list, 0);
    bool all = !options->markings->list;
    bool *taken = km_alloc(layout->column_count, sizeof *taken);
    for (size_t j = 0; j < plan->dim; j++)
        taken[plan->features[j]] = true;
    km_buffer unread = {0};
    for (size_t column = 0; all && column < layout->column_count; column++) {
        const km_field *field = km_layout_field(layout, column);
        /* An id that repeats, such as a store's, says something of its rows. */
        if (taken[column] || (column == plan->id && !field->repeats) || field->content == KM_IDS ||
            field->content == KM_WEIGHTS || layout->columns[column].element > 0)
            continue;
        if (field->elements || field->mixed || plan->dim == KM_MAX_FEATURES)
            km_buffer_printf(&unread, "%s%.60s", unread.size ? ", " : "", field->name);
        else
            plan->features[plan->dim++] = column;
    }
    if (unread.size > 0 && !options->quiet)
        km_note("left out, as vectors or mixed currencies: %s", km_buffer_string(&unread));
    free(unread.bytes);
    free(taken);
}
