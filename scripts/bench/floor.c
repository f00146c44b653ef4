/* Prints, as JSON, the fastest that N threads read memory and multiply on this machine. */
#include <pthread.h>
#include <simde/x86/avx512/dpbusd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/memory.h"

/* The widest vectors that the CPU has, so that every chain stays in a register. */
#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif

#if defined(__AVX512VNNI__)
#define HAS_BYTE_PRODUCTS 1
#else
#define HAS_BYTE_PRODUCTS 0
#endif

enum { CHAINS = 12, STEPS = 20000000, READ_BYTES = 256 << 20, TRIES = 3 };

typedef float floats __attribute__((vector_size(VECTOR_BYTES)));
typedef long words __attribute__((vector_size(VECTOR_BYTES)));

/* Each probe takes a buffer, and leaves its result there so that the work cannot be dropped. */
static void *read_memory(void *buffer)
{
    words *vectors = buffer;
    words total = {0};
    size_t quarter = READ_BYTES / sizeof total / 4;
    for (size_t i = 0; i < quarter; i++)
        total ^=
            vectors[i] ^ vectors[quarter + i] ^ vectors[2 * quarter + i] ^ vectors[3 * quarter + i];
    vectors[0] = total;
    return NULL;
}

static void *multiply_floats(void *buffer)
{
    floats *inputs = (floats *)buffer + 1;
    floats chains[CHAINS];
    memcpy(chains, inputs + 2, sizeof chains);
    for (int step = 0; step < STEPS; step++)
#pragma GCC unroll CHAINS
        for (int i = 0; i < CHAINS; i++)
            chains[i] = chains[i] * inputs[0] + inputs[1];
    memcpy(inputs + 2, chains, sizeof chains);
    return NULL;
}

static void *multiply_bytes(void *buffer)
{
    simde__m512i *inputs = buffer;
    simde__m512i chains[CHAINS];
    memcpy(chains, inputs + 2, sizeof chains);
    for (int step = 0; step < STEPS; step++)
#pragma GCC unroll CHAINS
        for (int i = 0; i < CHAINS; i++)
            chains[i] = simde_mm512_dpbusd_epi32(chains[i], inputs[0], inputs[1]);
    memcpy(inputs + 2, chains, sizeof chains);
    return NULL;
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* Calls of `probe` a second, over all threads, at best. */
static double best_rate(void *(*probe)(void *), char *buffers, size_t count)
{
    pthread_t *threads = km_alloc(count, sizeof *threads);
    double best = 0;
    for (int attempt = 0; attempt < TRIES; attempt++) {
        double began = now();
        for (size_t i = 0; i < count; i++)
            if (pthread_create(&threads[i], NULL, probe, buffers + i * READ_BYTES))
                km_fail("cannot start a thread");
        for (size_t i = 0; i < count; i++)
            pthread_join(threads[i], NULL);
        double rate = (double)count / (now() - began);
        best = KM_MAX(best, rate);
    }
    free(threads);
    return best;
}

int main(int argc, char **argv)
{
    size_t count = argc == 2 ? strtoul(argv[1], NULL, 10) : 1;
    char *buffers = km_alloc_aligned(count, READ_BYTES);
    memset(buffers, 0x3e,
           count * READ_BYTES); /* as floats, 0.186: no step leaves the normal range */

    double operations = 2.0 * STEPS * CHAINS;
    double read = READ_BYTES * best_rate(read_memory, buffers, count);
    double float32 = operations * VECTOR_BYTES / 4 * best_rate(multiply_floats, buffers, count);
    double int8 = 0;
    if (HAS_BYTE_PRODUCTS)
        int8 = operations * 64 * best_rate(multiply_bytes, buffers, count);
    printf("{\"read\": %g, \"float32\": %g, \"int8\": %g}\n", read, float32, int8);
    free(buffers);
    return 0;
}
