/* What a column's name says about it. */
#ifndef KM_TABLE_COLUMNS_NAMES_H
#define KM_TABLE_COLUMNS_NAMES_H

#include "base/text.h"

typedef enum {
    KM_NAME_PLAIN,
    KM_NAME_WORD,     /* an ordinary word that ends in the letters id, such as paid */
    KM_NAME_SERIAL,   /* an identifier if it stands first and does not repeat: ORDERNO */
    KM_NAME_MAYBE_ID, /* one if its integers do not repeat: customerid */
    KM_NAME_ID_OF,    /* one unless it holds fractions: id_client */
    KM_NAME_ID,       /* user_id, CustomerID, ID# */
} km_name_kind;

km_name_kind km_name_classify(const char *header_cell);

/*
 * Sets `own` for the names that km-assign appends, in any letter case: `label`, which is
 * "cluster" by default, and the unbroken run after it of distance, cluster_2, distance_2, p_0,
 * log_density and so on. Other entries of `own` are left alone.
 */
void km_names_mark_own(const char *const *names, size_t count, const char *label, bool *own);

/* The same for "cluster", and for any other label whose run has distance_2 or log_density. */
void km_names_mark_appended(const char *const *names, size_t count, bool *own);

#endif
