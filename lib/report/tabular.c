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
    size_t position; /* cells so far in this row */
    km_buffer cells; /* if aligned: each cell ends in NUL, and each row in a newline */
    column *columns;
    size_t column_count, guarded;
};

km_tabular *km_tabular_begin(km_buffer *out, km_tabular_style style)
{
    km_tabular *table = km_alloc(1, sizeof *table);
    table->out = out;
    table->style = style;
    if (style == KM_TABULAR_SPREADSHEET)
        km_buffer_append_string(out, "\xef\xbb\xbf");
    return table;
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
}

/* Returns the next row. Padding is written only before text, so no line ends in blanks. */
static const char *write_row(const km_tabular *table, const char *cell)
{
    size_t owed = 0;
    for (const column *own = table->columns; *cell != '\n'; own++, cell += strlen(cell) + 1) {
        size_t padding = own->width - km_name_width(cell);
        owed += own->numeric ? padding : 0;
        if (*cell) {
            km_buffer_printf(table->out, "%*s%s", (int)owed, "", cell);
            owed = 0;
        }
        owed += GAP + (own->numeric ? 0 : padding);
    }
    km_buffer_append(table->out, "\n", 1);
    return cell + 1;
}

size_t km_tabular_end(km_tabular *table)
{
    for (const char *row = km_buffer_string(&table->cells);
         row < table->cells.bytes + table->cells.size;)
        row = write_row(table, row);
    size_t guarded = table->guarded;
    free(table->cells.bytes);
    free(table->columns);
    free(table);
    return guarded;
}
