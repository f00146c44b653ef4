#include "report/tabular.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/number.h"
#include "report/format.h"
#include "report/guard.h"

enum { GAP = 2, ALIGNED_DIGITS = 6 };

typedef struct {
    size_t width;
    bool numeric;
} column;

struct km_tabular {
    km_buffer *out;
    km_tabular_style style;
    size_t position;        /* cells so far in this row */
    km_buffer cells, *rows; /* if aligned: each cell ends in NUL, and each row in a newline */
    column *columns;
    size_t row_count, column_count, guarded, line_width;
};

km_tabular *km_tabular_begin(km_buffer *out, km_tabular_style style, ...)
{
    km_tabular *table = km_alloc(1, sizeof *table);
    *table = (km_tabular){.out = out, .style = style, .line_width = SIZE_MAX};
    if (style == KM_TABULAR_SPREADSHEET)
        km_buffer_append_string(out, "\xef\xbb\xbf");
    va_list headings;
    va_start(headings, style);
    for (const char *heading; (heading = va_arg(headings, const char *));)
        km_tabular_text(table, heading);
    va_end(headings);
    if (table->position > 0)
        km_tabular_end_row(table);
    return table;
}

void km_tabular_wrap(km_tabular *table, size_t width)
{
    table->line_width = width;
}

static void add_aligned(km_tabular *table, const char *text, bool numeric)
{
    if (table->position == table->column_count) {
        table->columns = km_resize(table->columns, ++table->column_count, sizeof *table->columns);
        table->columns[table->position] = (column){0};
    }
    column *own = &table->columns[table->position++];
    size_t width = km_append_name(&table->cells, text, SIZE_MAX);
    km_buffer_append(&table->cells, "", 1);
    own->width = KM_MAX(own->width, width);
    own->numeric |= numeric;
}

static km_buffer *next_field(km_tabular *table)
{
    if (table->position++ > 0)
        km_buffer_append(table->out, ",", 1);
    return table->out;
}

void km_tabular_text(km_tabular *table, const char *text)
{
    static const km_guard guards[] = {[KM_TABULAR_VERBATIM] = KM_GUARD_NONE,
                                      [KM_TABULAR_CSV] = KM_GUARD_FORMULAS,
                                      [KM_TABULAR_SPREADSHEET] = KM_GUARD_ALL};
    if (table->style == KM_TABULAR_ALIGNED) {
        add_aligned(table, text, false);
        return;
    }
    bool guarded = km_guard_applies(guards[table->style], km_text_of(text));
    km_text_append_field(next_field(table), km_text_of(text), ',', guarded);
    table->guarded += guarded;
}

void km_tabular_name(km_tabular *table, const char *name)
{
    bool for_programs = table->style == KM_TABULAR_CSV || table->style == KM_TABULAR_VERBATIM;
    if (for_programs && km_number_parse(km_text_of(name), '.', &(double){0}))
        km_buffer_printf(next_field(table), "\"%s\"", name);
    else
        km_tabular_text(table, name);
}

void km_tabular_figure(km_tabular *table, const char *figure)
{
    if (table->style == KM_TABULAR_ALIGNED)
        add_aligned(table, figure, true);
    else
        km_text_append_field(next_field(table), km_text_of(figure), ',', false);
}

void km_tabular_number(km_tabular *table, double value)
{
    if (table->style == KM_TABULAR_ALIGNED)
        add_aligned(table, km_figure_of(value, ALIGNED_DIGITS).text, true);
    else if (isfinite(value))
        km_number_append(next_field(table), value);
    else
        next_field(table);
}

void km_tabular_count(km_tabular *table, uint64_t value)
{
    if (table->style == KM_TABULAR_ALIGNED)
        add_aligned(table, km_figure_count(value).text, true);
    else
        km_buffer_printf(next_field(table), "%" PRIu64, value);
}

void km_tabular_end_row(km_tabular *table)
{
    km_buffer_append(table->style == KM_TABULAR_ALIGNED ? &table->cells : table->out, "\n", 1);
    table->position = 0;
    if (table->style == KM_TABULAR_ALIGNED) {
        table->rows = km_resize(table->rows, table->row_count + 1, sizeof *table->rows);
        table->rows[table->row_count++] = table->cells;
        table->cells = (km_buffer){0};
    }
}

/* Padding is written only before text, so no line ends in blanks. Returns the row's next cell. */
static const char *write_cell(km_buffer *out, const column *own, const char *cell, size_t *owed)
{
    if (*cell == '\n')
        return cell;
    size_t padding = own->width - km_name_width(cell);
    *owed += own->numeric ? padding : 0;
    if (*cell)
        km_buffer_printf(out, "%*s%s", (int)*owed, "", cell);
    *owed = (*cell ? 0 : *owed) + GAP + (own->numeric ? 0 : padding);
    return cell + strlen(cell) + 1;
}

size_t km_tabular_end(km_tabular *table)
{
    const column *columns = table->columns;
    const char **rests = km_alloc(table->row_count, sizeof *rests); /* what is left of each row */
    for (size_t first = 1, end; first < table->column_count; first = end) {
        size_t width = columns[0].width + GAP + columns[first].width;
        for (end = first + 1; end < table->column_count; end++)
            if ((width += GAP + columns[end].width) > table->line_width)
                break;
        km_buffer_append_string(table->out, first > 1 ? "\n" : "");
        for (size_t r = 0; r < table->row_count; r++) {
            size_t owed = 0;
            const char *second = write_cell(table->out, columns, table->rows[r].bytes, &owed);
            rests[r] = first > 1 ? rests[r] : second;
            for (size_t c = first; c < end; c++)
                rests[r] = write_cell(table->out, &columns[c], rests[r], &owed);
            km_buffer_append(table->out, "\n", 1);
        }
    }
    for (size_t r = 0; r < table->row_count; r++)
        free(table->rows[r].bytes);
    free(table->rows);
    free(rests);
    size_t guarded = table->guarded;
    free(table->columns);
    free(table);
    return guarded;
}
