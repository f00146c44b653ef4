/* What the user and the model ask of the reader, checked. */
#ifndef KM_TABLE_REQUEST_H
#define KM_TABLE_REQUEST_H

#include "kernel/rows.h"
#include "table/dictionary.h"
#include "table/schema.h"

/* What a caller needs beyond the features. */
enum {
    KM_WANT_WEIGHTS = 1, /* without it, a known schema's weight column need not be there */
    KM_WANT_IDS = 2,     /* the id as text, if the rows have one */
    KM_WANT_RECORDS = 4, /* every field as text */
    KM_WANT_TYPES = 8, /* texts will be cast to their fields' types; empty text is KM_EMPTY_MARK */
    KM_WANT_SPARSE = 16, /* a new table's sparse rows may stay so */
    KM_WANT_SIDES = 32,  /* of sparse rows, in place of ids: see sparse/rows.h */
    /*
     * After a known schema's columns come the one that each of `markings` names, or with none, all
     * others but ids and vectors. They are marked as text and as ignored.
     */
    KM_WANT_EXTRAS = 64,
};

/* An option that names columns, and the marks that it gives them. */
typedef struct {
    const char *option, *list;
    uint8_t marks;
} km_marking;

enum { KM_MOST_MARKINGS = 12 };

/* U+FDD0, which Unicode keeps for such use. It tells empty text from NULL. */
#define KM_EMPTY_MARK "\xef\xb7\x90"

/* The user's options, as typed; NULL where not given. The reader checks them. */
typedef struct {
    const char *format, *dim, *delimiter, *quote, *decimal, *skip, *na, *index_base;
    const char
        *dense_need; /* an option that calls for dense rows, as a message names it; or NULL */
    const char *columns, *exclude, *id, *weight, *missing, *truth;
    km_marking markings[KM_MOST_MARKINGS]; /* they end with a NULL list */
    bool automatic;        /* --auto: text is taken too, and by default gaps are filled */
    bool vector_direction; /* a vector column needs a direction */
    bool header, no_header;
    bool centers; /* these are centers: `header` and `no_header` only settle a line of numbers */
    bool needs_direction; /* see km_schema */
    bool surveys;         /* this is a table's first read, even if its columns are known */
    bool quiet;           /* no notes on stderr */
    bool verbose;         /* lists in notes are whole */
    unsigned wants;
} km_read_options;

enum { KM_SUMMED_FEATURES = 4 };

/* By these a line of totals is known: the sums of a few features, then those of the magnitudes. */
typedef struct {
    uint64_t rows;
    double sums[2 * KM_SUMMED_FEATURES];
} km_column_sums;

/* What a format keeps from one source of a reader to the next. */
typedef struct {
    void *state;
    void (*close)(void *state);
    const struct km_layout *first; /* of the first source that has columns, once it is open */
    size_t workers;                /* of the scan, once it has begun */
} km_shared;

typedef struct {
    km_read_options options;
    km_shared *shared;
    const km_schema *schema; /* NULL until the columns are chosen */
    bool fresh;              /* the reader chooses them */

    const struct km_row_format *format; /* NULL, 0 or false wherever nothing was given */
    size_t dim, skip;
    size_t index_base; /* KM_OPEN_BASE unless given */
    char delimiter, decimal;
    km_quotes quotes; /* KM_QUOTES_USUAL unless given */
    km_missing missing;
    bool needs_direction;
    km_dictionary *dictionary; /* the reader's */

    km_column_sums *sums; /* of all text that has been read */

    char *na; /* the model's list and the user's */
    km_text *na_words;
    double *na_values;
    size_t na_word_count, na_value_count;
} km_request;

/* Fails on a bad option. */
void km_request_init(km_request *request, const km_read_options *options, const km_schema *known);
void km_request_release(km_request *request);

/* Adds a list, as --na takes it, to the values that mean missing. */
void km_request_add_na(km_request *request, const char *list);

/* Whether a trimmed cell is one of the words for a missing value. */
bool km_request_is_missing(const km_request *request, km_text cell);

bool km_request_lists_value(const km_request *request, double value);

/* Removes and returns the first item of a list with commas, trimmed. Ends with `bytes` NULL. */
km_text km_list_next(km_text *list);

/* Whether `list` has every item of `items`. Both are split by commas, and may be NULL. */
bool km_list_covers(const char *list, const char *items);

/* Reads digits and nothing else, up to 10^18. */
bool km_count_parse(km_text text, uint64_t *count);

#endif
