/* Messages to the user. Each is one line and one write, so parallel jobs do not interleave. */
#ifndef KM_BASE_ERROR_H
#define KM_BASE_ERROR_H

#include <stdbool.h>

#define KM_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* A failure that the caller may survive, by a retry or by reporting an earlier one instead. */
typedef struct {
    char text[1024];
} km_error;

/* Always returns false, for `return km_error_set(...)`. */
bool km_error_set(km_error *error, const char *format, ...) KM_PRINTF(2);

/* Prints "TOOL: text" on stderr, with control characters made harmless. */
void km_note(const char *format, ...) KM_PRINTF(1);

/* As km_note, then km_abandon. Any thread may call it; only the first caller speaks. */
_Noreturn void km_fail(const char *format, ...) KM_PRINTF(1);

/*
 * Runs `work`. If that calls km_fail on this thread, returns false with the message in `error`
 * instead of ending the process: for a retry, or to report an earlier fault first. What `work` has
 * allocated by then stays allocated, so it should be reachable from `context`.
 */
bool km_try(void (*work)(void *context), void *context, km_error *error);

/* As km_fail, but past any km_try: a caller must not take it for a fault of its input. */
_Noreturn void km_fail_memory(void);

/* Removes temporary files and exits with status 2. */
_Noreturn void km_abandon(void);

#endif
