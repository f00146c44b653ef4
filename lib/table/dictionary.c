#include "table/dictionary.h"

#include <pthread.h>
#include <search.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/memory.h"
#include "kernel/rows.h"

enum { MOST_TEXTS = 4096, LONGEST_TEXT = 1000 };

typedef struct {
    double code;
    char text[];
} entry;

struct km_dictionary {
    pthread_mutex_t lock;
    void *tree;
    _Atomic uint16_t counts[KM_MAX_FEATURES];
};

static int compare_codes(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

km_dictionary *km_dictionary_new(void)
{
    km_dictionary *dictionary = km_alloc(1, sizeof *dictionary);
    pthread_mutex_init(&dictionary->lock, NULL);
    return dictionary;
}

void km_dictionary_free(km_dictionary *dictionary)
{
    tdestroy(dictionary->tree, free);
    pthread_mutex_destroy(&dictionary->lock);
    free(dictionary);
}

double km_dictionary_code(km_dictionary *dictionary, size_t feature, km_text text)
{
    /* Every program spells its booleans in another case. */
    km_text key = km_text_is(text, "true")    ? km_text_of("true")
                  : km_text_is(text, "false") ? km_text_of("false")
                                              : text;
    double fraction = (double)(km_checksum(key.bytes, key.size) >> 12) * 0x1p-52;
    double code = KM_LEAST_CODE * (1 + fraction);
    if (dictionary->counts[feature] >= MOST_TEXTS)
        return code;
    pthread_mutex_lock(&dictionary->lock);
    entry *const *found = tfind(&code, &dictionary->tree, compare_codes);
    if (found && key.bytes != text.bytes && strncmp(text.bytes, (*found)->text, text.size) < 0)
        memcpy((*found)->text, text.bytes,
               KM_MIN(text.size, strlen((*found)->text))); /* the least, in any order */
    if (!found) {
        size_t size = KM_MIN(text.size, LONGEST_TEXT);
        entry *added = km_alloc(1, sizeof *added + size + 1);
        added->code = code;
        memcpy(added->text, text.bytes, size);
        if (!tsearch(added, &dictionary->tree, compare_codes))
            km_fail_memory();
        dictionary->counts[feature]++;
    }
    pthread_mutex_unlock(&dictionary->lock);
    return code;
}

const char *km_dictionary_text(km_dictionary *dictionary, double code)
{
    pthread_mutex_lock(&dictionary->lock);
    entry *const *found = tfind(&code, &dictionary->tree, compare_codes);
    const char *text = found ? (*found)->text : NULL;
    pthread_mutex_unlock(&dictionary->lock);
    return text;
}
