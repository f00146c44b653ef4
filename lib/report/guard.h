/* Which text a spreadsheet must be kept from running as a formula, by an apostrophe before it. */
#ifndef KM_REPORT_GUARD_H
#define KM_REPORT_GUARD_H

#include <stdint.h>

#include "base/text.h"

typedef enum {
    KM_GUARD_NONE,
    KM_GUARD_FORMULAS, /* what reads as a formula, but not @name, -x1Yz or == */
    KM_GUARD_TEXT,     /* whatever starts like one, but for signed numbers */
    KM_GUARD_ALL,
} km_guard;

bool km_guard_applies(km_guard guard, km_text text);

/* Says how many cells were guarded, if any. */
void km_guard_note(uint64_t count);

#endif
