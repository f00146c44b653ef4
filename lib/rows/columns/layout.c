#include "rows/columns/layout.h"

#include <stdlib.h>

#include "base/memory.h"

enum { NAMES_SHOWN = 8 };

void km_layout_init(km_layout *layout, size_t field_count)
{
    layout->field_count = field_count;
    layout->fields = km_alloc(field_count, sizeof *layout->fields);
}

void km_layout_finish(km_layout *layout)
{
    for (size_t i = 0; i < layout->field_count; i++)
        layout->column_count += KM_MAX(layout->fields[i].elements, 1);
    km_column *column = layout->columns = km_alloc(layout->column_count, sizeof *column);
    for (size_t i = 0; i < layout->field_count; i++) {
        km_field *field = &layout->fields[i];
        if (!field->name)
            field->name = km_name_make_up(i);
        if (field->elements == 0)
            *column++ = (km_column){km_copy_string(field->name), i, 0};
        for (size_t j = 0; j < field->elements; j++)
            *column++ = (km_column){km_format("%s[%zu]", field->name, j + 1), i, j};
    }
}

void km_layout_release(km_layout *layout)
{
    for (size_t i = 0; i < layout->field_count; i++)
        free(layout->fields[i].name);
    for (size_t i = 0; i < layout->column_count; i++)
        free(layout->columns[i].name);
    free(layout->fields);
    free(layout->columns);
}

const km_field *km_layout_field(const km_layout *layout, size_t column)
{
    return &layout->fields[layout->columns[column].field];
}

size_t km_layout_find(const km_layout *layout, const char *name, size_t likely)
{
    if (name && likely < layout->column_count &&
        km_name_compare(layout->columns[likely].name, name) == 0)
        return likely;
    for (size_t i = 0; name && i < layout->column_count; i++)
        if (km_name_compare(layout->columns[i].name, name) == 0)
            return i;
    return KM_NO_COLUMN;
}

bool km_plan_is_run(const km_plan *plan)
{
    for (size_t j = 0; j < plan->dim; j++)
        if (plan->features[j] != plan->features[0] + j)
            return false;
    return true;
}

void km_plan_release(km_plan *plan)
{
    free(plan->features);
    free(plan->watched);
}

static void append_names(km_buffer *out, const km_layout *layout, const size_t *columns,
                         size_t count)
{
    for (size_t i = 0; i < count; i++) {
        bool elided = count > NAMES_SHOWN && i >= NAMES_SHOWN - 2 && i < count - 1;
        if (!elided)
            km_buffer_printf(out, "%s%.60s", i ? ", " : "", layout->columns[columns[i]].name);
        else if (i == count - 2)
            km_buffer_append_string(out, ", ...");
    }
}

void km_plan_announce(const km_plan *plan, const km_layout *layout)
{
    km_buffer line = {0};
    km_buffer_printf(&line, "%zu feature%s: ", plan->dim, km_plural(plan->dim));
    append_names(&line, layout, plan->features, plan->dim);

    bool *taken = km_alloc(layout->column_count, sizeof *taken);
    for (size_t i = 0; i < plan->dim; i++)
        taken[plan->features[i]] = true;
    const size_t roles[] = {plan->id, plan->weight, plan->truth};
    static const char *const role_names[] = {"id", "weight", "truth"};
    for (size_t i = 0; i < KM_LENGTH(roles); i++)
        if (roles[i] != KM_NO_COLUMN) {
            km_buffer_printf(&line, "; %s: %.60s", role_names[i], layout->columns[roles[i]].name);
            taken[roles[i]] = true;
        }

    size_t *ignored = km_alloc(layout->column_count, sizeof *ignored), count = 0;
    for (size_t i = 0; i < layout->column_count; i++)
        if (!taken[i])
            ignored[count++] = i;
    km_buffer_append_string(&line, count ? "; ignored: " : "");
    append_names(&line, layout, ignored, count);
    km_note("%s", km_buffer_string(&line));
    free(line.bytes);
    free(taken);
    free(ignored);
}
