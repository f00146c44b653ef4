/* A few bytes about each row, from pass to pass: in memory, and beyond that in an unlinked file. */
#ifndef KM_KERNEL_ROW_NOTES_H
#define KM_KERNEL_ROW_NOTES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What may be remembered of a table. */
typedef struct {
    uint64_t rows;
    size_t budget; /* bytes of memory */
    bool spills;   /* whether a temporary file may take what is beyond it */
} km_allowance;

/* A zeroed one has no rows. */
typedef struct {
    size_t size;         /* of a note */
    uint64_t rows, held; /* that have notes, and of those the first, whose notes are in memory */
    char *memory;
    int fd;
} km_row_notes;

/* Takes its memory out of the allowance. Where no file can be had, only the first rows get notes.
 */
km_row_notes km_row_notes_make(size_t size, km_allowance *allowance);
void km_row_notes_release(km_row_notes *notes);

/* Workers may open the notes of different rows at once, and must close them to keep changes. */
void *km_row_notes_open(const km_row_notes *notes, uint64_t first, size_t count);
void km_row_notes_close(const km_row_notes *notes, uint64_t first, size_t count, void *opened);

#endif
