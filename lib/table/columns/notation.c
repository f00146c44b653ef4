/* How the chosen columns write their numbers: as the model's table did, or as they show. */
#include "base/error.h"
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

static km_field *use_column(km_layout *layout, size_t column, bool decided)
{
    km_field *field = km_layout_field(layout, column);
    if (field->mixed)
        km_fail("column \"%.200s\" %s, which cannot be compared", field->name, field->remark);
    if (field->doubt && !decided)
        km_fail("column \"%.200s\": \"%s\" " KM_ASK_DECIMAL, field->name, field->doubt);
    field->used = true;
    return field;
}

void km_plan_settle_notation(const km_plan *plan, km_layout *layout, const km_request *request)
{
    if (!layout->dialect.delimiter)
        return;
    const km_origin *origin = request->schema ? &request->schema->origin : &(km_origin){0};
    bool follows =
        origin->dialect.delimiter == layout->dialect.delimiter && !origin->dialect.undecided;
    if (follows && !request->decimal)
        follow_dialect(layout, plan, origin->dialect);
    bool decided = follows || request->decimal;
    for (size_t j = 0; j < plan->dim; j++) {
        bool ignored = request->schema && (km_schema_marks(request->schema, j) & KM_MARK_IGNORED);
        km_field *field = use_column(layout, plan->features[j], decided || ignored);
        km_unit known = origin->units ? origin->units[j] : 0;
        /* A later export may have plain fractions in the place of percentages. */
        bool fractions =
            !request->fresh && !field->unit && field->content == KM_NUMBERS && !field->integers;
        if (known && !(known == KM_PERCENT && fractions))
            field->unit = known;
    }
    if (plan->weight != KM_NO_COLUMN)
        use_column(layout, plan->weight, decided);
}
