/* The look-ahead at a text table, from which everything about it is guessed. */
#ifndef KM_TABLE_TEXT_PREVIEW_H
#define KM_TABLE_TEXT_PREVIEW_H

#include "table/source.h"
#include "table/text/split.h"
#include "table/text/value.h"

#define KM_NO_RECORD SIZE_MAX

typedef struct {
    km_text text;
    size_t line; /* lines before it in the preview */
    km_text *cells;
    unsigned char *kinds; /* km_cell_kind */
    size_t count, filled; /* cells, and those up to the last that is not bare */
    size_t numbers;
    bool fits; /* the table's width */
} km_record;

typedef struct {
    km_text text;
    bool whole; /* the text is all that is left of the input */
    km_dialect dialect;
    km_split stop; /* why there are no more records */
    size_t stop_line;
    size_t count;
    km_record *records; /* blank and bare ones are left out */
    size_t width;
    bool known; /* it starts with the model's header or a row like the model's, so is read alike */
    size_t header, body; /* records; `header` may be KM_NO_RECORD, and `body` may be `count` */

    km_cells cell_store;
    km_buffer kind_store;
} km_preview;

enum { KM_PREVIEW_RECORDS = 1000 }; /* that guesses rest on */

/* Splits and classifies up to `most` records. It stops early once they fill `enough` bytes. */
void km_preview_read(km_preview *preview, const km_request *request, size_t most, size_t enough);
void km_preview_release(km_preview *preview);

/* The number of cells that most records with numbers have. */
size_t km_preview_usual_count(const km_preview *preview);

/* Sets the table's width, and which records fit it. */
void km_preview_fit(km_preview *preview, const km_request *request, size_t width);

/* The cells of one field, in the records with numbers from `first` on. */
typedef struct {
    km_content content;
    size_t numbers, kinds[KM_CELL_KINDS];
    km_text examples[KM_CELL_KINDS]; /* the first of each kind, trimmed */
} km_profile;

km_profile km_preview_profile(const km_preview *preview, size_t field, size_t first);

/* Each of these needs the ones before. `delimiter` is 0 unless the user or the file stated it. */
void km_guess_dialect(km_preview *preview, const km_request *request, char delimiter);
size_t km_guess_width(const km_preview *preview, const km_request *request);
void km_guess_header(km_preview *preview, km_source *source);
void km_guess_columns(const km_preview *preview, km_source *source);

typedef enum { KM_LINE_ROW, KM_LINE_HEADER, KM_LINE_UNCLEAR } km_line_role;

/* Compares a record that reads as a row with those below it. */
km_line_role km_judge_numbers(const km_preview *preview, size_t index);

/* ARFF declares what is otherwise guessed. It is known by its first line that is no comment. */
bool km_arff_recognize(km_text start);

/* Adds the field that a line declares. Returns false for the last line, which is @data. */
bool km_arff_declare(km_layout *layout, km_text line);
km_dialect km_arff_dialect(km_text rows);

#endif
