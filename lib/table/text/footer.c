/* A last line that is no row: one that cannot be read as a row, or totals that add up. */
#include <math.h>

#include "base/memory.h"
#include "table/foreign.h"
#include "table/text/split.h"
#include "table/text/table.h"

enum { SAMPLED = KM_SUMMED_FEATURES, SOME_ROWS = 8, MANY_ROWS = 20 };

/* The cells above a total are often rounded for display. */
static const double ROUNDING = 0.005;

bool km_footer_is_named(km_text line, km_dialect dialect)
{
    line = km_text_trim(line);
    size_t quotes = 0, start = 0, digits = 0;
    for (size_t i = 0; i < line.size; i++)
        quotes += line.bytes[i] == '"';
    while (start < line.size && line.bytes[start] == dialect.delimiter)
        start++;
    size_t end = start;
    while (end < line.size && line.bytes[end] != dialect.delimiter && line.bytes[end] != '\t')
        end++;
    km_text label = km_text_trim((km_text){line.bytes + start, end - start});
    if (label.size > 2 && label.bytes[0] == '"')
        label = (km_text){label.bytes + 1, label.size - 2};
    label.size -= label.size > 0 && label.bytes[label.size - 1] == ':';
    if (label.size > 6 && km_text_is((km_text){label.bytes, 6}, "grand "))
        label = km_text_after(label, 6);
    if (quotes % 2 == 0 &&
        km_word_is_among(label, "total totals sum all overall gesamt summe totale totaal"))
        return true;
    while (1 + digits < line.size && strchr("0123456789", line.bytes[1 + digits]))
        digits++;
    km_text rest = km_text_after(line, KM_MIN(1 + digits, line.size));
    return km_text_is(line, "```") || (digits > 0 && line.bytes[0] == '(' &&
                                       (km_text_is(rest, " rows)") || km_text_is(rest, " row)")));
}

/* An empty label, or one such as "Total sales". A row may well have either. */
static bool hints_at_totals(km_text above, km_text line, km_dialect dialect)
{
    size_t quotes = 0;
    for (size_t i = 0; i < line.size; i++)
        quotes += line.bytes[i] == '"';
    if (line.size == 0 || quotes % 2 != 0)
        return false;
    km_text label = km_text_after(line, line.bytes[0] == '"');
    /* Margins and borders start every line alike. */
    size_t previous = km_whole_lines_size((km_text){above.bytes, above.size - (above.size > 0)});
    bool bordered = dialect.delimiter == KM_BLANKS ||
                    (previous < above.size && above.bytes[previous] == dialect.delimiter);
    return (line.bytes[0] == dialect.delimiter && !bordered) ||
           (label.size > 6 && km_text_is((km_text){label.bytes, 6}, "total "));
}

size_t km_footer_start(km_text text, km_dialect dialect)
{
    size_t end = km_solid_size(text), start = km_whole_lines_size((km_text){text.bytes, end});
    km_text line = {text.bytes + start, end - start};
    return km_footer_is_named(line, dialect) ||
                   hints_at_totals((km_text){text.bytes, start}, line, dialect)
               ? start
               : text.size;
}

/* For a few features from the first to the last: the sums, and then those of the magnitudes. */
void km_footer_add_up(km_chunk *chunk)
{
    const km_rows *rows = &chunk->batch.rows;
    const double *values = rows->values;
    size_t sampled = KM_MIN(rows->dim, SAMPLED);
    memset(chunk->sums, 0, sizeof chunk->sums);
    /* With a feature first, a line that starts with a word is no row anyway. */
    const km_source *source = chunk->source;
    bool labeled = source->plan.features[0] > 0 || source->request->schema->marks;
    for (size_t j = 0; j < sampled && labeled; j++) {
        size_t feature = j * (rows->dim - 1) / KM_MAX(sampled - 1, 1);
        for (size_t tries = rows->dim;
             tries > 0 &&
             km_layout_field(&source->layout, source->plan.features[feature])->content == KM_WORDS;
             tries--)
            feature = (feature + 1) % rows->dim;
        double sum = 0, magnitude = 0;
        for (size_t i = 0; i < rows->count; i++) {
            double value = values[i * rows->dim + feature];
            sum += isnan(value) || km_is_code(value) ? 0 : value;
            magnitude += isnan(value) || km_is_code(value) ? 0 : fabs(value);
        }
        chunk->sums[j] = sum;
        chunk->sums[SAMPLED + j] = magnitude;
    }
}

/* A shard has only some of the rows, so there the totals outweigh all of them together. */
static bool adds_up(const km_column_sums *table, const double *totals, bool named)
{
    size_t given = 0, equal = 0, greater = 0;
    for (size_t j = 0; j < SAMPLED; j++) {
        if (totals[j] == 0)
            continue;
        given++;
        equal += fabs(totals[j] - table->sums[j]) <= ROUNDING * fabs(totals[j]);
        greater += table->rows >= MANY_ROWS && fabs(totals[j]) > table->sums[SAMPLED + j];
    }
    if (!named)
        return (given > 0 && equal == given && table->rows > 1) || (given > 1 && greater == given);
    /* Beside sums, such a line may hold means. */
    return 2 * KM_MAX(equal, greater) > given || (equal > 0 && table->rows >= SOME_ROWS);
}

static void decode_line(void *chunk)
{
    km_text_decode(((km_chunk *)chunk)->source, chunk);
}

/* Whether the line can be a row, and is no total of its input or of all inputs so far. */
static bool is_row(const km_source *source, km_text line, bool named)
{
    /* Only the columns in use decide, as they alone are known to later tools. */
    km_source unwatched = *source;
    unwatched.plan.watched_count = 0;
    km_chunk chunk = {.source = &unwatched, .bytes = line};
    bool row = km_try(decode_line, &chunk, &(km_error){0})
                   ? !adds_up(&((km_text_table *)source->state)->sums, chunk.sums, named) &&
                         !adds_up(source->request->sums, chunk.sums, named)
                   : !named;
    km_chunk_release(&chunk);
    return row;
}

bool km_footer_settle(km_source *source, km_chunk *chunk)
{
    km_text_table *table = source->state;
    km_column_sums *both[] = {&table->sums, source->request->sums};
    for (size_t i = 0; i < KM_LENGTH(both); i++) {
        both[i]->rows += chunk->input_count;
        for (size_t j = 0; j < KM_LENGTH(chunk->sums); j++)
            both[i]->sums[j] += chunk->sums[j];
    }
    if (!chunk->last)
        return false;
    km_text rest =
        km_text_after(chunk->bytes, km_footer_start(chunk->bytes, source->layout.dialect));
    km_text line = km_line_take(&rest);
    if (line.size == 0)
        return false;
    /* The table's first read decides, and its schema remembers. */
    km_origin *origin = (km_origin *)&source->request->schema->origin;
    uint64_t checksum = km_names_checksum(&line, 1);
    bool known = !source->request->fresh && checksum == origin->footer_checksum;
    bool named = km_footer_is_named(line, source->layout.dialect);
    table->ends_in_row = known ? origin->footer_is_row : is_row(source, line, named);
    if ((source->request->fresh || source->request->options.surveys) &&
        (named || !table->ends_in_row)) {
        origin->footer_checksum = checksum;
        origin->footer_is_row = table->ends_in_row;
    }
    if (!table->ends_in_row)
        km_source_note(source, "left out a footer (line %llu: %.*s)",
                       (unsigned long long)source->place + chunk->places + 1,
                       (int)KM_MIN(line.size, 40), line.bytes);
    return table->ends_in_row;
}
