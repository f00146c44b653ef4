/* A tool's description of itself. */
#ifndef KM_CLI_HELP_H
#define KM_CLI_HELP_H

#include "cli/args.h"

/* For people: one screen that ends with an example. */
void km_help(km_buffer *out, const km_tool *tool);

/* For scripts: each option's name, letter, value and help, between tabs. */
void km_help_list(km_buffer *out, const km_tool *tool);

#endif
