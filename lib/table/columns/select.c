/* The one grammar for naming columns: names, numbers from 1, ranges and globs, with commas. */
#include <fnmatch.h>
#include <stdlib.h>

#include "base/memory.h"
#include "table/columns/layout.h"

typedef struct {
    const km_layout *layout;
    size_t *columns, count;
    bool *taken;
} selection;

static void take(selection *chosen, size_t column)
{
    if (!chosen->taken[column])
        chosen->columns[chosen->count++] = column;
    chosen->taken[column] = true;
}

/* As strcmp(3) does, it gives 0 for a match. */
static int compare_glob(const char *name, const char *item)
{
    return !strpbrk(item, "*?[") || fnmatch(item, name, FNM_CASEFOLD) != 0;
}

static bool take_matching(selection *chosen, const char *item,
                          int (*compare)(const char *, const char *))
{
    const km_layout *layout = chosen->layout;
    bool found = false;
    for (size_t i = 0; i < layout->column_count; i++)
        if (compare(layout->columns[i].name, item) == 0 ||
            compare(km_layout_field(layout, i)->name, item) == 0) {
            take(chosen, i);
            found = true;
        }
    return found;
}

static bool take_named(selection *chosen, const char *item)
{
    return take_matching(chosen, item, strcmp) || take_matching(chosen, item, km_name_compare);
}

/* One end of a range, from 1; 0 if there is no such field. */
static size_t find_field(const km_layout *layout, km_text text, bool by_name)
{
    uint64_t number;
    if (km_count_parse(km_text_trim(text), &number))
        return number <= layout->field_count ? (size_t)number : 0;
    for (size_t i = 0; by_name && i < layout->field_count; i++)
        if (km_text_is(km_text_trim(text), layout->fields[i].name))
            return i + 1;
    return 0;
}

static bool take_range(selection *chosen, const char *item, bool by_name)
{
    const km_layout *layout = chosen->layout;
    const char *dash = strchr(item, '-');
    size_t first = find_field(layout, (km_text){item, strcspn(item, "-")}, by_name), last = first;
    if (dash)
        last = dash[1] ? find_field(layout, km_text_of(dash + 1), by_name) : layout->field_count;
    if (first == 0 || last < first)
        return false;
    for (size_t i = 0; i < layout->column_count; i++)
        if (layout->columns[i].field + 1 >= first && layout->columns[i].field < last)
            take(chosen, i);
    return true;
}

/* A number within the table's width is a position, even if some column has it for a name. */
static bool take_item(selection *chosen, const char *item)
{
    uint64_t number;
    if (km_count_parse(km_text_of(item), &number) && take_range(chosen, item, false))
        return true;
    return take_named(chosen, item) || take_range(chosen, item, true) ||
           take_matching(chosen, item, compare_glob);
}

size_t *km_layout_select(const km_layout *layout, const char *option, const char *list,
                         size_t *count)
{
    selection chosen = {.layout = layout,
                        .columns = km_alloc(layout->column_count, sizeof *chosen.columns),
                        .taken = km_alloc(layout->column_count, sizeof *chosen.taken)};
    bool one_name = strchr(list, ',') && take_named(&chosen, list);
    for (km_text rest = km_text_of(list); !one_name && rest.bytes;) {
        km_text text = km_list_next(&rest);
        char *item = km_format("%.*s", (int)text.size, text.bytes);
        if (!take_item(&chosen, item))
            km_fail("--%s: there is no column \"%s\" among the %zu%s", option, item,
                    layout->field_count, layout->named ? "" : ", which have no header");
        free(item);
    }
    free(chosen.taken);
    *count = chosen.count;
    return chosen.columns;
}

size_t km_layout_select_one(const km_layout *layout, const char *option, const char *value,
                            size_t otherwise)
{
    if (!value)
        return otherwise;
    size_t count, *columns = km_layout_select(layout, option, value, &count), column = columns[0];
    free(columns);
    if (count != 1)
        km_fail("--%s takes one column, but \"%s\" is %zu", option, value, count);
    return column;
}
