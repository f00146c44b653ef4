#include "base/hash.h"

#include <xxhash.h>

uint64_t km_checksum(const void *bytes, size_t size)
{
    return XXH3_64bits(bytes, size);
}
