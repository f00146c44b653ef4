#include "base/error.h"

#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "base/text.h"

enum { MESSAGE_BYTES = 4096 };

bool km_error_set(km_error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
    return false;
}

static void say(const char *format, va_list arguments)
{
    char line[MESSAGE_BYTES];
    /* A terminal may be showing a progress line. */
    int erased = snprintf(line, sizeof line, "%s", isatty(STDERR_FILENO) ? "\r\033[K" : "");
    int used = erased + snprintf(line + erased, 64, "%.32s: ", program_invocation_short_name);
    vsnprintf(line + used, sizeof line - (size_t)used - 1, format, arguments);
    size_t length = strlen(line);
    km_text_disarm(line + erased, length - (size_t)erased);
    line[length++] = '\n';
    if (write(STDERR_FILENO, line, length) < 0)
        return; /* Nowhere is left to say so. */
}

void km_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
}

typedef struct {
    jmp_buf resume;
    km_error *error;
} attempt;

static _Thread_local attempt *innermost;

bool km_try(void (*work)(void *context), void *context, km_error *error)
{
    attempt here = {.error = error}, *outer = innermost;
    innermost = &here;
    if (setjmp(here.resume) != 0) {
        innermost = outer;
        return false;
    }
    work(context);
    innermost = outer;
    return true;
}

void km_fail(const char *format, ...)
{
    static pthread_mutex_t first_failure = PTHREAD_MUTEX_INITIALIZER;
    va_list arguments;
    va_start(arguments, format);
    if (innermost) {
        vsnprintf(innermost->error->text, sizeof innermost->error->text, format, arguments);
        va_end(arguments);
        longjmp(innermost->resume, 1);
    }
    pthread_mutex_lock(&first_failure);
    say(format, arguments);
    va_end(arguments);
    km_abandon();
}

void km_fail_memory(void)
{
    innermost = NULL;
    km_fail("out of memory");
}

void km_abandon(void)
{
    km_cleanup_run();
    _exit(2);
}
