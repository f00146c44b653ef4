#include "report/grid.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/number.h"
#include "report/guard.h"
#include "report/words.h"

enum { GAP = 2, ALIGNED_DIGITS = 6 };

typedef struct {
    size_t width;
    bool numeric;
} column;

struct km_grid {
    km_buffer *out;
    km_grid_style style;
    size_t position; /* cells so far in this row */
    km_buffer cells; /* if aligned: each cell ends in NUL, and each row in a newline */
    column *columns;
    size_t column_count, guarded;
};

km_grid *km_grid_begin(km_buffer *out, km_grid_style style)
{
    km_grid *grid = km_alloc(1, sizeof *grid);
    grid->out = out;
    grid->style = style;
    if (style == KM_GRID_SPREADSHEET)
        km_buffer_append_string(out, "\xef\xbb\xbf");
    return grid;
}

static void add_aligned(km_grid *grid, const char *text, bool numeric)
{
    if (grid->position == grid->column_count) {
        grid->columns = km_resize(grid->columns, ++grid->column_count, sizeof *grid->columns);
        grid->columns[grid->position] = (column){0};
    }
    column *own = &grid->columns[grid->position++];
    size_t width = km_append_name(&grid->cells, text, SIZE_MAX);
    km_buffer_append(&grid->cells, "", 1);
    own->width = KM_MAX(own->width, width);
    own->numeric |= numeric;
}

static km_buffer *next_field(km_grid *grid)
{
    if (grid->position++ > 0)
        km_buffer_append(grid->out, ",", 1);
    return grid->out;
}

void km_grid_text(km_grid *grid, const char *text)
{
    static const km_guard guards[] = {[KM_GRID_VERBATIM] = KM_GUARD_NONE,
                                      [KM_GRID_CSV] = KM_GUARD_FORMULAS,
                                      [KM_GRID_SPREADSHEET] = KM_GUARD_ALL};
    if (grid->style == KM_GRID_ALIGNED) {
        add_aligned(grid, text, false);
        return;
    }
    bool guarded = km_guard_applies(guards[grid->style], km_text_of(text));
    km_text_append_field(next_field(grid), km_text_of(text), ',', guarded);
    grid->guarded += guarded;
}

void km_grid_name(km_grid *grid, const char *name)
{
    bool for_programs = grid->style == KM_GRID_CSV || grid->style == KM_GRID_VERBATIM;
    if (for_programs && km_number_parse(km_text_of(name), '.', &(double){0}))
        km_buffer_printf(next_field(grid), "\"%s\"", name);
    else
        km_grid_text(grid, name);
}

void km_grid_figure(km_grid *grid, const char *figure)
{
    if (grid->style == KM_GRID_ALIGNED)
        add_aligned(grid, figure, true);
    else
        km_text_append_field(next_field(grid), km_text_of(figure), ',', false);
}

void km_grid_number(km_grid *grid, double value)
{
    if (grid->style == KM_GRID_ALIGNED)
        add_aligned(grid, km_figure_of(value, ALIGNED_DIGITS).text, true);
    else if (isfinite(value))
        km_number_append(next_field(grid), value);
    else
        next_field(grid);
}

void km_grid_count(km_grid *grid, uint64_t value)
{
    if (grid->style == KM_GRID_ALIGNED)
        add_aligned(grid, km_figure_count(value).text, true);
    else
        km_buffer_printf(next_field(grid), "%" PRIu64, value);
}

void km_grid_end_row(km_grid *grid)
{
    km_buffer_append(grid->style == KM_GRID_ALIGNED ? &grid->cells : grid->out, "\n", 1);
    grid->position = 0;
}

/* Returns the next row. Padding is written only before text, so no line ends in blanks. */
static const char *write_row(const km_grid *grid, const char *cell)
{
    size_t owed = 0;
    for (const column *own = grid->columns; *cell != '\n'; own++, cell += strlen(cell) + 1) {
        size_t padding = own->width - km_name_width(cell);
        owed += own->numeric ? padding : 0;
        if (*cell) {
            km_buffer_printf(grid->out, "%*s%s", (int)owed, "", cell);
            owed = 0;
        }
        owed += GAP + (own->numeric ? 0 : padding);
    }
    km_buffer_append(grid->out, "\n", 1);
    return cell + 1;
}

size_t km_grid_end(km_grid *grid)
{
    for (const char *row = km_buffer_string(&grid->cells);
         row < grid->cells.bytes + grid->cells.size;)
        row = write_row(grid, row);
    size_t guarded = grid->guarded;
    free(grid->cells.bytes);
    free(grid->columns);
    free(grid);
    return guarded;
}
