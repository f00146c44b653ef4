#include "table/source.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/magic.h"
#include "base/memory.h"
#include "table/formats/foreign.h"

enum { START_BYTES = 512 };

static const km_row_format *const formats[] = {
    &km_text_format,  &km_npy_format,   &km_kmv_format,   &km_idx_format,
    &km_fvecs_format, &km_bvecs_format, &km_ivecs_format, &km_fbin_format,
    &km_u8bin_format, &km_f32_format,   &km_f64_format,   &km_u8_format,
};

static const km_row_format *find_format(const char *name)
{
    for (size_t i = 0; i < KM_LENGTH(formats); i++)
        if (strcmp(name, formats[i]->name) == 0)
            return formats[i];
    return strcmp(name, "text") == 0 || strcmp(name, "tsv") == 0 ? &km_text_format : NULL;
}

const km_row_format *km_row_format_named(const char *name)
{
    const km_row_format *format = find_format(name);
    if (format)
        return format;
    km_buffer names = {0};
    for (size_t i = 0; i < KM_LENGTH(formats); i++)
        km_buffer_printf(&names, "%s%s", i ? ", " : "", formats[i]->name);
    km_error error;
    km_error_set(&error, "there is no format \"%s\"; the formats are %s", name, names.bytes);
    free(names.bytes);
    km_fail("%s", error.text);
}

bool km_source_fail(km_source *source, uint64_t line, const char *format, ...)
{
    km_error cause;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause.text, sizeof cause.text, format, arguments);
    va_end(arguments);
    /* Whatever went wrong after the bytes broke off is only a symptom. */
    if (*source->bytes->error.text)
        return km_error_set(&source->error, "%s: %s", source->name, source->bytes->error.text);
    if (line == 0)
        return km_error_set(&source->error, "%s: %s", source->name, cause.text);
    return km_error_set(&source->error, "%s:%llu: %s", source->name, (unsigned long long)line,
                        cause.text);
}

void km_source_note(const km_source *source, const char *format, ...)
{
    km_error remark;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(remark.text, sizeof remark.text, format, arguments);
    va_end(arguments);
    if (!source->request->options.quiet)
        km_note("%s: %s", source->name, remark.text);
}

static bool ends_with(km_text name, const char *end)
{
    return name.size >= strlen(end) &&
           km_text_is(km_text_after(name, name.size - strlen(end)), end);
}

static const km_row_format *format_by_extension(km_text name)
{
    if (ends_with(name, ".gz"))
        name.size -= 3;
    for (size_t i = 0; i < KM_LENGTH(formats); i++)
        if (formats[i]->extension && ends_with(name, formats[i]->extension))
            return formats[i];
    return NULL;
}

/* The format whose name follows the last point, whether or not reading goes by it. */
static const km_row_format *format_in_name(const char *path)
{
    km_text name = km_text_of(path);
    const char *point = strrchr(path, '.');
    for (size_t i = 0; point && i < KM_LENGTH(formats); i++)
        if (km_text_is(km_text_after(name, (size_t)(point + 1 - path)), formats[i]->name))
            return formats[i];
    return NULL;
}

const char *km_output_format(const char *path, const char *to)
{
    static const char *const unwritten[] = {
        ".gz",          ".bz2", ".xz",   ".zst", ".zip",    ".parquet", ".arrow", ".feather",
        ".safetensors", ".npz", ".xlsx", ".xls", ".h5",     ".hdf5",    ".json",  ".jsonl",
        ".ndjson",      ".lz4", ".7z",   ".tar", ".tgz",    ".ods",     ".orc",   ".avro",
        ".pq",          ".pkl", ".pt",   ".mat", ".sqlite", ".db"};
    if (!path)
        return to;
    km_text name = km_text_of(path);
    for (size_t i = 0; i < KM_LENGTH(unwritten); i++)
        if (ends_with(name, unwritten[i]))
            km_fail("%s: km does not write %s; name another format, or pipe the output to a "
                    "program that does",
                    path, unwritten[i]);
    const km_row_format *format = format_in_name(path);
    const char *named = format ? format->name : ends_with(name, ".tsv") ? "tsv" : NULL;
    if (!to)
        return !named && ends_with(name, ".txt") ? "csv" : named;
    if (named && strcmp(named, strcmp(to, "text") == 0 ? "csv" : to) != 0)
        km_fail("%s: the name says %s, but --to says %s", path, named, to);
    return to;
}

static const km_row_format *format_by_magic(km_text start)
{
    for (size_t i = 0; i < KM_LENGTH(formats); i++)
        if (formats[i]->recognize && formats[i]->recognize(start))
            return formats[i];
    return NULL;
}

/* Lines with digits and no control bytes, as binary values all but never are. */
static bool looks_like_text(km_text start)
{
    size_t digits = 0, separators = 0;
    for (size_t i = 0; i < start.size; i++) {
        unsigned char byte = (unsigned char)start.bytes[i];
        if (byte < ' ' && byte != '\t' && byte != '\r' && byte != '\n')
            return false;
        digits += byte >= '0' && byte <= '9';
        separators += strchr(",;\t |\n", byte) != NULL;
    }
    return separators > 0 && 2 * (digits + separators) > start.size;
}

/* The format without a magic number that the model's table had, unless this is plainly another. */
static const km_row_format *inherited_format(km_source *source)
{
    const km_schema *schema = source->request->schema;
    km_text name = km_text_of(source->name), start = km_bytes_peek(source->bytes, START_BYTES);
    if (!schema || !schema->origin.format || km_npy_format.recognize(start) ||
        km_magic_kind(start) || looks_like_text(start) || ends_with(name, ".csv") ||
        ends_with(name, ".tsv") || ends_with(name, ".txt"))
        return NULL;
    return find_format(schema->origin.format);
}

static bool is_gzip(km_source *source, const km_row_format *format)
{
    km_text start = km_bytes_peek(source->bytes, 4);
    if (format && format->any_bytes)
        return start.size > 0 && ends_with(km_text_of(source->name), ".gz");
    return km_text_starts(start, "\x1f\x8b\x08");
}

/* Whether a file of this name has some bytes even when it has no rows. */
static bool needs_bytes(const km_source *source)
{
    km_text name = km_text_of(source->name);
    bool zipped = ends_with(name, ".gz");
    if (zipped && (!source->bytes->inner || source->bytes->inner->position == 0))
        return true;
    char *plain = km_format("%.*s", (int)name.size - (zipped ? 3 : 0), name.bytes);
    const km_row_format *format = format_in_name(plain);
    free(plain);
    return format && (format->counted || format == &km_kmv_format);
}

static bool choose_format(km_source *source)
{
    const km_row_format *given = source->request->format;
    if (!given)
        given = format_by_extension(km_text_of(source->name));
    const km_row_format *format = given ? given : inherited_format(source);
    if (is_gzip(source, format)) {
        source->bytes = km_bytes_gunzip(source->bytes);
        format = given ? given : inherited_format(source);
    }
    km_text start = km_bytes_peek(source->bytes, START_BYTES);
    if (start.size == 0 && *source->bytes->error.text)
        return km_source_fail(source, 0, "cannot be read");
    if (start.size == 0)
        return !needs_bytes(source) ||
               km_source_fail(source, 0,
                              "it is empty, as no whole file of its kind is; did the job "
                              "that wrote it fail?");
    source->format = format ? format : format_by_magic(start);
    if (source->format && !source->format->text)
        return true;
    km_error refusal;
    source->format = &km_text_format;
    return !km_foreign_recognize(start, &refusal) || km_source_fail(source, 0, "%s", refusal.text);
}

bool km_list_covers(const char *list, const char *items)
{
    for (km_text wanted = items ? km_text_of(items) : (km_text){0}; wanted.bytes;) {
        km_text item = km_list_next(&wanted), rest = km_text_of(list ? list : "");
        bool found = item.size == 0;
        while (!found && rest.bytes)
            found = km_text_equal(km_list_next(&rest), item);
        if (!found)
            return false;
    }
    return true;
}

static void note_source(km_source *source, const km_stream *stream)
{
    source->findings.piped = S_ISFIFO(stream->opened.st_mode) || S_ISSOCK(stream->opened.st_mode);
    km_shard shard = km_shard_marked(stream->fd);
    if (shard.count > 0 && source->format != &km_kmv_format)
        km_findings_add_shard(&source->findings, shard);
}

km_source *km_source_open(km_stream *stream, km_request *request)
{
    km_source *source = km_alloc(1, sizeof *source);
    source->name = stream->name;
    source->request = request;
    source->bytes = km_bytes_open(stream);
    source->plan.id = source->plan.weight = source->plan.truth = KM_NO_COLUMN;
    if (!choose_format(source) || !source->format)
        return source;
    note_source(source, stream);
    if (request->dim && !source->format->any_bytes && request->fresh && !request->schema)
        km_source_fail(source, 0, "--dim goes with --format f32, f64 or u8");
    else if (source->format->open(source))
        km_layout_finish(&source->layout);
    if (!request->schema && !km_list_covers(request->na, source->na))
        km_request_add_na(request, source->na);
    return source;
}

void km_source_close(km_source *source)
{
    if (!source)
        return;
    if (source->state)
        source->format->close(source->state);
    km_bytes_close(source->bytes);
    km_layout_release(&source->layout);
    km_plan_release(&source->plan);
    free(source->lone_header.bytes);
    free(source->na);
    km_findings_release(&source->findings);
    free(source);
}

bool km_source_take(km_source *source, km_chunk *chunk, size_t size)
{
    km_bytes *bytes = source->bytes;
    chunk->bytes = km_bytes_take(bytes, size, &chunk->store);
    if (!chunk->mapping)
        chunk->mapping = km_mapping_hold(bytes->mapping);
    chunk->last = km_bytes_peek(bytes, 1).size == 0;
    return !chunk->last || !*bytes->error.text ||
           km_chunk_fail(chunk, SIZE_MAX, "%s", bytes->error.text);
}

bool km_source_wants_ids(const km_source *source)
{
    return (source->request->options.wants & KM_WANT_IDS) && source->plan.id != KM_NO_COLUMN;
}
