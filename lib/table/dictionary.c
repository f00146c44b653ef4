#include "table/dictionary.h"

#include <pthread.h>
#include <search.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/memory.h"
#include "kernel/rows.h"

/* A text counts once more for each LONG_TEXT bytes, which bounds a feature's memory. */
enum { MOST_TEXTS = 4096, LONG_TEXT = 1000, ANY_FEATURE = KM_MAX_FEATURES };

typedef struct {
    double code;
    size_t feature; /* booleans belong to all */
    char text[];
} entry;

struct km_dictionary {
    pthread_mutex_t lock;
    void *tree;
    _Atomic uint16_t counts[KM_MAX_FEATURES];
};

static int compare_entries(const void *left, const void *right)
{
    const entry *a = left, *b = right;
    if (a->code != b->code || a->feature == ANY_FEATURE || b->feature == ANY_FEATURE)
        return (a->code > b->code) - (a->code < b->code);
    return (a->feature > b->feature) - (a->feature < b->feature);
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

static bool is_boolean(km_text text)
{
    return km_text_is(text, "true") || km_text_is(text, "false");
}

void km_dictionary_add(km_dictionary *dictionary, size_t feature, double code, km_text text)
{
    if (dictionary->counts[feature] >= MOST_TEXTS)
        return;
    entry key = {code, is_boolean(text) ? ANY_FEATURE : feature};
    pthread_mutex_lock(&dictionary->lock);
    entry *const *found = tfind(&key, &dictionary->tree, compare_entries);
    if (found && key.feature == ANY_FEATURE && strncmp(text.bytes, (*found)->text, text.size) < 0)
        memcpy((*found)->text, text.bytes,
               KM_MIN(text.size, strlen((*found)->text))); /* the least, in any order */
    if (!found && key.feature != ANY_FEATURE)
        dictionary->counts[feature] =
            (uint16_t)KM_MIN(dictionary->counts[feature] + 1 + text.size / LONG_TEXT, MOST_TEXTS);
    if (!found && dictionary->counts[feature] < MOST_TEXTS) {
        entry *added = km_alloc(1, sizeof *added + text.size + 1);
        *added = key;
        memcpy(added->text, text.bytes, text.size);
        if (!tsearch(added, &dictionary->tree, compare_entries))
            km_fail_memory();
    }
    pthread_mutex_unlock(&dictionary->lock);
}

double km_dictionary_code(km_dictionary *dictionary, size_t feature, km_text text)
{
    /* Every program spells its booleans in another case. */
    km_text key = km_text_is(text, "true")    ? km_text_of("true")
                  : km_text_is(text, "false") ? km_text_of("false")
                                              : text;
    double fraction = (double)(km_checksum(key.bytes, key.size) >> 12) * 0x1p-52;
    double code = KM_LEAST_CODE * (1 + fraction);
    km_dictionary_add(dictionary, feature, code, text);
    return code;
}

typedef struct {
    km_dictionary *into;
    const size_t *features;
} copying;

static void copy_entry(const void *node, VISIT visit, void *context)
{
    const copying *self = context;
    const entry *item = *(entry *const *)node;
    size_t feature = item->feature == ANY_FEATURE ? 0 : self->features[item->feature];
    if ((visit == postorder || visit == leaf) && feature != SIZE_MAX)
        km_dictionary_add(self->into, feature, item->code, km_text_of(item->text));
}

void km_dictionary_copy(km_dictionary *into, const km_dictionary *from, const size_t *features)
{
    twalk_r(from->tree, copy_entry, &(copying){into, features});
}

typedef struct {
    km_dictionary *dictionary;
    km_wire *wire;
} writing;

/* Which texts a full feature has depends on the threads' order, so it gives none. */
static void write_entry(const void *node, VISIT visit, void *context)
{
    const writing *self = context;
    entry *item = *(entry *const *)node;
    bool shared = item->feature == ANY_FEATURE;
    if ((visit != postorder && visit != leaf) ||
        (!shared && self->dictionary->counts[item->feature] >= MOST_TEXTS))
        return;
    km_wire_string(self->wire, &(char *){item->text});
    km_wire_count(self->wire, shared ? 0 : item->feature, KM_MAX_FEATURES - 1);
    km_wire_bytes(self->wire, &item->code, sizeof item->code);
}

void km_dictionary_wire(km_wire *wire, km_dictionary *dictionary, size_t dim)
{
    if (dictionary && !km_wire_reading(wire))
        twalk_r(dictionary->tree, write_entry, &(writing){dictionary, wire});
    for (;;) {
        char *text = NULL;
        km_wire_string(wire, &text);
        if (!text)
            return;
        size_t feature = km_wire_count(wire, 0, dim - 1);
        double code = 0;
        km_wire_bytes(wire, &code, sizeof code);
        km_wire_require(wire, km_is_code(code));
        if (dictionary && !wire->bad)
            km_dictionary_add(dictionary, feature, code, km_text_of(text));
        free(text);
    }
}

const char *km_dictionary_text(km_dictionary *dictionary, double code)
{
    pthread_mutex_lock(&dictionary->lock);
    entry *const *found = tfind(&(entry){code, ANY_FEATURE}, &dictionary->tree, compare_entries);
    const char *text = found ? (*found)->text : NULL;
    pthread_mutex_unlock(&dictionary->lock);
    return text;
}
