/* Temporary files, removed when the process fails or is ended by any signal but SIGKILL. */
#ifndef KM_BASE_CLEANUP_H
#define KM_BASE_CLEANUP_H

#include <signal.h>
#include <stdbool.h>

typedef struct km_temporary km_temporary;

/*
 * Creates a file from a mkstemp(3) pattern: for its owner alone if `private`, else with the rights
 * that the shell's > would give it. Returns NULL with errno set if it cannot.
 */
km_temporary *km_temporary_create(const char *pattern, bool private, int *fd);

const char *km_temporary_path(const km_temporary *temporary);

/* Both end the use of `temporary`. The first is for a file that was renamed into place. */
void km_temporary_keep(km_temporary *temporary);
void km_temporary_remove(km_temporary *temporary);

/* Blocks all signals, and returns the mask to put back. */
sigset_t km_cleanup_defer_signals(void);

/* It and its descendants get SIGTERM if this process fails or is ended first; 0 for none. */
void km_cleanup_set_child(pid_t child);

/* Stops that child and removes every temporary file. Safe in a signal handler. */
void km_cleanup_run(void);

/*
 * From now on SIGBUS, which is how a mapped file reports that it shrank or cannot be read, is an
 * ordinary error: one line and status 2.
 */
void km_cleanup_guard_mappings(void);

/* $TMPDIR, or its default. */
const char *km_temporary_directory(void);

#endif
