/* Holds the vector scan of delimited text against libcsv reading it whole, on every instruction
 * set. */
#include <csv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/memory.h"
#include "table/bytes/bytes.h"
#include "table/text/split.h"

static size_t below(uint64_t *seed, size_t limit)
{
    return km_mix(++*seed) % limit;
}

static void add_from(km_buffer *out, uint64_t *seed, const char *alphabet, size_t longest)
{
    for (size_t i = below(seed, longest); i > 0; i--) {
        char byte = alphabet[below(seed, strlen(alphabet))];
        km_buffer_append(out, (char[]){byte, byte}, byte == '"' ? 2 : 1);
    }
}

/* Returns its number of lines. */
static size_t make_table(km_buffer *out, uint64_t *seed, char delimiter)
{
    static const char *const line_ends[] = {"\n", "\r\n", "\r", "\n\n"};
    for (size_t row = below(seed, 8) ? below(seed, 9) : 400; row > 0; row--) {
        for (size_t field = 2 + below(seed, below(seed, 50) ? 6 : 300); field > 0; field--) {
            bool quoted = below(seed, 3) == 0, padded = below(seed, 9) == 0;
            km_buffer_append(out, " ", padded);
            km_buffer_append(out, "\"", quoted);
            for (size_t i = quoted && below(seed, 200) == 0 ? below(seed, 9000) : 0; i > 0; i--)
                km_buffer_append(out, (char[]){'1', delimiter}, 2);
            add_from(out, seed, quoted ? "ab1 ,;\t\"\r\n\xe9" : "ab1. ", below(seed, 20) ? 6 : 400);
            km_buffer_append(out, "\" ", quoted + (quoted && padded));
            km_buffer_append(out, &delimiter, field > 1);
        }
        if (row > 1 || below(seed, 2))
            km_buffer_append_string(out, line_ends[below(seed, KM_LENGTH(line_ends))]);
    }
    size_t lines = 0;
    for (size_t i = 0; i < out->size; i++)
        lines += i + 1 == out->size || out->bytes[i] == '\n' ||
                 (out->bytes[i] == '\r' && out->bytes[i + 1] != '\n');
    return lines;
}

static void note_field(void *bytes, size_t size, void *out)
{
    km_buffer_append(out, bytes, size);
    km_buffer_append(out, "\1", 1);
}

static void note_record(int end, void *out)
{
    (void)end;
    km_buffer_append(out, "\2", 1);
}

static km_buffer read_with_libcsv(km_text text, char delimiter)
{
    km_buffer out = {0};
    struct csv_parser parser;
    csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI);
    csv_set_delim(&parser, (unsigned char)delimiter);
    if (csv_parse(&parser, text.bytes, text.size, note_field, note_record, &out) != text.size ||
        csv_fini(&parser, note_field, note_record, &out) != 0)
        km_fail("libcsv refuses a generated table");
    csv_free(&parser);
    return out;
}

static void take_plain_records(km_splitter *splitter, km_buffer *out)
{
    enum { WIDTH = 3, MOST = 2 };
    km_text fields[WIDTH * MOST];
    for (size_t i = 0, count = km_splitter_plain(splitter, WIDTH, fields, MOST); i < count * WIDTH;
         i++) {
        km_text field = km_field_text(fields[i]);
        note_field((void *)field.bytes, field.size, out);
        if (i % WIDTH == WIDTH - 1)
            note_record(0, out);
    }
}

static bool splits_alike(km_text text, char delimiter, km_text expected, size_t lines)
{
    km_buffer out = {0};
    km_splitter *splitter = km_splitter_new(
        text, (km_dialect){.delimiter = delimiter, .quotes = KM_QUOTES_DOUBLE}, true);
    km_split result;
    do {
        take_plain_records(splitter, &out);
        result = km_splitter_next(splitter);
        for (size_t i = 0; splitter->record.size > 0 && i < splitter->count; i++) {
            km_text field = km_field_text(splitter->fields[i]);
            note_field((void *)field.bytes, field.size, &out);
        }
        if (splitter->record.size > 0)
            note_record(0, &out);
    } while (result == KM_SPLIT_RECORD);
    bool alike = result == KM_SPLIT_END && splitter->lines == lines &&
                 km_text_equal((km_text){out.bytes, out.size}, expected);
    km_splitter_free(splitter);
    free(out.bytes);
    return alike;
}

int main(int argc, char **argv)
{
    uint64_t seed = 0, rounds = argc > 1 ? strtoull(argv[1], NULL, 10) : 500;
    for (uint64_t round = 0; round < rounds; round++) {
        char delimiter = ",;\t|"[round % 4];
        km_buffer table = {0}, store = {0};
        size_t lines = make_table(&table, &seed, delimiter);
        km_text text = km_text_join(&store, (km_text){table.bytes, table.size}, (km_text){0});
        km_buffer expected = read_with_libcsv(text, delimiter);
        for (km_isa isa = 0; isa < KM_ISA_COUNT; isa++) {
            if (!km_isa_supported(isa))
                continue;
            km_isa_force(isa);
            if (!splits_alike(text, delimiter, (km_text){expected.bytes, expected.size}, lines))
                km_fail("%s and libcsv differ on table %llu", km_isa_name(isa),
                        (unsigned long long)round);
        }
        free(table.bytes);
        free(store.bytes);
        free(expected.bytes);
    }
    printf("%llu tables agree\n", (unsigned long long)rounds);
    return 0;
}
