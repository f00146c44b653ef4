/* Whole CSV records, made safe for a spreadsheet. */
#ifndef KM_REPORT_SPREADSHEET_H
#define KM_REPORT_SPREADSHEET_H

#include "base/text.h"

/* Appends well-formed CSV with its formulas defused. Signed numbers stay numbers. */
void km_spreadsheet_append_record(km_buffer *out, km_text record);

#endif
