#include "table/columns/late_names.h"

#include <ctype.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/memory.h"

enum { START_BYTES = 256 };

static void append_name(km_buffer *out, const char *name)
{
    for (; *name; name++)
        km_buffer_append(out, *name == '\n' ? " " : name, 1);
    km_buffer_append(out, "\n", 1);
}

char *km_header_of(const km_source *source)
{
    const km_layout *layout = &source->layout;
    km_buffer out = {0};
    for (size_t at = 0; at < source->lone_header.size;
         at += strlen(source->lone_header.bytes + at) + 1)
        append_name(&out, source->lone_header.bytes + at);
    for (size_t i = 0; layout->named && layout->dialect.delimiter && i < layout->field_count; i++)
        append_name(&out, layout->fields[i].content == KM_IDS ? "" : layout->fields[i].name);
    return out.size ? (char *)km_buffer_string(&out) : NULL;
}

/* Spares a full look at the usual shard, whose first line is all numbers. */
static bool starts_with_numbers(km_stream *stream)
{
    km_text start = km_stream_peek(stream, START_BYTES);
    size_t size = 0;
    while (size < start.size && start.bytes[size] &&
           strchr("0123456789.,;|eE+- \t", start.bytes[size]))
        size++;
    return size > 0 && isdigit((unsigned char)start.bytes[start.bytes[0] == '-' && size > 1]) &&
           (size == start.size || start.bytes[size] == '\n' || start.bytes[size] == '\r');
}

char *km_header_find(const km_inputs *inputs, size_t next, const km_source *first)
{
    km_request request = *first->request;
    request.options.quiet = true;
    char *header = NULL;
    for (size_t i = next; !header && !request.options.no_header && i < inputs->count; i++) {
        struct stat file;
        const char *path = inputs->paths[i];
        if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdin") == 0 || stat(path, &file) != 0 ||
            !S_ISREG(file.st_mode))
            continue;
        km_stream *stream = km_stream_open(path);
        if (starts_with_numbers(stream)) {
            km_stream_close(stream);
            continue;
        }
        km_source *source = km_source_open(stream, &request);
        size_t width = source->layout.field_count;
        if (width == 0 || width == first->layout.field_count)
            header = km_header_of(source);
        km_source_close(source);
    }
    return header;
}

bool km_header_lend(const char *header, km_layout *layout, km_error *error)
{
    char *store = km_copy_string(header);
    const char **names = km_alloc(strlen(store) + 1, sizeof *names);
    size_t count = 0;
    names[0] = "";
    for (char *rest = store; rest && *rest;)
        names[++count] = strsep(&rest, "\n");
    /* R leaves the column of row names out of the header. */
    bool short_one = count + 1 == layout->field_count && layout->fields[0].content == KM_WORDS;
    bool fits = short_one || count == layout->field_count;
    if (fits)
        km_layout_rename(layout, names + !short_one);
    free(names);
    free(store);
    return fits ||
           km_error_set(error,
                        "its rows have %zu fields, but another input is a header of %zu name%s",
                        layout->field_count, count, km_plural(count));
}

bool km_header_check_late(const km_source *source, km_error *error)
{
    const km_schema *schema = source->request->schema;
    const km_layout *layout = &source->layout;
    if (!source->request->fresh || !schema || schema->named || schema->origin.listed ||
        !schema->origin.dialect.delimiter)
        return true;
    if (source->lone_header.size > 0)
        return km_error_set(error, "it is a header for rows that were read without one; "
                                   "give this input first");
    if (!layout->named || !layout->dialect.delimiter ||
        layout->column_count != schema->origin.columns)
        return true;
    km_plan plan = {0};
    bool same = !km_plan_choose(&plan, layout, source->request, error) ||
                (plan.dim == schema->width &&
                 !memcmp(plan.features, schema->origin.features, plan.dim * sizeof *plan.features));
    km_plan_release(&plan);
    return same ||
           km_error_set(error, "its header calls for other features than were taken from the "
                               "rows before it, which have none; give this input first");
}
