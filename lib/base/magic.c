#include "base/magic.h"

enum { MAGIC_BYTES = 8, KIND_AT = 3, FIXED_BYTES = MAGIC_BYTES - 1 };

char km_magic_kind(km_text start)
{
    static const char magic[] = "\x89KM?\r\n\x1a\n";
    size_t matches = 0;
    for (size_t i = 0; i < MAGIC_BYTES && i < start.size; i++)
        matches += i != KIND_AT && start.bytes[i] == magic[i];
    if (!km_text_starts(start, "\x89KM") && matches + 1 < FIXED_BYTES)
        return 0;
    if (start.size <= KIND_AT || start.bytes[KIND_AT] == 0)
        return '?';
    return start.bytes[KIND_AT];
}
