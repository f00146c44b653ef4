/* km's own files start with "\x89KM", a letter for their kind, and "\r\n\x1a\n". */
#ifndef KM_BASE_MAGIC_H
#define KM_BASE_MAGIC_H

#include "base/text.h"

/*
 * The letter; '?' if that is lost; 0 if the bytes are not ours. A file that is cut inside the
 * magic, or has one byte of it wrong, is still ours to refuse: it must not pass for other data.
 */
char km_magic_kind(km_text start);

#endif
