/* The columns that an input has, and the plan of which to take. */
#ifndef KM_TABLE_COLUMNS_LAYOUT_H
#define KM_TABLE_COLUMNS_LAYOUT_H

#include "table/request.h"

enum { KM_PERCENT = '%' };

#define KM_ASK_DECIMAL "may have decimals or thousands; give --decimal , or --decimal ."

typedef enum {
    KM_NUMBERS,
    KM_WORDS,
    KM_EMPTY,
    KM_IDS, /* this and the next two are known from the file itself */
    KM_WEIGHTS,
    KM_FEATURES,
} km_content;

/* A field of a record, as far as the look-ahead saw. */
typedef struct {
    char *name;
    km_content content;
    km_holding holding; /* of KM_FEATURES */
    size_t elements;    /* of the vector it holds; 0 if it holds none */
    bool repeats;       /* two cells are equal; known for text and integers */
    bool integers;
    bool used;      /* by the plan */
    bool counts_up; /* integers that rise strictly over many rows */
    _Atomic km_unit unit;
    char mark;      /* the decimal mark that its cells prove, or 0 */
    bool mixed;     /* it has several currencies, and can be no feature */
    char *doubt;    /* a cell that may have decimals or thousands, where the table does not tell */
    char *sql_type; /* where the file states one; else NULL */
    km_type type;   /* that holds its numbers, where fields have their own */
    char *remark;   /* why it is not numeric, where that may surprise */
} km_field;

static inline bool km_field_has_words(const km_field *field)
{
    return field->content == KM_WORDS || field->holding == KM_WORD_CODES;
}

/* A field, or one element of a vector. */
typedef struct {
    char *name;
    size_t field, element;
} km_column;

typedef struct km_layout {
    size_t field_count, column_count; /* 0 for an input with no rows and no shape */
    size_t path_fields;               /* of those, the ones that come from the path */
    km_field *fields;
    km_column *columns;
    bool named; /* otherwise the names are made up */
    km_dialect dialect;
    size_t skip; /* this and the checksums are as in km_origin */
    uint64_t skip_checksum, header_checksum;
} km_layout;

/* All are indexes of columns. */
typedef struct {
    size_t dim;
    size_t *features;
    size_t id, weight, truth; /* or KM_NO_COLUMN */
    size_t watched_count;
    size_t *watched; /* left out for being empty, so a number there is an error */
    uint8_t *marks;  /* per column, of a plan that was chosen */
} km_plan;

/* Gives a layout numeric fields with no names. */
void km_layout_init(km_layout *layout, size_t field_count);

/* Makes up the missing names and lists the columns. */
void km_layout_finish(km_layout *layout);

/* Leaves it with no fields. */
void km_layout_release(km_layout *layout);

/* NULL for a header's cell that is empty. */
char *km_name_copy(km_text name);

/* Appends the names of its header, if it has one, each ending in a line feed. */
void km_layout_append_header(const km_layout *layout, km_buffer *out);

/* Names a finished layout's fields from a header. An empty name leaves a made-up one. */
void km_layout_rename(km_layout *layout, const char *const *names);

/* An unnamed first column under a header holds ids, and is called id unless another is. */
void km_layout_name_index(km_layout *layout);

km_field *km_layout_field(const km_layout *layout, size_t column);

/* The column with this name: `likely` if that has it, else the first, else KM_NO_COLUMN. */
size_t km_layout_find(const km_layout *layout, const char *name, size_t likely);

/* The columns that a list of names, numbers, ranges and globs picks. The caller frees them. */
size_t *km_layout_select(const km_layout *layout, const char *option, const char *list,
                         size_t *count);

/* The one column that an option names, or `otherwise` if `value` is NULL. */
size_t km_layout_select_one(const km_layout *layout, const char *option, const char *value,
                            size_t otherwise);

/* Both fill in a zeroed plan: as for a new table, or to fit `request->schema`. */
void km_plan_choose(km_plan *plan, const km_layout *layout, const km_request *request);
void km_plan_match(km_plan *plan, const km_layout *layout, const km_request *request);
void km_plan_release(km_plan *plan);

/* Sets `marks`, and adds the marked columns to the features if those were listed. */
void km_plan_mark(km_plan *plan, const km_layout *layout, const km_request *request);

/* As km_schema has them. */
uint8_t *km_plan_feature_marks(const km_plan *plan, const km_layout *layout,
                               const km_request *request);

/* See KM_WANT_EXTRAS. */
void km_plan_add_extras(km_plan *plan, const km_layout *layout, const km_read_options *options);

bool km_plan_has_vector(const km_plan *plan, const km_layout *layout);

/* For --auto: that, or its features once were one. */
bool km_plan_is_vector(const km_plan *plan, const km_layout *layout);

/* Whether the features are neighboring columns, in order. */
bool km_plan_is_run(const km_plan *plan);

/* Sets a plan's id, weight and truth from the options, else from what the columns are. */
void km_plan_choose_roles(km_plan *plan, const km_layout *layout, const km_read_options *options);

/* Gives the planned columns the model's decimal mark and units, or refuses what is in doubt. */
void km_plan_settle_notation(const km_plan *plan, km_layout *layout, const km_request *request);

/* Says on stderr what a plan takes and leaves. Long lists are cut unless `verbose`. */
void km_plan_announce(const km_plan *plan, const km_layout *layout, const km_read_options *options);

/* Fails, naming the columns that were ignored as empty: for a number in one, or with no `name` as
 * no other is left. */
_Noreturn void km_plan_refuse_watched(const km_plan *plan, const km_layout *layout,
                                      const char *name, km_text number);

#endif
