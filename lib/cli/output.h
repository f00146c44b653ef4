/* From -o to the output that it names. */
#ifndef KM_CLI_OUTPUT_H
#define KM_CLI_OUTPUT_H

#include "base/output.h"
#include "cli/args.h"

/* -o or stdout. `binary` names what is written, such as "a model", to keep it off a terminal. */
km_output *km_open_output(const km_args *args, const char *binary);

#endif
