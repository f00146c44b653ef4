/* The option tables that tools share. */
#ifndef KM_CLI_OPTIONS_H
#define KM_CLI_OPTIONS_H

#include "cli/args.h"

typedef struct {
    unsigned flag; /* the KM_OPTIONS_ bit that asks for it; 0 if every tool has it */
    const km_option *options;
    const char *title; /* if set, --help gives only the names, after this */
} km_option_group;

enum { KM_MOST_GROUPS = 10 };

/* Fills `groups` with the tool's own options and those that it shares. Returns how many. */
size_t km_option_groups(const km_tool *tool, km_option_group *groups);

#endif
