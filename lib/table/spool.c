#include "table/spool.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/output.h"
#include "table/batch.h"
#include "table/bytes/mapping.h"

enum { ALIGNMENT = 64, LARGEST_SLAB = 32 << 20, SLAB_SHIFT = 40 };

/* A place is an offset in the file, or has the number of a slab in its high bits. */
#define IN_SLAB (UINT64_C(1) << 63)
#define SLAB_OFFSET ((UINT64_C(1) << SLAB_SHIFT) - 1)

typedef struct {
    char *bytes; /* NULL once moved to the file */
    size_t size, used;
    uint64_t file_offset;
} slab;

struct km_spool {
    pthread_mutex_t lock;
    size_t budget, reserve, resident;
    slab *slabs;
    size_t slab_count;
    km_output *file;
    uint64_t file_size;
};

km_spool *km_spool_new(size_t budget)
{
    km_spool *spool = km_alloc(1, sizeof *spool);
    pthread_mutex_init(&spool->lock, NULL);
    spool->budget = KM_MIN(budget, 4 * km_mapping_allowance());
    spool->reserve = spool->budget / 4;
    return spool;
}

size_t km_spool_spare(km_spool *spool, size_t bytes)
{
    pthread_mutex_lock(&spool->lock);
    bytes = KM_MIN(bytes, spool->budget - KM_MAX(spool->reserve, spool->resident));
    spool->budget -= bytes;
    pthread_mutex_unlock(&spool->lock);
    return bytes;
}

void km_spool_free(km_spool *spool)
{
    for (size_t i = 0; i < spool->slab_count; i++)
        free(spool->slabs[i].bytes);
    free(spool->slabs);
    if (spool->file)
        km_output_discard(spool->file);
    pthread_mutex_destroy(&spool->lock);
    free(spool);
}

/* Slabs double, so that a small table costs little and a large one gets huge pages. */
static slab *slab_with_room(km_spool *spool, size_t size)
{
    slab *last = spool->slab_count ? &spool->slabs[spool->slab_count - 1] : NULL;
    if (last && last->size - last->used >= size)
        return last;
    size_t left = spool->budget - spool->resident;
    if (size > left)
        return NULL;
    size_t wanted = KM_MIN(KM_MIN(spool->resident, LARGEST_SLAB), left);
    wanted = KM_MAX(wanted / size, 1) * size;
    spool->slabs = km_resize(spool->slabs, ++spool->slab_count, sizeof *spool->slabs);
    spool->resident += wanted;
    last = &spool->slabs[spool->slab_count - 1];
    *last = (slab){.bytes = km_alloc_aligned(wanted, 1), .size = wanted};
    return last;
}

static uint64_t write_out(km_spool *spool, const km_text *parts, size_t count)
{
    uint64_t offset = spool->file_size;
    if (!spool->file)
        spool->file = km_output_scratch();
    for (size_t i = 0; i < count; i++) {
        km_output_write(spool->file, parts[i].bytes, parts[i].size);
        spool->file_size += parts[i].size;
    }
    return offset;
}

uint64_t km_spool_put(km_spool *spool, const km_text *parts, size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += parts[i].size;
    size = KM_MAX((size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT, ALIGNMENT);
    pthread_mutex_lock(&spool->lock);
    slab *room = slab_with_room(spool, size);
    char *bytes = room ? room->bytes + room->used : NULL;
    uint64_t place = room ? IN_SLAB | (uint64_t)(room - spool->slabs) << SLAB_SHIFT | room->used
                          : write_out(spool, parts, count);
    if (room)
        room->used += size;
    pthread_mutex_unlock(&spool->lock);
    for (size_t i = 0; bytes && i < count; bytes += parts[i++].size)
        if (parts[i].size > 0)
            memcpy(bytes, parts[i].bytes, parts[i].size);
    return place;
}

static const slab *slab_at(const km_spool *spool, uint64_t place)
{
    return place & IN_SLAB ? &spool->slabs[(place ^ IN_SLAB) >> SLAB_SHIFT] : NULL;
}

const char *km_spool_find(const km_spool *spool, uint64_t place)
{
    const slab *holder = slab_at(spool, place);
    return holder && holder->bytes ? holder->bytes + (place & SLAB_OFFSET) : NULL;
}

const char *km_spool_get(const km_spool *spool, uint64_t place, size_t size, km_buffer *store)
{
    const char *bytes = km_spool_find(spool, place);
    if (bytes)
        return bytes;
    const slab *holder = slab_at(spool, place);
    km_read_at(km_output_fd(spool->file), "a temporary file", km_store_reset(store, size, 1), size,
               holder ? holder->file_offset + (place & SLAB_OFFSET) : place);
    return store->bytes;
}

size_t km_spool_shrink(km_spool *spool, size_t budget)
{
    for (size_t i = spool->slab_count; i-- > 0 && spool->resident > budget;) {
        slab *moved = &spool->slabs[i];
        if (!moved->bytes)
            continue;
        moved->file_offset = write_out(spool, &(km_text){moved->bytes, moved->used}, 1);
        free(moved->bytes);
        moved->bytes = NULL;
        spool->resident -= moved->size;
    }
    return spool->resident;
}
