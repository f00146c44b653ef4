/* A thread of its own draws the line, so that it keeps moving while a pipe or a command stalls. */
#include "cli/progress.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"

enum { REDRAW_NANOSECONDS = 200000000, LINE_BYTES = 80 };

struct km_progress {
    const char *tool;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t stopping;
    bool stopped, shown;
    double started, stage_started, fraction;
    uint64_t rows;
    char stage[LINE_BYTES];
};

static void append_count(km_buffer *line, double count)
{
    if (count >= 1e9)
        km_buffer_printf(line, "%.2fG", count / 1e9);
    else if (count >= 1e6)
        km_buffer_printf(line, "%.1fM", count / 1e6);
    else
        km_buffer_printf(line, "%.0f", count);
}

static void append_time(km_buffer *line, double seconds)
{
    unsigned long whole = (unsigned long)(KM_MIN(seconds, 1e8) + 0.5);
    km_buffer_printf(line, "%lu:%02lu", whole / 60, whole % 60);
}

static void draw(km_progress *progress, double now)
{
    double elapsed = now - progress->stage_started;
    km_buffer line = {0};
    append_time(&line, now - progress->started);
    km_buffer_printf(&line, " %s", progress->stage);
    if (progress->rows > 0 && elapsed > 0) {
        km_buffer_append_string(&line, ", ");
        append_count(&line, (double)progress->rows);
        km_buffer_append_string(&line, " rows, ");
        append_count(&line, (double)progress->rows / elapsed);
        km_buffer_append_string(&line, "/s");
    }
    if (progress->fraction > 0) {
        km_buffer_append_string(&line, ", ");
        append_time(&line, elapsed * KM_MAX(1 - progress->fraction, 0) / progress->fraction);
        km_buffer_append_string(&line, " left");
    }
    /* The cursor goes back to the start, and wrapping is off meanwhile, for narrow terminals. */
    dprintf(STDERR_FILENO, "\r\033[?7l%s: %s\033[K\033[?7h\r", progress->tool,
            km_buffer_string(&line));
    progress->shown = true;
    free(line.bytes);
}

static void *keep_drawing(void *argument)
{
    km_progress *progress = argument;
    pthread_mutex_lock(&progress->lock);
    while (!progress->stopped) {
        double now = km_clock();
        /* A job in the background must not write over the prompt. */
        if (now >= progress->started + 1 && tcgetpgrp(STDERR_FILENO) == getpgrp())
            draw(progress, now);
        struct timespec until;
        clock_gettime(CLOCK_REALTIME, &until);
        until.tv_nsec += REDRAW_NANOSECONDS;
        until.tv_sec += until.tv_nsec / 1000000000;
        until.tv_nsec %= 1000000000;
        pthread_cond_timedwait(&progress->stopping, &progress->lock, &until);
    }
    pthread_mutex_unlock(&progress->lock);
    return NULL;
}

km_progress *km_progress_start(const km_args *args)
{
    if (args->verbosity < 0 || !isatty(STDERR_FILENO))
        return NULL;
    km_progress *progress = km_alloc(1, sizeof *progress);
    progress->tool = args->tool->name;
    progress->started = km_clock();
    pthread_mutex_init(&progress->lock, NULL);
    pthread_cond_init(&progress->stopping, NULL);
    km_progress_stage(progress, "reading");
    km_thread_start(&progress->thread, keep_drawing, progress);
    return progress;
}

void km_progress_stage(km_progress *progress, const char *format, ...)
{
    if (!progress)
        return;
    pthread_mutex_lock(&progress->lock);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(progress->stage, sizeof progress->stage, format, arguments);
    va_end(arguments);
    progress->stage_started = km_clock();
    progress->rows = 0;
    progress->fraction = -1;
    pthread_mutex_unlock(&progress->lock);
}

static void advance(void *context, uint64_t rows, double fraction)
{
    km_progress *progress = context;
    if (pthread_mutex_trylock(&progress->lock) != 0)
        return;
    progress->rows = rows;
    progress->fraction = fraction;
    pthread_mutex_unlock(&progress->lock);
}

void km_progress_watch(km_progress *progress, km_scan *scan)
{
    scan->progress = progress ? advance : NULL;
    scan->progress_context = progress;
}

void km_progress_stop(km_progress *progress)
{
    if (!progress)
        return;
    pthread_mutex_lock(&progress->lock);
    progress->stopped = true;
    pthread_cond_signal(&progress->stopping);
    pthread_mutex_unlock(&progress->lock);
    pthread_join(progress->thread, NULL);
    if (progress->shown)
        dprintf(STDERR_FILENO, "\r\033[K");
    pthread_mutex_destroy(&progress->lock);
    pthread_cond_destroy(&progress->stopping);
    free(progress);
}

static km_row_counts scan_watched(const km_table *table, km_pool *pool, const km_scan *scan)
{
    km_scan watched = *scan;
    km_progress_watch(table->state, &watched);
    return km_table_scan(table->source, pool, &watched);
}

km_table km_progress_table(km_progress *progress, const km_table *source)
{
    return (km_table){scan_watched, progress, source};
}
