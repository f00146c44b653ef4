/* A cell of a table as a number, with the missing values that the reader of files knows. */
#include <ctype.h>

#include "sql/relation.h"

static const char *append(km_sql *sql, const char *list, const char *item)
{
    return list ? km_sql_piece(sql, "%s, %s", list, item) : item;
}

static const char *usual_words(km_sql *sql)
{
    const char *list = NULL;
    for (const char *const *word = km_missing_words; *word; word++) {
        char *capitals = (char *)km_sql_piece(sql, "%s", *word);
        for (char *at = capitals; *at; at++)
            *at = (char)toupper((unsigned char)*at);
        list = append(sql, list, km_sql_string(sql, capitals));
    }
    return list;
}

static const char *text_of(km_sql *sql, const char *cell)
{
    return km_sql_piece(sql, "CAST(%s AS %s)", cell, sql->dialect->text_type);
}

static const char *is_none_of(km_sql *sql, const char *cell, const char *words)
{
    return km_sql_piece(sql, "upper(trim(%s)) NOT IN (%s)", text_of(sql, cell), words);
}

static const char *number_of(km_sql *sql, const char *cell)
{
    return km_sql_expand(sql, sql->dialect->number, cell, is_none_of(sql, cell, usual_words(sql)));
}

const char *km_sql_cell_text(km_sql *sql, const km_request *na, const char *cell)
{
    const char *words = usual_words(sql);
    for (km_text list = na->na ? km_text_of(na->na) : (km_text){0}; list.bytes;) {
        km_text word = km_list_next(&list);
        const char *own = km_sql_string(sql, km_sql_piece(sql, "%.*s", (int)word.size, word.bytes));
        words = append(sql, words, km_sql_piece(sql, "upper(%s)", own));
    }
    return km_sql_piece(sql, "CASE WHEN %s THEN trim(%s) END", is_none_of(sql, cell, words),
                        text_of(sql, cell));
}

const char *km_sql_cell(km_sql *sql, const km_request *na, const char *cell, bool is_weight)
{
    const char *words = NULL, *values = NULL, *number = number_of(sql, cell);
    bool inexact = false;
    for (size_t i = 0; i < na->na_word_count; i++) {
        km_text word = na->na_words[i];
        const char *own = km_sql_piece(sql, "%.*s", (int)word.size, word.bytes);
        words = append(sql, words, km_sql_piece(sql, "upper(%s)", km_sql_string(sql, own)));
    }
    for (size_t i = 0; i < na->na_value_count; i++) {
        double value = na->na_values[i];
        if (is_weight && value >= 0)
            continue;
        values = append(sql, values, km_sql_number(sql, value));
        inexact |= (float)value != value;
    }
    /* A 32-bit real cannot hold -99.9, but is exported as that. */
    const char *exported = inexact ? number_of(sql, text_of(sql, cell)) : number;
    if (values)
        number =
            km_sql_piece(sql, "CASE WHEN %s NOT IN (%s) THEN %s END", exported, values, number);
    if (words)
        number =
            km_sql_piece(sql, "CASE WHEN %s THEN %s END", is_none_of(sql, cell, words), number);
    return number;
}
