/* From the look-ahead to the layout: each field's name and content, and the decimal mark. */
#include <stdlib.h>

#include "base/memory.h"
#include "base/number.h"
#include "rows/text/preview.h"

enum { ROW_NUMBERS = 20 };

static int compare_texts(const void *a, const void *b)
{
    const km_text *left = a, *right = b;
    if (left->size != right->size)
        return left->size < right->size ? -1 : 1;
    return memcmp(left->bytes, right->bytes, left->size);
}

/* Whether a record is a row of the table, and not the header over again. */
static bool is_body(const km_preview *preview, const km_record *record)
{
    return record->fits && (preview->header == KM_NO_RECORD ||
                            !km_text_equal(record->text, preview->records[preview->header].text));
}

static void study_values(const km_preview *preview, size_t index, km_field *field)
{
    km_text *cells = km_alloc(preview->count, sizeof *cells);
    size_t count = 0;
    double previous = 0, value = 0;
    bool rises = field->integers;
    for (size_t i = preview->body; i < preview->count; i++) {
        const km_record *record = &preview->records[i];
        if (!is_body(preview, record) || record->numbers == 0)
            continue;
        cells[count] = km_text_trim(record->cells[index]);
        rises = rises && km_number_parse(cells[count], '.', &value) && (!count || value > previous);
        previous = value;
        count++;
    }
    field->counts_up = rises && count >= ROW_NUMBERS;
    qsort(cells, count, sizeof *cells, compare_texts);
    field->distinct = true;
    for (size_t i = 1; i < count; i++)
        field->distinct &= compare_texts(&cells[i - 1], &cells[i]) != 0;
    free(cells);
}

static const km_text *find_cell(const km_preview *preview, size_t index, km_cell kind)
{
    const km_record *record = &preview->records[preview->body];
    while (!record->fits || record->kinds[index] != kind)
        record++;
    return &record->cells[index];
}

static char *name_of(const km_preview *preview, size_t index)
{
    const km_record *header = &preview->records[preview->header];
    size_t absent = header->fits ? 0 : 1;
    km_text name = index < absent ? km_text_of("") : km_text_trim(header->cells[index - absent]);
    return name.size > 0 && name.bytes[0] ? km_format("%.*s", (int)name.size, name.bytes) : NULL;
}

/* The header of an earlier input that had no rows, if it fits this one. */
static const char *borrowed_header(const km_preview *preview, const km_request *request)
{
    size_t count = 0;
    for (size_t i = 0; i < request->lone_header.size; i++)
        count += request->lone_header.bytes[i] == '\0';
    bool fits = !request->schema && preview->header == KM_NO_RECORD && count == preview->width;
    return fits ? request->lone_header.bytes : NULL;
}

/* An unnamed first column is called id, unless another is. */
static void name_fields(const km_preview *preview, const char *borrowed, km_layout *layout)
{
    bool taken = false;
    layout->named = true;
    for (size_t i = 0; i < layout->field_count; i++) {
        char *name = layout->fields[i].name =
            borrowed ? km_copy_string(*borrowed ? borrowed : NULL) : name_of(preview, i);
        if (borrowed)
            borrowed += strlen(borrowed) + 1;
        taken |= name && km_name_compare(name, "id") == 0;
    }
    km_field *first = layout->fields;
    if (!first->name && layout->field_count > 1 && first->content != KM_EMPTY && !first->elements) {
        first->name = km_copy_string(taken ? "index" : "id");
        first->content = KM_IDS;
    }
}

typedef struct {
    size_t points, commas;   /* fields that surely have that decimal mark */
    const km_text *doubtful; /* a 1,234 among whole hundreds, and no 1,5 */
    bool thousands;          /* some field has both 1,234 and 1.5 */
    bool either_comma;
} evidence;

static void choose_decimal(km_dialect *dialect, const evidence *found, const km_request *request)
{
    const km_dialect *known = request->schema ? &request->schema->origin.dialect : NULL;
    bool alike = known && known->delimiter == dialect->delimiter;
    bool lists = dialect->delimiter == ',' && found->points > 0;
    dialect->decimal = found->commas > 0 && !found->thousands && !lists ? ',' : '.';
    if (alike && found->commas + found->points == 0)
        dialect->decimal = known->decimal;
    dialect->grouped = (alike && known->decimal == dialect->decimal && known->grouped) ||
                       (found->points > 0 && found->commas == 0 &&
                        (found->thousands || (found->either_comma && dialect->delimiter == ',')));
    if (request->decimal) {
        dialect->decimal = request->decimal;
        dialect->grouped = true;
    }
}

static bool has_hundreds(const km_preview *preview, size_t index)
{
    for (size_t i = preview->body; i < preview->count; i++) {
        const km_record *record = &preview->records[i];
        if (record->fits && record->kinds[index] == KM_CELL_INTEGER &&
            km_text_trim(record->cells[index]).size == 3)
            return true;
    }
    return false;
}

static void describe_field(const km_preview *preview, size_t index, km_field *field,
                           evidence *found)
{
    size_t kinds[KM_CELL_KINDS], others = 0;
    field->content = km_preview_content(preview, index, preview->body, kinds);
    if (field->content != KM_NUMBERS)
        return;
    for (km_cell kind = KM_CELL_NUMBER; kind < KM_CELL_KINDS; kind++)
        others += kinds[kind];
    if (kinds[KM_CELL_VECTOR] > others + kinds[KM_CELL_INTEGER])
        field->elements = km_cell_elements(*find_cell(preview, index, KM_CELL_VECTOR), NULL, 0);
    field->integers = others == 0 && !field->elements;
    found->points += kinds[KM_CELL_POINT] > 0;
    found->commas += kinds[KM_CELL_COMMA] > kinds[KM_CELL_POINT];
    if (kinds[KM_CELL_EITHER_COMMA] > 1 && !kinds[KM_CELL_COMMA] && has_hundreds(preview, index))
        found->doubtful = find_cell(preview, index, KM_CELL_EITHER_COMMA);
    found->thousands |= kinds[KM_CELL_EITHER_COMMA] && kinds[KM_CELL_POINT];
    found->either_comma |= kinds[KM_CELL_EITHER_COMMA] > 0;
}

/* Amounts such as $5 are text, which a user may not expect. Brackets mean a vector was split. */
static bool check_amounts(const km_preview *preview, km_input *input, size_t index)
{
    size_t kinds[KM_CELL_KINDS];
    const km_request *request = input->request;
    if (request->schema || request->options.columns || request->options.exclude ||
        input->layout.fields[index].content != KM_WORDS ||
        km_preview_content(preview, index, preview->body, kinds) != KM_WORDS ||
        kinds[KM_CELL_AMOUNT] <= kinds[KM_CELL_WORD])
        return true;
    km_text cell = km_text_trim(*find_cell(preview, index, KM_CELL_AMOUNT));
    if (strchr("[{(", cell.bytes[0]) && !strchr("]})", cell.bytes[cell.size - 1]))
        return km_input_fail(input, 0,
                             "column %zu: \"%.*s\" starts a vector that the delimiter "
                             "splits; put each vector in quotes",
                             index + 1, (int)KM_MIN(cell.size, 40), cell.bytes);
    km_input_note(input, "column %zu is text, as \"%.*s\" is not a plain number", index + 1,
                  (int)KM_MIN(cell.size, 40), cell.bytes);
    return true;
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

static bool ends_in_id(const char *name)
{
    size_t size = name ? strlen(name) : 0;
    return size >= 2 && km_text_is(km_text_of(name + size - 2), "id");
}

bool km_guess_columns(km_preview *preview, km_input *input)
{
    km_layout *layout = &input->layout;
    if (!input->request->options.columns && is_libsvm(preview))
        return km_input_fail(input, 0,
                             "this is sparse text in libsvm's format, which km does not read; "
                             "write every value in a column of its own");
    km_layout_init(layout, preview->width);
    evidence found = {0};
    size_t columns = 0;
    for (size_t i = 0; i < preview->width; i++) {
        describe_field(preview, i, &layout->fields[i], &found);
        columns += KM_MAX(layout->fields[i].elements, 1);
    }
    if (columns > KM_MAX_FIELDS)
        return km_input_fail(input, 0, "%s", km_split_fault(KM_SPLIT_TOO_WIDE));
    const char *borrowed = borrowed_header(preview, input->request);
    if (borrowed || preview->header != KM_NO_RECORD)
        name_fields(preview, borrowed, layout);
    for (size_t i = 0; i < preview->width; i++) {
        if (i == 0 || ends_in_id(layout->fields[i].name))
            study_values(preview, i, &layout->fields[i]);
        if (!check_amounts(preview, input, i))
            return false;
    }
    choose_decimal(&preview->dialect, &found, input->request);
    layout->dialect = preview->dialect;
    if (!found.doubtful || layout->dialect.decimal != ',' || input->request->decimal ||
        input->request->schema)
        return true;
    return km_input_fail(input, 0,
                         "\"%.*s\" may have decimals or thousands; give --decimal , or --decimal .",
                         (int)KM_MIN(found.doubtful->size, 40), found.doubtful->bytes);
}
