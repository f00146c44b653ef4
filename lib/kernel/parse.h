/* The inner loops of reading text. They may read KM_TEXT_MARGIN bytes either side of any text. */
#ifndef KM_KERNEL_PARSE_H
#define KM_KERNEL_PARSE_H

#include <stdint.h>

#include "base/text.h"
#include "kernel/isa.h"

enum { KM_TEXT_MARGIN = 64, KM_MARK_KINDS = 4 };

typedef struct {
    /*
     * Lists where any of the bytes in `set` stand in at most 65,536 bytes of text, and returns how
     * often. `marks` needs room for the text's size and KM_TEXT_MARGIN more.
     */
    size_t (*find_marks)(km_text text, const char set[KM_MARK_KINDS], uint16_t *marks);

    /* Gives each trimmed cell's value as km_number_parse does, or NaN. Returns whether none is NaN.
     */
    bool (*read_numbers)(const km_text *cells, size_t count, char point, double *values);
} km_text_kernels;

KM_ISA_DECLARE(km_text_kernels, km_text_kernels);

const km_text_kernels *km_text_kernels_pick(void);

#endif
