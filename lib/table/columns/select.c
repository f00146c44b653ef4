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

static bool is_named(const char *name, const char *item)
{
    return strcmp(name, item) == 0;
}

static bool is_named_loosely(const char *name, const char *item)
{
    return km_name_compare(name, item) == 0;
}

static bool fits_glob(const char *name, const char *item)
{
    return strpbrk(item, "*?[") && fnmatch(item, name, FNM_CASEFOLD) == 0;
}

static bool take_matching(selection *chosen, const char *item,
                          bool (*matches)(const char *name, const char *item))
{
    const km_layout *layout = chosen->layout;
    bool found = false;
    for (size_t i = 0; i < layout->column_count; i++)
        if (matches(layout->columns[i].name, item) ||
            matches(km_layout_field(layout, i)->name, item)) {
            take(chosen, i);
            found = true;
        }
    return found;
}

static bool take_named(selection *chosen, const char *item)
{
    return take_matching(chosen, item, is_named) || take_matching(chosen, item, is_named_loosely);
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
           take_matching(chosen, item, fits_glob);
}

static bool take_list(selection *chosen, const char *option, const char *list, km_error *error)
{
    if (strchr(list, ',') && take_named(chosen, list))
        return true;
    const km_layout *layout = chosen->layout;
    bool good = true;
    for (km_text rest = km_text_of(list); good && rest.bytes;) {
        km_text text = km_list_next(&rest);
        char *item = km_format("%.*s", (int)text.size, text.bytes);
        good = take_item(chosen, item) ||
               km_error_set(error, "--%s: there is no column \"%s\" among the %zu%s", option, item,
                            layout->field_count, layout->named ? "" : ", which have no header");
        free(item);
    }
    return good;
}

size_t *km_layout_select(const km_layout *layout, const char *option, const char *list,
                         size_t *count, km_error *error)
{
    selection chosen = {.layout = layout,
                        .columns = km_alloc(layout->column_count, sizeof *chosen.columns),
                        .taken = km_alloc(layout->column_count, sizeof *chosen.taken)};
    bool good = take_list(&chosen, option, list, error);
    free(chosen.taken);
    *count = chosen.count;
    if (good)
        return chosen.columns;
    free(chosen.columns);
    return NULL;
}

bool km_layout_select_one(const km_layout *layout, const char *option, const char *value,
                          size_t *column, km_error *error)
{
    if (!value)
        return true;
    size_t count, *columns = km_layout_select(layout, option, value, &count, error);
    if (!columns)
        return false;
    *column = columns[0];
    free(columns);
    return count == 1 ||
           km_error_set(error, "--%s takes one column, but \"%s\" is %zu", option, value, count);
}
