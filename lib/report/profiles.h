/* A profile, written out. */
#ifndef KM_REPORT_PROFILES_H
#define KM_REPORT_PROFILES_H

#include "report/tabular.h"
#include "score/profile.h"

/* Unless `complete`, only the first clusters and the commonest levels. */
void km_report_profile(km_buffer *out, const km_profile *profile, bool complete);
void km_report_profile_json(km_buffer *out, const km_profile *profile);

/* The rows of each level of the last column in each cluster. */
void km_report_crosstab(km_buffer *out, const km_profile *profile, km_tabular_style style);

#endif
