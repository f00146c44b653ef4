/* What was taken from a table and how. A model stores it, so that nothing is guessed twice. */
#ifndef KM_TABLE_SCHEMA_H
#define KM_TABLE_SCHEMA_H

#include "base/wire.h"
#include "table/sparse/indexing.h"

typedef enum { KM_MISSING_SKIP, KM_MISSING_ERROR, KM_MISSING_MEAN, KM_MISSING_MEDIAN } km_missing;

static inline bool km_missing_fills(km_missing missing)
{
    return missing >= KM_MISSING_MEAN;
}

/* What a column is for, beyond being a number to measure. These are stored in files. */
enum {
    KM_MARK_TEXT = 1, /* it may hold codes, as in dictionary.h, and a gap never costs its row */
    KM_MARK_CATEGORY = 2,
    KM_MARK_LOG = 4,
    KM_MARK_PLACE = 8,
    KM_MARK_LONGITUDE = 16, /* the second of the two columns of a place */
    KM_MARK_IGNORED = 32,
    KM_MARK_OPEN = 64, /* --auto has yet to decide */
};

/* The value of --missing. Fails on an unknown word. */
km_missing km_missing_parse(const char *value);
const char *km_missing_name(km_missing missing);

/* The cells that are missing in any table, once trimmed and in any letter case. Ends with NULL. */
extern const char *const km_missing_words[];
enum { KM_LONGEST_MISSING_WORD = 4 };

#define KM_NO_COLUMN SIZE_MAX

enum { KM_BLANKS = ' ', KM_WHOLE_LINE = '\n' };

typedef enum {
    KM_QUOTES_NONE,  /* a quotation mark is an ordinary byte */
    KM_QUOTES_USUAL, /* each field shows how it is quoted, and stray quotes are looked for */
    KM_QUOTES_DOUBLE,
    KM_QUOTES_BACKSLASH,
    KM_QUOTES_SINGLE, /* ARFF's apostrophes, with backslashes */
} km_quotes;

/* How text is written. */
typedef struct {
    char delimiter; /* a byte, KM_BLANKS or KM_WHOLE_LINE; 0 if the table is not text */
    char decimal;
    km_quotes quotes;
    bool grouped;   /* numbers may have thousands separators */
    bool undecided; /* no cell has shown the decimal mark, so `decimal` is only the default */
} km_dialect;

/* The bytes of a currency or percent sign, or 0 for none. */
typedef uint32_t km_unit;

/* The reader's notes on the table that a schema was taken from. */
typedef struct {
    size_t fields, columns; /* a field that holds a vector is many columns */
    size_t *features;       /* the column of each; NULL if no table was seen */
    km_unit *units;         /* of each feature; NULL if none has one */
    bool listed;            /* --columns chose the features */
    size_t id, weight;      /* columns, or KM_NO_COLUMN */
    km_dialect dialect;
    char *format; /* the name of a format that has no magic number, else NULL */
    char *na;     /* as --na gave it */
    size_t skip;  /* lines above the table, for input that starts with the same lines */
    uint64_t skip_checksum;
    uint64_t header_checksum; /* of the header's cells, or 0 */
    uint64_t footer_checksum; /* of a last line that looked like totals, or 0 */
    bool footer_is_row;
    char *lone_header; /* of a shard that has no rows: its names, each ending in a line feed */
} km_origin;

typedef struct {
    size_t width; /* the columns taken; 0 if the input was empty */
    char **names; /* made up from positions unless `named` */
    bool named;
    char *id_name, *weight_name; /* NULL where there is no such column */
    uint8_t *marks;              /* per column; NULL if none has any */
    km_missing missing;
    bool needs_direction; /* a row of zeros counts as missing */
    km_origin origin;
    bool sparse; /* its rows are, and so have one column: see kernel/sparse.h */
    km_indexing indexing;
    char *vocabulary; /* the names of sparse features, each ending in a line feed; or NULL */
} km_schema;

/* Whether any column has one of these. */
bool km_schema_has_mark(const km_schema *schema, unsigned marks);

static inline unsigned km_schema_marks(const km_schema *schema, size_t column)
{
    return schema->marks ? schema->marks[column] : 0;
}

/*
 * A schema for features whose place in a table is not known, such as those of bare centers or of
 * a database. `names` may be NULL. A reader matches such a schema by name where both sides have
 * names; otherwise it picks the features as for a new table and requires `dim` of them.
 */
km_schema *km_schema_new(size_t dim, const char *const *names);

km_schema *km_schema_copy(const km_schema *schema);
void km_schema_free(km_schema *schema);

/* Returns `schema` when writing; else a new one, to be freed even if the wire went bad. */
km_schema *km_schema_wire(km_wire *wire, km_schema *schema);

/* The parts of that which every format version has had. They may not change. */
km_schema *km_schema_wire_names(km_wire *wire, km_schema *schema);
void km_origin_wire_places(km_wire *wire, km_origin *origin, size_t dim);

/* Orders names as strcmp(3) does, but ignoring letter case and surrounding spaces. */
int km_name_compare(const char *a, const char *b);

/* The name of a column that has none. `position` counts from 0. The caller frees it. */
char *km_name_make_up(size_t position);

/* The feature with this name, ignoring letter case and surrounding spaces, or SIZE_MAX. */
size_t km_schema_find(const km_schema *schema, const char *name);

/*
 * For the schemas of two shards of one table: a new one that speaks for both, whichever is given
 * first. Returns NULL, with the difference in `error`, if they do not describe the same features.
 */
km_schema *km_schema_merge(const km_schema *a, const km_schema *b, km_error *error);

#endif
