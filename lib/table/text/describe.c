/* From the look-ahead to the layout: each field's name and content, and the decimal mark. */
#include <stdlib.h>

#include "base/hash.h"
#include "base/memory.h"
#include "base/number.h"
#include "table/text/amount.h"
#include "table/text/preview.h"

enum { ROW_NUMBERS = 20, SHOWN_BYTES = 40 };

/* Whether a record is a row of the table, and not the header over again. */
static bool is_body(const km_preview *preview, const km_record *record)
{
    return record->fits && record->numbers > 0 &&
           (preview->header == KM_NO_RECORD ||
            !km_text_equal(record->text, preview->records[preview->header].text));
}

/* Adds a cell to a hash table that has free slots. Returns false if it was there. */
static bool is_new(km_text *slots, size_t size, km_text cell)
{
    size_t at = km_checksum(cell.bytes, cell.size) % size;
    for (; slots[at].bytes; at = (at + 1) % size)
        if (km_text_equal(slots[at], cell))
            return false;
    slots[at] = cell;
    return true;
}

static void study_values(const km_preview *preview, size_t index, km_field *field)
{
    size_t count = 0, size = 2 * preview->count + 1;
    km_text *slots = km_alloc(size, sizeof *slots);
    double previous = 0, value = 0;
    bool rises = field->integers && index == 0;
    for (size_t i = preview->body; i < preview->count && !field->repeats; i++) {
        const km_record *record = &preview->records[i];
        if (!is_body(preview, record))
            continue;
        km_text cell = km_text_trim(record->cells[index]);
        field->repeats = !is_new(slots, size, cell);
        rises = rises && km_number_parse(cell, '.', &value) && (!count || value > previous);
        previous = value;
        count++;
    }
    field->counts_up = rises && count >= ROW_NUMBERS;
    free(slots);
}

static km_text shown(km_text cell)
{
    cell = km_text_trim(cell);
    return (km_text){cell.bytes, KM_MIN(cell.size, SHOWN_BYTES)};
}

static km_text find_cell(const km_preview *preview, size_t index, km_cell kind)
{
    const km_record *record = &preview->records[preview->body];
    while (!record->fits || record->kinds[index] != kind)
        record++;
    return km_text_trim(record->cells[index]);
}

static char *name_of(const km_preview *preview, size_t index)
{
    const km_record *header = &preview->records[preview->header];
    size_t absent = header->fits ? 0 : 1;
    km_text name = index < absent ? km_text_of("") : km_text_trim(header->cells[index - absent]);
    return name.size > 0 && name.bytes[0] ? km_format("%.*s", (int)name.size, name.bytes) : NULL;
}

/* How a field's numbers are dressed. */
typedef struct {
    size_t numbers, bracketed, bare; /* the last are not zero and have no unit */
    km_text with_unit, with_other;   /* the first cell with a unit, and one with a different unit */
    km_unit unit;
    size_t wholes, hundreds, round; /* the last are such as 1.200 */
} dress;

static bool is_zero(km_text digits)
{
    for (size_t i = 0; i < digits.size; i++)
        if (digits.bytes[i] > '0')
            return false;
    return true;
}

static dress study_dress(const km_preview *preview, size_t index)
{
    dress found = {0};
    for (size_t i = preview->body; i < preview->count; i++) {
        const km_record *record = &preview->records[i];
        if (!is_body(preview, record) || record->kinds[index] < KM_CELL_INTEGER)
            continue;
        km_cell kind = record->kinds[index];
        km_text cell = km_amount_trim(record->cells[index]);
        km_amount amount = km_amount_split(cell);
        km_text digits = amount.digits;
        found.numbers++;
        found.bracketed += amount.bracketed && !amount.unit;
        found.bare += !amount.unit && !is_zero(digits);
        found.wholes += kind <= KM_CELL_NUMBER && digits.size <= 3 && !is_zero(digits);
        found.hundreds += kind <= KM_CELL_NUMBER && digits.size == 3;
        found.round += kind >= KM_CELL_EITHER_POINT && digits.bytes[digits.size - 1] == '0';
        if (amount.unit && !found.unit) {
            found.unit = amount.unit;
            found.with_unit = shown(cell);
        } else if (amount.unit && amount.unit != found.unit) {
            found.with_other = shown(cell);
        }
    }
    return found;
}

/* What all fields together show of the decimal mark. */
typedef struct {
    size_t points, commas; /* fields that surely have that decimal mark */
    bool comma_groups;     /* some field has both 1,234 and 1.5 */
    bool point_groups;     /* some field has both 1.234 and 1.234,5 */
    bool either_comma, either_point;
} evidence;

static void choose_decimal(km_layout *layout, const evidence *found, const km_request *request)
{
    km_dialect *dialect = &layout->dialect;
    bool lists = dialect->delimiter == ',' && found->points > 0;
    bool proven = found->points + found->commas > 0;
    dialect->decimal = found->commas > 0 && !found->comma_groups && !lists ? ',' : '.';
    dialect->undecided = !proven && (!found->either_point || dialect->delimiter == ';');
    dialect->grouped = found->commas == 0 ? found->points > 0 &&
                                                (found->comma_groups ||
                                                 (found->either_comma && dialect->delimiter == ','))
                                          : found->points == 0 && found->point_groups;
    if (request->decimal) {
        dialect->decimal = request->decimal;
        dialect->grouped = true;
        dialect->undecided = false;
    }
    /* A doubt lapses where the cell is refused anyway, or where other columns prove the point. */
    for (km_field *field = layout->fields; field < layout->fields + layout->field_count; field++)
        if (field->doubt && (!strchr(field->doubt, dialect->decimal) ||
                             (dialect->decimal == '.' && (proven || dialect->delimiter == ',')))) {
            free(field->doubt);
            field->doubt = NULL;
        }
}

/* What writes 950 without decimals hardly gives every other number exactly three. */
static void find_doubt(const km_preview *preview, size_t index, const size_t *kinds,
                       const dress *seen, km_field *field)
{
    km_cell kind = kinds[KM_CELL_EITHER_COMMA] ? KM_CELL_EITHER_COMMA : KM_CELL_EITHER_POINT;
    if (field->mark || !((kinds[kind] > 1 && seen->hundreds) || (seen->round && seen->wholes)))
        return;
    km_text cell = shown(find_cell(preview, index, kind));
    field->doubt = km_format("%.*s", (int)cell.size, cell.bytes);
}

/* Returns false if the field is no column of numbers after all. */
static bool judge_dress(const dress *seen, char delimiter, km_field *field)
{
    km_text one = seen->with_unit, other = seen->with_other;
    field->mixed = other.size > 0;
    /* Beside 12%, a bare 13 could mean either, so the sign is then refused where it stands. */
    field->unit = seen->unit == KM_PERCENT && seen->bare ? 0 : seen->unit;
    if (field->mixed)
        field->remark = km_format("mixes \"%.*s\" and \"%.*s\"", (int)one.size, one.bytes,
                                  (int)other.size, other.bytes);
    /* Such as (1995), or the point (40,73). */
    else if (seen->numbers > 0 && seen->bracketed == seen->numbers && field->mark != '.' &&
             !(field->mark && delimiter != ','))
        field->remark = km_copy_string("is all in parentheses");
    return !field->remark;
}

static void describe_numbers(const km_preview *preview, size_t index, const size_t *kinds,
                             km_field *field, evidence *found)
{
    size_t others = 0;
    for (km_cell kind = KM_CELL_NUMBER; kind < KM_CELL_KINDS; kind++)
        others += kinds[kind];
    if (kinds[KM_CELL_VECTOR] > others + kinds[KM_CELL_INTEGER])
        field->elements = km_cell_elements(find_cell(preview, index, KM_CELL_VECTOR), NULL, 0);
    field->integers = others == 0 && !field->elements;
    if (others == 0)
        return;
    if (kinds[KM_CELL_POINT] + kinds[KM_CELL_COMMA] > 0)
        field->mark = kinds[KM_CELL_COMMA] > kinds[KM_CELL_POINT] ? ',' : '.';
    dress seen = study_dress(preview, index);
    if (!judge_dress(&seen, preview->dialect.delimiter, field)) {
        field->content = KM_WORDS;
        return;
    }
    find_doubt(preview, index, kinds, &seen, field);
    found->points += kinds[KM_CELL_POINT] > 0;
    found->commas += field->mark == ',';
    found->comma_groups |= kinds[KM_CELL_EITHER_COMMA] && field->mark == '.';
    found->point_groups |= kinds[KM_CELL_EITHER_POINT] && field->mark == ',';
    found->either_comma |= kinds[KM_CELL_EITHER_COMMA] > 0;
    found->either_point |= kinds[KM_CELL_EITHER_POINT] > 0;
}

/* Text that is nearly numbers gets a remark. An open bracket means that a vector was split. */
static bool describe_words(const km_preview *preview, km_source *source, size_t index,
                           const size_t *kinds)
{
    const km_request *request = source->request;
    km_field *field = &source->layout.fields[index];
    size_t numbers = 0;
    for (km_cell kind = KM_CELL_INTEGER; kind < KM_CELL_KINDS; kind++)
        numbers += kinds[kind];
    if (kinds[KM_CELL_AMOUNT] + numbers <= kinds[KM_CELL_WORD])
        return true;
    km_text cell = find_cell(preview, index, kinds[KM_CELL_AMOUNT] ? KM_CELL_AMOUNT : KM_CELL_WORD);
    field->remark = km_format("has text such as \"%.*s\"", (int)shown(cell).size, cell.bytes);
    return request->schema || request->options.columns || request->options.exclude ||
           kinds[KM_CELL_AMOUNT] <= kinds[KM_CELL_WORD] || !strchr("[{(", cell.bytes[0]) ||
           strchr("]})", cell.bytes[cell.size - 1]) ||
           (km_source_fail(source, 0,
                           "column %zu: \"%.*s\" starts a vector that the delimiter "
                           "splits; put each vector in quotes",
                           index + 1, (int)shown(cell).size, cell.bytes),
            false);
}

/* As in "1 4:0.5 7:2", of which only the label would pass for a number. */
static bool is_libsvm(const km_preview *preview)
{
    const km_record *record = &preview->records[preview->body];
    bool sparse = preview->dialect.delimiter == KM_BLANKS && preview->header == KM_NO_RECORD &&
                  record->count > 1 && km_cell_is_numeric(record->kinds[0]);
    for (size_t i = 1; sparse && i < record->count; i++) {
        km_text cell = record->cells[i];
        const char *colon = memchr(cell.bytes, ':', cell.size);
        sparse = colon && km_number_parse(km_text_after(cell, (size_t)(colon + 1 - cell.bytes)),
                                          '.', &(double){0});
    }
    return sparse;
}

/* Whether these are rows of the model's table, and it had no vectors. */
static bool is_flat_shard(const km_preview *preview, const km_schema *schema)
{
    return schema && preview->header == KM_NO_RECORD && schema->origin.fields == preview->width &&
           schema->origin.columns == preview->width;
}

bool km_guess_columns(km_preview *preview, km_source *source)
{
    km_layout *layout = &source->layout;
    if (!source->request->options.columns && is_libsvm(preview))
        return (km_source_fail(source, 0,
                               "this is sparse text in libsvm's format, which km does not read; "
                               "write every value in a column of its own"),
                false);
    km_layout_init(layout, preview->width);
    evidence found = {0};
    size_t columns = 0;
    for (size_t i = 0; i < preview->width; i++) {
        km_field *field = &layout->fields[i];
        size_t kinds[KM_CELL_KINDS];
        field->content = km_preview_content(preview, i, preview->body, kinds);
        if (field->content == KM_NUMBERS)
            describe_numbers(preview, i, kinds, field, &found);
        else if (field->content == KM_WORDS && !describe_words(preview, source, i, kinds))
            return false;
        if (field->content == KM_WORDS || field->integers)
            study_values(preview, i, field);
        if (preview->header != KM_NO_RECORD)
            field->name = name_of(preview, i);
        if (field->elements > 1 && is_flat_shard(preview, source->request->schema))
            field->elements = 0;
        columns += KM_MAX(field->elements, 1);
    }
    if (columns > KM_MAX_FIELDS)
        return (km_source_fail(source, 0, "%s", km_split_fault(KM_SPLIT_TOO_WIDE)), false);
    layout->named = preview->header != KM_NO_RECORD;
    if (layout->named)
        km_layout_name_index(layout);
    layout->dialect = preview->dialect;
    choose_decimal(layout, &found, source->request);
    preview->dialect = layout->dialect;
    return true;
}
