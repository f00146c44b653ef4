#include "table/late_names.h"

#include <ctype.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/memory.h"

enum { START_BYTES = 256 };

char *km_header_of(const km_source *source)
{
    km_buffer out = {0};
    if (source->lone_header.size > 0)
        km_buffer_append(&out, source->lone_header.bytes, source->lone_header.size);
    if (source->layout.dialect.delimiter)
        km_layout_append_header(&source->layout, &out);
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

void km_header_lend(const char *header, km_layout *layout)
{
    char *store = km_copy_string(header);
    const char **names = km_alloc(strlen(store) + 1, sizeof *names);
    size_t count = 0;
    names[0] = "";
    for (char *rest = store; rest && *rest;)
        names[++count] = strsep(&rest, "\n");
    /* R leaves the column of row names out of the header. */
    bool short_one = count + 1 == layout->field_count && layout->fields[0].content == KM_WORDS;
    if (!short_one && count != layout->field_count)
        km_fail("its rows have %zu fields, but another input is a header of %zu name%s",
                layout->field_count, count, km_plural(count));
    km_layout_rename(layout, names + !short_one);
    free(names);
    free(store);
}

void km_header_check_late(const km_source *source)
{
    const km_schema *schema = source->request->schema;
    const km_layout *layout = &source->layout;
    if (!source->request->fresh || !schema || schema->named || schema->origin.listed ||
        !schema->origin.dialect.delimiter)
        return;
    if (source->lone_header.size > 0)
        km_fail("it is a header for rows that were read without one; give this input first");
    if (!layout->named || !layout->dialect.delimiter ||
        layout->column_count != schema->origin.columns)
        return;
    km_plan plan = {0};
    km_plan_choose(&plan, layout, source->request);
    if (plan.dim != schema->width ||
        memcmp(plan.features, schema->origin.features, plan.dim * sizeof *plan.features) != 0)
        km_fail("its header calls for other features than were taken from the "
                "rows before it, which have none; give this input first");
    km_plan_release(&plan);
}
