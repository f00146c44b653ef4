#include "table/columns/names.h"

#include <ctype.h>
#include <string.h>

#include "table/foreign.h"

enum { LONGEST_ENDING = 8 };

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

static bool ends_with(km_text name, const char *list)
{
    for (size_t size = 1; size <= name.size && size <= LONGEST_ENDING; size++)
        if (km_word_is_among(km_text_after(name, name.size - size), list))
            return true;
    return false;
}

km_name_kind km_name_classify(const char *header_cell)
{
    /* No values can tell amountpaid from customerid. */
    static const char words[] = "paid lipid acid valid solid fluid grid humid liquid rapid hybrid "
                                "covid roid loid noid void pyramid medicaid";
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
    if (ends_with(name, "id"))
        return km_word_is_among(name, "bid mid aid") || ends_with(name, words) ? KM_NAME_WORD
                                                                               : KM_NAME_MAYBE_ID;
    numbered |= ends_with(name, "no nr number key") && !km_text_is(name, "number");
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

/* Whether km-assign may write this name among the columns that follow the one called `label`. */
static bool follows_label(const char *header_cell, const char *label)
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
           is_numbered(name, "p") || km_text_is(name, "log_density") || km_text_is(name, "anomaly");
}

void km_names_mark_own(const char *const *names, size_t count, const char *label, bool *own)
{
    bool in_run = false, after_label = false;
    for (size_t i = 0; i < count; i++) {
        km_text name = km_text_trim(km_text_of(names[i]));
        bool is_label = km_text_is(name, label);
        in_run = is_label || (in_run && follows_label(names[i], label) &&
                              (after_label || !km_text_is(name, "distance")));
        after_label = is_label;
        own[i] |= in_run;
    }
}

void km_names_mark_appended(const char *const *names, size_t count, bool *own)
{
    km_names_mark_own(names, count, "cluster", own);
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first + 1; end < count && follows_label(names[end], names[first]);)
            end++;
        bool ranks = end > first + 3 && is_numbered(km_text_of(names[first + 2]), names[first]) &&
                     strcmp(names[first + 3], "distance_2") == 0;
        if (ranks || (end > first + 2 && strcmp(names[end - 1], "log_density") == 0))
            km_names_mark_own(names + first, end - first, names[first], own + first);
    }
}
