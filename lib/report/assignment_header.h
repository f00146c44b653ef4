/* The columns of km-assign's listing, of which no two have one name in any letter case. */
#ifndef KM_REPORT_ASSIGNMENT_HEADER_H
#define KM_REPORT_ASSIGNMENT_HEADER_H

#include "report/assignments.h"

typedef struct {
    char **names; /* of all that are written, in order */
    size_t count;
    size_t results; /* how many of the last are what was found for a row */
    size_t fields;  /* under `append`, the input's columns */
    bool *replaced; /* and for each, whether it is km's own from before, and so left out */
} km_assignment_header;

/* Fails where the cluster's name is that of a column that must stay. */
km_assignment_header km_assignment_header_make(const km_assignment_style *style,
                                               const km_reader *reader, size_t clusters);
void km_assignment_header_release(km_assignment_header *header);

#endif
