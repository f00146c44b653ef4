/* How the chosen columns write their numbers: as the model's table did, or as they show. */
#include "table/columns/layout.h"

/*
 * A shard may lack the cells that showed the table's decimal mark, or have stray ones of its own.
 * So the mark changes only where the features have the other one alone. A table with decimal commas
 * may hold 1.5, so there it takes a header too.
 */
static void follow_dialect(km_layout *layout, const km_plan *plan, km_dialect known)
{
    km_dialect *dialect = &layout->dialect;
    bool ours = false, theirs = false;
    for (size_t j = 0; j < plan->dim; j++) {
        char mark = km_layout_field(layout, plan->features[j])->mark;
        ours |= mark == known.decimal;
        theirs |= mark && mark != known.decimal;
    }
    bool differs = theirs && !ours && dialect->decimal != known.decimal &&
                   (layout->named || known.decimal == '.');
    dialect->undecided = false;
    if (differs) {
        dialect->grouped &= known.decimal == '.';
        return;
    }
    dialect->grouped = known.grouped || (dialect->grouped && dialect->decimal == known.decimal);
    dialect->decimal = known.decimal;
}

static bool check_column(const km_layout *layout, size_t column, bool decided, km_error *error)
{
    const km_field *field = km_layout_field(layout, column);
    if (field->mixed)
        return km_error_set(error, "column \"%.200s\" %s, which cannot be compared", field->name,
                            field->remark);
    return decided || !field->doubt ||
           km_error_set(error, "column \"%.200s\": \"%s\" " KM_ASK_DECIMAL, field->name,
                        field->doubt);
}

bool km_plan_settle_notation(const km_plan *plan, km_layout *layout, const km_request *request,
                             km_error *error)
{
    if (!layout->dialect.delimiter)
        return true;
    const km_origin *origin = request->schema ? &request->schema->origin : NULL;
    bool follows = origin && origin->dialect.delimiter == layout->dialect.delimiter &&
                   !origin->dialect.undecided;
    if (follows && !request->decimal)
        follow_dialect(layout, plan, origin->dialect);
    bool decided = follows || request->decimal;
    for (size_t j = 0; j < plan->dim; j++) {
        if (!check_column(layout, plan->features[j], decided, error))
            return false;
        if (origin && origin->units && origin->units[j])
            layout->fields[layout->columns[plan->features[j]].field].unit = origin->units[j];
    }
    return plan->weight == KM_NO_COLUMN || check_column(layout, plan->weight, decided, error);
}
