/* Telling the user which columns were taken, and why others were not. */
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "table/columns/layout.h"

enum { NAMES_SHOWN = 8, WATCHED_SHOWN = 12, NOTE_BYTES = 3000 };

/* With `most` SIZE_MAX, a list too long for one note goes on in the next. */
static void append_names(km_buffer *out, const km_layout *layout, const size_t *columns,
                         size_t count, size_t most)
{
    bool gap = false;
    for (size_t i = 0, shown = 0; i < count; i++) {
        const char *remark = km_layout_field(layout, columns[i])->remark;
        bool wanted = i + 2 < most || i + 1 == count || (remark && shown < 2 * most);
        if (count > most && !wanted) {
            km_buffer_append_string(out, gap ? "" : ", ...");
            gap = true;
            continue;
        }
        km_buffer_append_string(out, i ? "," : "");
        if (most == SIZE_MAX && out->size > NOTE_BYTES) {
            km_note("%s", km_buffer_string(out));
            out->size = 0;
        }
        km_buffer_printf(out, "%s%.*s", i ? " " : "", most == SIZE_MAX ? 400 : 60,
                         layout->columns[columns[i]].name);
        if (remark)
            km_buffer_printf(out, " (%s)", remark);
        gap = false;
        shown++;
    }
}

void km_plan_announce(const km_plan *plan, const km_layout *layout, const km_read_options *options)
{
    size_t most = options->verbose ? SIZE_MAX : NAMES_SHOWN;
    km_buffer line = {0};
    /* --auto has yet to say which of them are features. */
    bool open = options->automatic && !km_plan_is_vector(plan, layout);
    bool *taken = km_alloc(layout->column_count, sizeof *taken);
    size_t *listed = km_alloc(layout->column_count, sizeof *listed), count = 0;
    for (size_t i = 0; i < plan->dim; i++)
        if (!plan->marks || !(plan->marks[plan->features[i]] & KM_MARK_IGNORED))
            taken[listed[count++] = plan->features[i]] = true;
    km_buffer_printf(&line, "%s%zu %s%s: ", open ? "--auto looks at " : "", count,
                     open ? "column" : "feature", km_plural(count));
    append_names(&line, layout, listed, count, most);

    const size_t roles[] = {plan->id, plan->weight, plan->truth};
    static const char *const role_names[] = {"id", "weight", "truth"};
    for (size_t i = 0; i < KM_LENGTH(roles); i++)
        if (roles[i] != KM_NO_COLUMN) {
            bool repeats = i == 0 && km_layout_field(layout, roles[i])->repeats;
            km_buffer_printf(&line, "; %s: %.60s%s", role_names[i], layout->columns[roles[i]].name,
                             repeats ? " (which repeats)" : "");
            taken[roles[i]] = true;
        }

    count = 0;
    for (size_t i = 0; i < layout->column_count; i++)
        if (!taken[i])
            listed[count++] = i;
    km_buffer_append_string(&line, count ? "; ignored: " : "");
    append_names(&line, layout, listed, count, most);
    if (count > most)
        km_buffer_printf(&line, " (%zu in all; -v lists them)", count);
    km_note("%s", km_buffer_string(&line));
    free(line.bytes);
    free(taken);
    free(listed);
}

void km_plan_refuse_watched(const km_plan *plan, const km_layout *layout, const char *name,
                            km_text number)
{
    km_buffer text = {0};
    size_t count = plan->watched_count;
    if (name)
        km_buffer_printf(&text, "column \"%.200s\": \"%.*s\" is a number, but", name,
                         (int)KM_MIN(number.size, 60), number.bytes);
    km_buffer_printf(
        &text,
        "%s km ignored %zu column%s for being empty at first; name %s in --columns or --exclude: ",
        name ? "" : "no numeric column is left, as", count, km_plural(count),
        count > 1 ? "them" : "it");
    append_names(&text, layout, plan->watched, count, WATCHED_SHOWN);
    /* A chunk that was cut within quotes survives its failure. */
    char message[NOTE_BYTES];
    snprintf(message, sizeof message, "%s", km_buffer_string(&text));
    free(text.bytes);
    km_fail("%s", message);
}
