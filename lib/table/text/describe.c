/* From the look-ahead to the layout: each field's name and content, and the decimal mark. */
#include <stdlib.h>

#include "base/hash.h"
#include "base/memory.h"
#include "base/number.h"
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

static int shown(km_text cell)
{
    return (int)KM_MIN(cell.size, SHOWN_BYTES);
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
        if (field->doubt &&
            (!strchr(field->doubt, dialect->decimal) ||
             (dialect->decimal == '.' && (proven || (dialect->delimiter == ',' &&
                                                     layout->field_count > 1 && !field->unit))))) {
            free(field->doubt);
            field->doubt = NULL;
        }
}

/* Finds a field's unit, and whether its cells are numbers after all, or leave their mark in doubt.
 */
static void study_amounts(const km_preview *preview, size_t index, const km_profile *profile,
                          km_field *field)
{
    size_t numbers = 0, bracketed = 0, wholes = 0, hundreds = 0, round = 0; /* such as 1.200 */
    km_text first = {0};
    for (size_t i = preview->body; i < preview->count && !field->mixed; i++) {
        const km_record *record = &preview->records[i];
        if (!is_body(preview, record) || record->kinds[index] < KM_CELL_INTEGER)
            continue;
        km_cell_kind kind = record->kinds[index];
        km_text cell = km_text_trim(record->cells[index]);
        km_amount amount = km_amount_split(cell);
        km_text digits = amount.digits;
        numbers++;
        bracketed += amount.bracketed && !amount.unit;
        wholes += kind <= KM_CELL_NUMBER && digits.size <= 3 && km_amount_value(amount, '.') != 0;
        hundreds += kind <= KM_CELL_NUMBER && digits.size == 3;
        round += kind >= KM_CELL_EITHER_POINT && digits.bytes[digits.size - 1] == '0';
        if (!field->unit) {
            field->unit = amount.unit;
            first = cell;
        }
        if ((field->mixed = amount.unit && amount.unit != field->unit))
            field->remark = km_format("mixes \"%.*s\" and \"%.*s\"", shown(first), first.bytes,
                                      shown(cell), cell.bytes);
    }
    /* Such as (1995), or the point (40,73). */
    if (numbers > 0 && bracketed == numbers && field->mark != '.' &&
        (!field->mark || preview->dialect.delimiter == ','))
        field->remark = km_copy_string("is all in parentheses");
    /* What writes 950 without decimals hardly gives every other number exactly three. */
    km_cell_kind either =
        profile->kinds[KM_CELL_EITHER_COMMA] ? KM_CELL_EITHER_COMMA : KM_CELL_EITHER_POINT;
    km_text example = profile->examples[either];
    if (field->remark)
        field->content = KM_WORDS;
    else if (!field->mark && ((profile->kinds[either] > 1 && hundreds) || (round && wholes)))
        field->doubt = km_format("%.*s", shown(example), example.bytes);
}

static void describe_numbers(const km_preview *preview, size_t index, const km_profile *profile,
                             km_field *field, evidence *found)
{
    const size_t *kinds = profile->kinds;
    if (2 * kinds[KM_CELL_VECTOR] > profile->numbers)
        field->elements = km_cell_elements(profile->examples[KM_CELL_VECTOR], NULL, 0);
    if (kinds[KM_CELL_INTEGER] + kinds[KM_CELL_VECTOR] == profile->numbers) {
        field->integers = !field->elements;
        return;
    }
    if (kinds[KM_CELL_POINT] + kinds[KM_CELL_COMMA] > 0)
        field->mark = kinds[KM_CELL_COMMA] > kinds[KM_CELL_POINT] ? ',' : '.';
    study_amounts(preview, index, profile, field);
    if (field->content == KM_WORDS)
        return;
    found->points += kinds[KM_CELL_POINT] > 0;
    found->commas += field->mark == ',';
    found->comma_groups |= kinds[KM_CELL_EITHER_COMMA] && field->mark == '.';
    found->point_groups |= kinds[KM_CELL_EITHER_POINT] && field->mark == ',';
    found->either_comma |= kinds[KM_CELL_EITHER_COMMA] > 0;
    found->either_point |= kinds[KM_CELL_EITHER_POINT] > 0;
}

/* Text that is nearly numbers gets a remark. An open bracket means that a vector was split. */
static void describe_words(km_source *source, size_t index, const km_profile *profile)
{
    const km_request *request = source->request;
    size_t amounts = profile->kinds[KM_CELL_AMOUNT], words = profile->kinds[KM_CELL_WORD];
    if (amounts + profile->numbers - profile->kinds[KM_CELL_VECTOR] <= words)
        return;
    km_text cell = profile->examples[amounts ? KM_CELL_AMOUNT : KM_CELL_WORD];
    source->layout.fields[index].remark =
        km_format("has text such as \"%.*s\"", shown(cell), cell.bytes);
    if (!request->schema && !request->options.columns && !request->options.exclude &&
        amounts > words && strchr("[{(", cell.bytes[0]) &&
        !strchr("]})", cell.bytes[cell.size - 1]))
        km_source_fail(source, 0,
                       "column %zu: \"%.*s\" starts a vector that the delimiter splits; put each "
                       "vector in quotes",
                       index + 1, shown(cell), cell.bytes);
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

void km_guess_columns(const km_preview *preview, km_source *source)
{
    km_layout *layout = &source->layout;
    const km_schema *schema = source->request->schema;
    if (!source->request->options.columns && is_libsvm(preview))
        km_source_fail(source, 0, "this is sparse text in libsvm's format; give --format libsvm");
    /* Rows of the model's table have no vectors if it had none. */
    bool flat = schema && !layout->named && schema->origin.fields == preview->width &&
                schema->origin.columns == preview->width;
    evidence found = {0};
    size_t columns = 0;
    for (size_t i = 0; i < preview->width; i++) {
        km_field *field = &layout->fields[i];
        km_profile profile = km_preview_profile(preview, i, preview->body);
        km_content declared = field->content;
        field->content = profile.content;
        if (field->content == KM_NUMBERS)
            describe_numbers(preview, i, &profile, field, &found);
        else if (field->content == KM_WORDS)
            describe_words(source, i, &profile);
        if (field->content == KM_WORDS || field->integers)
            study_values(preview, i, field);
        /* What the file itself says of a column overrides its looks. */
        if (declared != KM_NUMBERS)
            field->content = declared;
        if (field->elements > 1 && flat)
            field->elements = 0;
        columns += KM_MAX(field->elements, 1);
    }
    if (columns > KM_MAX_FIELDS)
        km_source_fail(source, 0, "%s", km_split_faults[KM_SPLIT_TOO_WIDE]);
    if (layout->named)
        km_layout_name_index(layout);
    layout->dialect = preview->dialect;
    choose_decimal(layout, &found, source->request);
}
