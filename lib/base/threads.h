/* A pool of workers, and a way for them to take turns. */
#ifndef KM_BASE_THREADS_H
#define KM_BASE_THREADS_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Starts a thread that leaves signals from outside to the main one, which can hold them off. */
void km_thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

/* A number that only rises, and that threads can wait for. */
typedef struct {
    _Atomic uint64_t turn;
    atomic_uint sleepers;
    bool spins; /* before it sleeps */
    pthread_mutex_t lock;
    pthread_cond_t changed;
} km_turnstile;

void km_turnstile_init(km_turnstile *turnstile);
void km_turnstile_destroy(km_turnstile *turnstile);

/* Returns once km_turnstile_pass has been called `turn` times. */
void km_turnstile_wait(km_turnstile *turnstile, uint64_t turn);
void km_turnstile_pass(km_turnstile *turnstile);

/* Everywhere, a NULL pool is the calling thread alone. Threads start when first needed. */
typedef struct km_pool km_pool;

km_pool *km_pool_new(size_t workers);
void km_pool_free(km_pool *pool);
size_t km_pool_size(const km_pool *pool);

/*
 * Calls `task` once for each index below `count`, and returns when all are done. Indexes start in
 * rising order, so a task may wait for an earlier one. `worker` is below km_pool_size, and no two
 * running tasks share one. A task may not use the same pool.
 */
typedef void km_task(void *context, size_t worker, size_t index);
void km_pool_for(km_pool *pool, size_t count, km_task *task, void *context);

#endif
