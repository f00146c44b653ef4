#include "table/source.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/magic.h"
#include "base/memory.h"
#include "table/foreign.h"
#include "table/formats/sparse.h"

enum { START_BYTES = 512 };

void km_source_fail(const km_source *source, uint64_t line, const char *format, ...)
{
    km_error cause;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause.text, sizeof cause.text, format, arguments);
    va_end(arguments);
    if (line == 0)
        km_fail("%s: %s", source->name, cause.text);
    km_fail("%s:%llu: %s", source->name, (unsigned long long)line, cause.text);
}

void km_source_fail_at(const km_source *source, size_t place, const char *cause)
{
    km_fail(source->format->text || source->format->lined ? "%s:%llu: %s" : "%s: row %llu: %s",
            source->name, (unsigned long long)source->place + place + 1, cause);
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

/*
 * What --format says; else a name, for a format that has no magic number; else the magic number.
 * Bytes that do not say what they are have the format of the model's table. NULL is for text.
 */
static const km_row_format *choose_format(km_source *source, const km_row_format *in_name)
{
    const km_request *request = source->request;
    if (request->format)
        return request->format;
    if (in_name && !in_name->recognize && !in_name->raw && !in_name->text)
        return in_name;
    km_text start = km_bytes_peek(source->bytes, START_BYTES);
    const km_row_format *by_magic = km_row_format_by_magic(start);
    const char *fitted = request->schema ? request->schema->origin.format : NULL;
    if (!fitted || (by_magic && !by_magic->weak_magic) || km_magic_kind(start) ||
        looks_like_text(start) || (in_name && in_name->text))
        return by_magic;
    return km_row_format_find(km_text_of(fitted));
}

/* A frame, or one to be skipped, such as pzstd puts first. */
static bool is_zstd(km_text start)
{
    return km_text_starts(start, "\x28\xb5\x2f\xfd") || km_text_starts(start, "P*M\x18");
}

/* Puts a decompressor before the bytes if they need one. Gives NULL if there are none. */
static const km_row_format *find_format(km_source *source)
{
    km_text name = km_text_of(source->name), suffix = km_extension(name);
    bool named_compressed = km_word_is_among(suffix, "gz zst zstd");
    name.size -= named_compressed ? suffix.size + 1 : 0;
    const km_row_format *in_name = km_row_format_find(km_extension(name));
    const km_row_format *format = choose_format(source, in_name);
    km_text start = km_bytes_peek(source->bytes, START_BYTES);
    bool gzip = km_text_starts(start, "\x1f\x8b\x08");
    bool compressed =
        format && format->raw ? named_compressed && start.size > 0 : gzip || is_zstd(start);
    if (compressed) {
        bool zstd = is_zstd(start) || (!gzip && !km_text_is(suffix, "gz"));
        source->bytes = (zstd ? km_bytes_unzstd : km_bytes_gunzip)(source->bytes);
        format = choose_format(source, in_name);
        start = km_bytes_peek(source->bytes, START_BYTES);
    }
    bool has_header = in_name && (in_name->counted || in_name->element.size == 0);
    if (start.size == 0 && (has_header || (named_compressed && !compressed)))
        km_source_fail(source, 0,
                       "it is empty, as no whole file of its kind is; did the job that wrote it "
                       "fail?");
    if (!format || format->text)
        km_foreign_refuse(source->name, start);
    const km_read_options *options = &source->request->options;
    /* In any other table of that shape, only the first column could be a feature. */
    bool first_only = options->columns && strcmp(options->columns, "1") == 0;
    if (!format && start.size > 0 && !first_only && !options->delimiter && km_libsvm_detect(source))
        return km_row_format_named("libsvm");
    return start.size == 0 ? NULL : format ? format : km_row_format_named("csv");
}

km_source *km_source_open(km_stream *stream, km_request *request)
{
    km_source *source = km_alloc(1, sizeof *source);
    source->name = stream->name;
    source->request = request;
    source->bytes = km_bytes_open(stream);
    const km_row_format *format = source->format = find_format(source);
    if (!format)
        return source;
    source->findings.piped = S_ISFIFO(stream->opened.st_mode) || S_ISSOCK(stream->opened.st_mode);
    km_shard shard = km_shard_marked(stream->fd);
    if (shard.count > 0 && !format->holds_shard)
        km_findings_add_shard(&source->findings, shard);
    if (request->dim && !format->raw && !format->sparse && request->fresh && !request->schema)
        km_source_fail(
            source, 0,
            "--dim goes with raw values, such as those of --format f32, and with libsvm");
    source->plan.id = source->plan.weight = source->plan.truth = KM_NO_COLUMN;
    format->open(source);
    km_layout_finish(&source->layout);
    if (!request->schema && !km_list_covers(request->na, source->na))
        km_request_add_na(request, source->na);
    return source;
}

void km_source_finish(km_source *source)
{
    if (source->state)
        source->format->close(source->state);
    km_bytes_close(source->bytes);
    source->state = source->bytes = NULL;
}

void km_source_close(km_source *source)
{
    if (!source)
        return;
    km_source_finish(source);
    km_layout_release(&source->layout);
    km_plan_release(&source->plan);
    km_findings_release(&source->findings);
    if (source->stand_in)
        km_schema_free((km_schema *)source->stand_in->schema);
    free(source->stand_in);
    free(source->texts);
    free(source->lone_header.bytes);
    if (source->dictionary)
        km_dictionary_free(source->dictionary);
    free(source->na);
    free(source->left_out);
    free(source);
}

void km_source_take(km_source *source, km_chunk *chunk, size_t size)
{
    chunk->bytes = km_bytes_take(source->bytes, size, &chunk->store);
    if (!chunk->mapping)
        chunk->mapping = km_mapping_hold(source->bytes->mapping);
    chunk->last = km_bytes_peek(source->bytes, 1).size == 0;
}
