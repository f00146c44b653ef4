#include "table/columns/layout.h"

#include <stdlib.h>

#include "base/memory.h"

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

static void release_names(km_layout *layout)
{
    for (size_t i = 0; i < layout->field_count; i++)
        free(layout->fields[i].name);
    for (size_t i = 0; i < layout->column_count; i++)
        free(layout->columns[i].name);
    free(layout->columns);
    layout->column_count = 0;
}

void km_layout_release(km_layout *layout)
{
    release_names(layout);
    for (size_t i = 0; i < layout->field_count; i++) {
        free(layout->fields[i].doubt);
        free(layout->fields[i].remark);
        free(layout->fields[i].sql_type);
    }
    free(layout->fields);
    *layout = (km_layout){0};
}

char *km_name_copy(km_text name)
{
    return name.size > 0 && name.bytes[0] ? km_format("%.*s", (int)name.size, name.bytes) : NULL;
}

void km_layout_append_header(const km_layout *layout, km_buffer *out)
{
    for (size_t i = 0; layout->named && i < layout->field_count; i++) {
        const km_field *field = &layout->fields[i];
        for (const char *at = field->name; at && *at && field->content != KM_IDS; at++)
            km_buffer_append(out, *at == '\n' ? " " : at, 1);
        km_buffer_append(out, "\n", 1);
    }
}

void km_layout_name_index(km_layout *layout)
{
    km_field *first = layout->fields;
    if (first->name || layout->field_count < 2 || first->content == KM_EMPTY || first->elements)
        return;
    bool taken = false;
    for (size_t i = 1; i < layout->field_count; i++)
        taken |= layout->fields[i].name && km_name_compare(layout->fields[i].name, "id") == 0;
    first->name = km_copy_string(taken ? "index" : "id");
    first->content = KM_IDS;
}

void km_layout_rename(km_layout *layout, const char *const *names)
{
    release_names(layout);
    for (size_t i = 0; i < layout->field_count; i++)
        layout->fields[i].name = km_name_copy(km_text_of(names[i]));
    layout->named = true;
    km_layout_name_index(layout);
    km_layout_finish(layout);
}

km_field *km_layout_field(const km_layout *layout, size_t column)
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
    free(plan->marks);
}
