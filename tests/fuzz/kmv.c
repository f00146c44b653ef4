/* .kmv, as it comes and with its checksums made right. */
#include "table/formats/kmv.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/memory.h"
#include "harness.h"

static void seal(char *bytes, size_t size)
{
    km_kmv_part part;
    for (uint64_t at = 0, previous = 0; size - at >= sizeof part; at += sizeof part + part.size) {
        memcpy(&part, bytes + at, sizeof part);
        size_t present = KM_MIN(part.size, size - at - sizeof part);
        part.body_checksum = km_checksum(bytes + at + sizeof part, present);
        part.previous = memcmp(part.tag, KM_KMV_MAGIC, sizeof part.tag) ? previous : 0;
        previous = part.checksum = km_checksum(&part, offsetof(km_kmv_part, checksum));
        memcpy(bytes + at, &part, sizeof part);
        part.size = present;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *bytes = km_copy(data, size, 1);
    fuzz_rows((km_text){bytes, size}, (km_read_options){.format = "kmv"});
    seal(bytes, size);
    fuzz_rows((km_text){bytes, size}, (km_read_options){.format = "kmv"});
    fuzz_rows((km_text){bytes, size}, (km_read_options){.format = "kmv", .columns = "2-"});
    fuzz_rows((km_text){bytes, size}, (km_read_options){.format = "kmv", .wants = KM_WANT_SPARSE});
    free(bytes);
    return 0;
}
