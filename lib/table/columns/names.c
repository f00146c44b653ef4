#include "table/columns/names.h"

#include <ctype.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

static bool is_letter(char byte)
{
    return isalpha((unsigned char)byte) || (unsigned char)byte >= 0x80;
}

/* Whether one word ends and another starts before `at`, as in user_id and userId. */
static bool parts_words(km_text name, size_t at)
{
    return at == 0 || at == name.size || !is_letter(name.bytes[at - 1]) ||
           !is_letter(name.bytes[at]) ||
           (islower((unsigned char)name.bytes[at - 1]) && isupper((unsigned char)name.bytes[at]));
}

static bool ends_with(km_text name, const char *end)
{
    size_t size = strlen(end);
    return name.size >= size && km_text_is(km_text_after(name, name.size - size), end);
}

static bool ends_with_any(km_text name, const char *const *ends, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (ends_with(name, ends[i]))
            return true;
    return false;
}

km_name_kind km_name_classify(const char *header_cell)
{
    /* No values can tell amountpaid from customerid. */
    static const char *const words[] = {"paid", "lipid", "acid",   "valid", "solid",   "fluid",
                                        "grid", "humid", "liquid", "rapid", "hybrid",  "covid",
                                        "roid", "loid",  "noid",   "void",  "pyramid", "medicaid"};
    static const char *const serials[] = {"no", "nr", "number", "key"};
    km_text name = km_text_trim(km_text_of(header_cell));
    if (km_text_starts(name, "Unnamed: 0")) /* pandas' saved index */
        return KM_NAME_ID;
    bool numbered = ends_with(name, "#");
    while (name.size > 0 && strchr("#.:* ", name.bytes[name.size - 1]))
        name.size--;
    if (ends_with(name, "id") && parts_words(name, name.size - 2))
        return KM_NAME_ID;
    if (name.size > 2 && km_text_is((km_text){name.bytes, 2}, "id") && parts_words(name, 2))
        return KM_NAME_ID_OF;
    if (ends_with_any(name, words, KM_LENGTH(words)) || km_text_is(name, "bid") ||
        km_text_is(name, "mid") || km_text_is(name, "aid"))
        return KM_NAME_WORD;
    if (ends_with(name, "id"))
        return KM_NAME_MAYBE_ID;
    numbered |= ends_with_any(name, serials, KM_LENGTH(serials)) && !km_text_is(name, "number");
    return numbered ? KM_NAME_SERIAL : KM_NAME_PLAIN;
}

/* Whether `name` is `stem`, an underscore and a number. */
static bool is_numbered(km_text name, const char *stem)
{
    size_t size = strlen(stem), end = size + 1;
    while (end < name.size && isdigit((unsigned char)name.bytes[end]))
        end++;
    return end == name.size && end > size + 1 && name.bytes[size] == '_' &&
           km_text_is((km_text){name.bytes, size}, stem);
}

bool km_name_follows_label(const char *header_cell, const char *label)
{
    km_text name = km_text_trim(km_text_of(header_cell));
    size_t size = strlen(label);
    if (is_numbered(name, label))
        return true;
    /* The label is put before a name that the table already has. */
    if (name.size > size && name.bytes[size] == '_' &&
        km_text_is((km_text){name.bytes, size}, label))
        name = km_text_after(name, size + 1);
    return km_text_is(name, "distance") || is_numbered(name, "distance") ||
           is_numbered(name, "p") || km_text_is(name, "log_density");
}

void km_names_mark_own(const char *const *names, size_t count, const char *label, bool *own)
{
    bool in_run = false, after_label = false;
    for (size_t i = 0; i < count; i++) {
        km_text name = km_text_trim(km_text_of(names[i]));
        bool is_label = km_text_is(name, label);
        in_run = is_label || (in_run && km_name_follows_label(names[i], label) &&
                              (after_label || !km_text_is(name, "distance")));
        after_label = is_label;
        own[i] |= in_run;
    }
}
