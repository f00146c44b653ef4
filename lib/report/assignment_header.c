#include "report/assignment_header.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "table/columns/names.h"

static bool is_same(const char *name, const char *other)
{
    return other && km_name_compare(name, other) == 0;
}

/* Among the first `count` names. */
static bool is_taken(const km_assignment_header *header, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (is_same(name, header->names[i]))
            return true;
    return false;
}

static _Noreturn void refuse_name(const char *name)
{
    km_fail("there is already a column \"%s\"; give the new one another name with --name", name);
}

static void add_fields(km_assignment_header *header, const km_assignment_style *style,
                       const km_reader *reader, const char *const *names)
{
    const km_schema *schema = km_reader_schema(reader);
    km_names_mark_own(names, header->fields, style->name, header->replaced);
    km_buffer list = {0};
    for (size_t i = 0; i < header->fields; i++) {
        if (header->replaced[i] && (km_schema_find(schema, names[i]) != SIZE_MAX ||
                                    is_same(names[i], km_reader_id_name(reader)) ||
                                    is_same(names[i], schema->weight_name)))
            header->replaced[i] = false;
        /* km did not spell it so, and there would be no other copy. */
        if (style->in_place && is_same(names[i], style->name) && strcmp(names[i], style->name) != 0)
            refuse_name(names[i]);
        if (header->replaced[i])
            km_buffer_printf(&list, "%s%s", list.size ? ", " : "", names[i]);
        else
            header->names[header->count++] = km_copy_string(names[i]);
    }
    if (list.size > 0 && !style->quiet)
        km_note("replaced the input's %s; to keep it, give --name", km_buffer_string(&list));
    free(list.bytes);
}

/* Takes over `name`, and puts the cluster's name before it while one of the `keys` has it. */
static char *make_distinct(const km_assignment_header *header, size_t keys, const char *prefix,
                           char *name)
{
    while (is_taken(header, keys, name) || is_same(name, prefix)) {
        char *longer = km_format("%s_%s", prefix, name);
        free(name);
        name = longer;
    }
    return name;
}

static void add_results(km_assignment_header *header, const km_assignment_style *style,
                        size_t clusters)
{
    size_t keys = header->count;
    if (is_taken(header, keys, style->name))
        refuse_name(style->name);
    char **names = header->names;
    for (size_t place = 1; place <= style->top; place++) {
        names[header->count++] =
            place > 1 ? km_format("%s_%zu", style->name, place) : km_copy_string(style->name);
        if (style->distance)
            names[header->count++] =
                place > 1 ? km_format("distance_%zu", place) : km_copy_string("distance");
    }
    for (size_t number = 0; style->probabilities && number < clusters; number++)
        names[header->count++] = km_format("p_%zu", number);
    if (style->probabilities)
        names[header->count++] = km_copy_string("log_density");
    if (style->anomaly)
        names[header->count++] = km_copy_string("anomaly");
    for (size_t i = keys + 1; i < header->count; i++)
        names[i] = make_distinct(header, keys, style->name, names[i]);
    header->results = header->count - keys;
}

km_assignment_header km_assignment_header_make(const km_assignment_style *style,
                                               const km_reader *reader, size_t clusters)
{
    km_assignment_header header = {0};
    const char *const *fields = style->append ? km_reader_fields(reader, &header.fields) : NULL;
    const char *id = km_reader_id_name(reader);
    header.replaced = km_alloc(header.fields + 1, sizeof *header.replaced);
    header.names = km_alloc(header.fields + 2 * style->top + clusters + 4, sizeof *header.names);
    if (style->append)
        add_fields(&header, style, reader, fields);
    else
        header.names[header.count++] = km_copy_string(id ? id : "row");
    if (style->with_filename) {
        char *file = make_distinct(&header, header.count, style->name, km_copy_string("file"));
        memmove(header.names + 1, header.names, header.count++ * sizeof *header.names);
        header.names[0] = file;
    }
    add_results(&header, style, clusters);
    return header;
}

void km_assignment_header_release(km_assignment_header *header)
{
    for (size_t i = 0; i < header->count; i++)
        free(header->names[i]);
    free(header->names);
    free(header->replaced);
}
