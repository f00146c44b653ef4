/* --auto: the choices that a careful analyst would make, by the rules in km-prepare(7). */
#ifndef KM_PREPARE_AUTO_H
#define KM_PREPARE_AUTO_H

#include "base/choices.h"
#include "prepare/preparation.h"

/* Text with more levels than this is no category. */
enum { KM_AUTO_LEVELS = 60 };

/* Whether a name is that of postal codes, phone numbers, dates or the like. */
bool km_names_labels(const char *name);

/*
 * Settles the marks of every open column, and puts the options that would give the same among the
 * `choices`, in place of --auto. Appends to `reasons` each column that it leaves out, and why;
 * and to `doubts` a remark on a number that may mark gaps, and one on a level spelled two ways.
 */
void km_auto_choose(km_schema *schema, km_choices *choices, const km_observations *observed,
                    const km_rows *sample, km_buffer *reasons, km_buffer doubts[2]);

/*
 * Afterwards: all the columns as a list, if an amount has so many gaps that without --auto the
 * reader might find it empty and leave it out. Else NULL. The caller frees it.
 */
char *km_auto_columns(const km_schema *schema, const km_observations *observed, uint64_t rows);

#endif
