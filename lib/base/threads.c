#include "base/threads.h"

#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/limits.h"
#include "base/memory.h"

/* Most waits end within microseconds, far sooner than a sleeping thread could be woken. */
enum { SPINS = 2000, YIELDS = 400, STACK_BYTES = 2 << 20 };

typedef struct {
    km_pool *pool;
    pthread_t thread;
    size_t number;
    uint64_t jobs_seen;
} worker;

struct km_pool {
    size_t size, started;
    worker *workers;
    km_turnstile jobs, finishes;
    uint64_t finishes_due;
    km_task *task; /* NULL tells the workers to leave */
    void *context;
    size_t count;
    atomic_size_t next;
};

void km_turnstile_init(km_turnstile *turnstile)
{
    atomic_init(&turnstile->turn, 0);
    atomic_init(&turnstile->sleepers, 0);
    turnstile->spins = true;
    pthread_mutex_init(&turnstile->lock, NULL);
    pthread_cond_init(&turnstile->changed, NULL);
}

void km_turnstile_destroy(km_turnstile *turnstile)
{
    pthread_mutex_destroy(&turnstile->lock);
    pthread_cond_destroy(&turnstile->changed);
}

void km_turnstile_wait(km_turnstile *turnstile, uint64_t turn)
{
    for (int attempt = 0; turnstile->spins && attempt < SPINS + YIELDS; attempt++) {
        if (turnstile->turn >= turn)
            return;
        if (attempt >= SPINS)
            sched_yield();
    }
    pthread_mutex_lock(&turnstile->lock);
    turnstile->sleepers++;
    while (turnstile->turn < turn)
        pthread_cond_wait(&turnstile->changed, &turnstile->lock);
    turnstile->sleepers--;
    pthread_mutex_unlock(&turnstile->lock);
}

void km_turnstile_pass(km_turnstile *turnstile)
{
    turnstile->turn++;
    if (turnstile->sleepers > 0) {
        pthread_mutex_lock(&turnstile->lock);
        pthread_cond_broadcast(&turnstile->changed);
        pthread_mutex_unlock(&turnstile->lock);
    }
}

static void run_tasks(km_pool *pool, size_t number)
{
    for (size_t index; (index = pool->next++) < pool->count;)
        pool->task(pool->context, number, index);
}

static void *serve(void *argument)
{
    worker *self = argument;
    km_pool *pool = self->pool;
    for (;;) {
        km_turnstile_wait(&pool->jobs, ++self->jobs_seen);
        if (!pool->task)
            return NULL;
        run_tasks(pool, self->number);
        km_turnstile_pass(&pool->finishes);
    }
}

void km_thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
    static const int own_faults[] = {SIGBUS, SIGSEGV, SIGFPE, SIGILL, SIGPIPE};
    sigset_t outside, before;
    sigfillset(&outside);
    for (size_t i = 0; i < KM_LENGTH(own_faults); i++)
        sigdelset(&outside, own_faults[i]);
    pthread_sigmask(SIG_BLOCK, &outside, &before);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    int failure = pthread_create(thread, &attributes, run, argument);
    if (failure)
        km_fail("cannot start a thread: %s; try a lower -j", strerror(failure));
    pthread_attr_destroy(&attributes);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void start_workers(km_pool *pool, size_t wanted)
{
    for (; pool->started < wanted; pool->started++) {
        worker *added = &pool->workers[pool->started];
        *added = (worker){.pool = pool, .number = pool->started, .jobs_seen = pool->jobs.turn};
        km_thread_start(&added->thread, serve, added);
    }
}

km_pool *km_pool_new(size_t workers)
{
    km_pool *pool = km_alloc(1, sizeof *pool);
    pool->size = workers;
    pool->started = 1; /* the caller is worker 0 */
    pool->workers = km_alloc(workers, sizeof *pool->workers);
    km_turnstile_init(&pool->jobs);
    km_turnstile_init(&pool->finishes);
    /* With more workers than CPUs, a spinning one only keeps another from its work. */
    pool->jobs.spins = pool->finishes.spins = workers <= km_cpu_count();
    return pool;
}

void km_pool_free(km_pool *pool)
{
    if (!pool)
        return;
    pool->task = NULL;
    km_turnstile_pass(&pool->jobs);
    for (size_t i = 1; i < pool->started; i++)
        pthread_join(pool->workers[i].thread, NULL);
    km_turnstile_destroy(&pool->jobs);
    km_turnstile_destroy(&pool->finishes);
    free(pool->workers);
    free(pool);
}

size_t km_pool_size(const km_pool *pool)
{
    return pool ? pool->size : 1;
}

void km_pool_for(km_pool *pool, size_t count, km_task *task, void *context)
{
    if (km_pool_size(pool) == 1 || count <= 1) {
        for (size_t index = 0; index < count; index++)
            task(context, 0, index);
        return;
    }
    start_workers(pool, KM_MIN(count, pool->size));
    pool->task = task;
    pool->context = context;
    pool->count = count;
    pool->next = 0;
    km_turnstile_pass(&pool->jobs);
    run_tasks(pool, 0);
    pool->finishes_due += pool->started - 1;
    km_turnstile_wait(&pool->finishes, pool->finishes_due);
}
