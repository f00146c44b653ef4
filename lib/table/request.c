#include "table/request.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#include "base/memory.h"
#include "base/number.h"
#include "kernel/sparse.h"

km_text km_list_next(km_text *list)
{
    const char *comma = memchr(list->bytes, ',', list->size);
    km_text item = {list->bytes, comma ? (size_t)(comma - list->bytes) : list->size};
    *list = comma ? km_text_after(*list, item.size + 1) : (km_text){0};
    return km_text_trim(item);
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

bool km_count_parse(km_text text, uint64_t *count)
{
    *count = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (!isdigit((unsigned char)text.bytes[i]))
            return false;
        *count = *count * 10 + (uint64_t)(text.bytes[i] - '0');
    }
    return text.size > 0 && text.size <= 18;
}

static size_t parse_count(const char *option, const char *value, uint64_t least, uint64_t most)
{
    uint64_t count = 0;
    if (value && (!km_count_parse(km_text_of(value), &count) || count < least || count > most))
        km_fail("--%s takes a whole number from %llu to the limit of %llu, not \"%s\"", option,
                (unsigned long long)least, (unsigned long long)most, value);
    return (size_t)count;
}

static char parse_delimiter(const char *value)
{
    static const struct {
        const char *name;
        char delimiter;
    } named[] = {{"comma", ','}, {"tab", '\t'}, {"\\t", '\t'},        {"semicolon", ';'},
                 {"bar", '|'},   {"pipe", '|'}, {"space", KM_BLANKS}, {"blank", KM_BLANKS}};
    for (size_t i = 0; i < KM_LENGTH(named); i++)
        if (strcmp(value, named[i].name) == 0)
            return named[i].delimiter;
    if (strlen(value) != 1 || strchr("\"\r\n.+-", *value) || isalnum((unsigned char)*value))
        km_fail("--delimiter takes comma, tab, semicolon, bar, space or one byte that is no part "
                "of a number, not \"%s\"",
                value);
    return *value;
}

static char parse_decimal(const char *value)
{
    if (strcmp(value, ",") == 0 || strcmp(value, "comma") == 0)
        return ',';
    if (strcmp(value, ".") != 0 && strcmp(value, "point") != 0)
        km_fail("--decimal takes . or , not \"%s\"", value);
    return '.';
}

static km_quotes parse_quotes(const char *value)
{
    if (!value)
        return KM_QUOTES_USUAL;
    if (strcmp(value, "none") == 0)
        return KM_QUOTES_NONE;
    if (strcmp(value, "double") == 0)
        return KM_QUOTES_DOUBLE;
    if (strcmp(value, "backslash") != 0)
        km_fail("--quote takes double, backslash or none, not \"%s\"", value);
    return KM_QUOTES_BACKSLASH;
}

static km_missing parse_missing(const char *value, const km_schema *known)
{
    if (!value)
        return known ? known->missing : KM_MISSING_SKIP;
    if (known && !km_missing_fills(known->missing) && km_missing_fills(km_missing_parse(value)))
        km_fail("--missing %s needs a model that was made with it", value);
    return km_missing_parse(value);
}

/* A number in the list stands for its value, however a file spells it. */
static void parse_na(km_request *request, const char *stored, const char *given)
{
    bool both = stored && given && strcmp(stored, given) != 0;
    request->na = both ? km_format("%s,%s", stored, given) : km_copy_string(given ? given : stored);
    if (!request->na)
        return;
    km_text list = km_text_of(request->na);
    request->na_words = km_alloc(list.size + 1, sizeof *request->na_words);
    request->na_values = km_alloc(list.size + 1, sizeof *request->na_values);
    while (list.bytes) {
        km_text item = km_list_next(&list);
        if (km_number_parse(item, '.', &request->na_values[request->na_value_count]))
            request->na_value_count++;
        else
            request->na_words[request->na_word_count++] = item;
    }
}

void km_request_init(km_request *request, const km_read_options *options, const km_schema *known)
{
    *request = (km_request){.options = *options, .schema = known, .fresh = !known};
    if (options->header && options->no_header)
        km_fail("--header and --no-header do not combine");
    request->dim = parse_count("dim", options->dim, 1, KM_MAX_SPARSE_FEATURES);
    request->index_base =
        options->index_base ? parse_count("index-base", options->index_base, 0, 1) : KM_OPEN_BASE;
    request->skip = parse_count("skip", options->skip, 0, UINT32_MAX);
    if (options->delimiter)
        request->delimiter = parse_delimiter(options->delimiter);
    if (options->decimal)
        request->decimal = parse_decimal(options->decimal);
    request->sums = km_alloc(1, sizeof *request->sums);
    request->quotes = parse_quotes(options->quote);
    request->missing = parse_missing(options->missing, known);
    request->needs_direction = options->needs_direction || (known && known->needs_direction);
    parse_na(request, known ? known->origin.na : NULL, options->na);
}

void km_request_add_na(km_request *request, const char *list)
{
    km_request old = *request;
    request->na_word_count = request->na_value_count = 0;
    parse_na(request, old.na, list);
    free(old.na);
    free(old.na_words);
    free(old.na_values);
}

void km_request_release(km_request *request)
{
    free(request->sums);
    free(request->na);
    free(request->na_words);
    free(request->na_values);
}

bool km_request_is_missing(const km_request *request, km_text cell)
{
    for (size_t i = 0; cell.size <= KM_LONGEST_MISSING_WORD && km_missing_words[i]; i++)
        if (km_text_is(cell, km_missing_words[i]))
            return true;
    for (size_t i = 0; i < request->na_word_count; i++)
        if (cell.size == request->na_words[i].size &&
            strncasecmp(cell.bytes, request->na_words[i].bytes, cell.size) == 0)
            return true;
    return false;
}

bool km_request_lists_value(const km_request *request, double value)
{
    for (size_t i = 0; i < request->na_value_count; i++)
        if (value == request->na_values[i])
            return true;
    return false;
}
