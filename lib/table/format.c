#include "table/format.h"

#include "base/memory.h"
#include "table/foreign.h"

/* The row NAME stands for km_NAME_format, which a file in formats/ defines. */
/* clang-format off */
#define FORMATS(ROW) \
    ROW(text) ROW(npy) ROW(kmv) ROW(idx) \
    ROW(parquet) ROW(jsonl) ROW(npz) ROW(safetensors) ROW(libsvm) ROW(mtx) \
    ROW(fvecs) ROW(bvecs) ROW(ivecs) ROW(fbin) ROW(u8bin) ROW(i8bin) ROW(ibin) \
    ROW(f32) ROW(f64) ROW(f16) ROW(bf16) ROW(u8) ROW(i8)
/* clang-format on */

#define DECLARE(name) extern const km_row_format km_##name##_format;
#define ADDRESS(name) &km_##name##_format,
FORMATS(DECLARE)
static const km_row_format *const formats[] = {FORMATS(ADDRESS)};

const km_row_format *km_row_format_find(km_text name)
{
    for (size_t i = 0; i < KM_LENGTH(formats); i++)
        if (km_text_is(name, formats[i]->name) || km_word_is_among(name, formats[i]->aliases))
            return formats[i];
    return NULL;
}

const km_row_format *km_row_format_named(const char *name)
{
    const km_row_format *format = km_row_format_find(km_text_of(name));
    if (format)
        return format;
    km_buffer names = {0};
    for (size_t i = 0; i < KM_LENGTH(formats); i++)
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): no row is NULL */
        km_buffer_printf(&names, "%s%s", i ? ", " : "", formats[i]->name);
    km_fail("there is no format \"%s\"; the formats are %s", name, names.bytes);
}

const km_row_format *km_row_format_by_magic(km_text start)
{
    for (size_t i = 0; i < KM_LENGTH(formats); i++)
        if (formats[i]->recognize && formats[i]->recognize(start))
            return formats[i];
    return NULL;
}

km_text km_extension(km_text path)
{
    const char *point = memrchr(path.bytes, '.', path.size);
    return km_text_after(path, point ? (size_t)(point + 1 - path.bytes) : path.size);
}

km_text km_uncompressed_name(const char *path)
{
    km_text name = km_text_of(path);
    name.size -= km_text_is(km_extension(name), "zst") ? strlen(".zst") : 0;
    return name;
}

const char *km_output_format(const char *path, const char *to)
{
    km_text extension = km_extension(km_uncompressed_name(path ? path : ""));
    const km_row_format *format = km_row_format_find(extension);
    if (!(format && format->encode) && km_foreign_extension(extension))
        km_fail("%s: km does not write .%.*s; name another format, or pipe the output to a "
                "program that does",
                path, (int)extension.size, extension.bytes);
    /* A .txt may hold anything. */
    if (!format || (to && km_text_is(extension, "txt")))
        return to;
    const char *named = km_text_is(extension, "tsv") ? "tsv" : format->name;
    if (to && strcmp(named, strcmp(to, "text") == 0 ? "csv" : to) != 0)
        km_fail("%s: the name says %s, but --to says %s", path, named, to);
    return to ? to : named;
}

km_encoding km_encoding_of(const char *format, km_type type)
{
    const km_row_format *found = km_row_format_named(format);
    char delimiter = strcmp(format, "tsv") == 0 ? '\t' : ',';
    return (km_encoding){.format = found,
                         .type = found->element.size ? km_element_type(found->element) : type,
                         .delimiter = (char)(found->text ? delimiter : 0),
                         .header = found->text};
}
