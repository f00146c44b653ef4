/* A directory among a tool's operands stands for the files in it. */
#ifndef KM_BASE_DIRECTORY_H
#define KM_BASE_DIRECTORY_H

#include "base/stream.h"

/*
 * Replaces each by its files and those below it, in the order of their names and numbers, less
 * any whose name starts with . or _. Returns the memory of the new list, for the caller to free.
 */
void *km_inputs_expand(km_inputs *inputs);

#endif
