#include "base/hash.h"

#include <xxhash.h>

#if XXH_VERSION_NUMBER < 800
#error "km needs xxHash 0.8.0 or later: XXH3 gave other values before, and files carry them"
#endif

/* Where libxxhash was built with it, this picks the widest vectors at run time. Same result. */
__attribute__((weak)) XXH64_hash_t XXH3_64bits_dispatch(const void *bytes, size_t size);

uint64_t km_checksum(const void *bytes, size_t size)
{
    return XXH3_64bits_dispatch ? XXH3_64bits_dispatch(bytes, size) : XXH3_64bits(bytes, size);
}
