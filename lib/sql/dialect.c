#include "sql/dialect.h"

#include <string.h>

#include "base/buffer.h"
#include "base/memory.h"

#define FAILING_CAST "CAST($1 AS INTEGER) = 0"
/* A word becomes a value out of range, so that the error names its column. */
#define OR_WORD " WHEN $2 THEN 1e300 END"
/* NaN sorts above all numbers, and as text it is a missing word. A test of the type before
 * this is settled in planning, and spares numeric columns all of it. */
#define TRY_CAST " WHEN abs(TRY_CAST($1 AS DOUBLE)) < 1e300 THEN TRY_CAST($1 AS DOUBLE)" OR_WORD
/* A natural join takes a column from the left if it is there. Text compares with any type. */
#define BY_JOIN                                                                               \
    "(SELECT *, $2 AS km_weight FROM (SELECT *, 1 AS km_one FROM $1) AS t NATURAL LEFT JOIN " \
    "(SELECT 1 AS km_one, '1' AS $2) AS d) AS t"
#define DELETE "DELETE FROM $1 WHERE model = $2"
#define PSQL_SETUP "\\set ON_ERROR_STOP on\n\\set QUIET on\n"

static const km_sql_dialect dialects[] = {
    {
        .name = "sqlite",
        .name_quote = '"',
        .real_type = "REAL",
        .text_type = "TEXT",
        /* A cell may hold anything, and CAST turns any word into 0. */
        .number = "CASE WHEN CAST($1 AS NUMERIC) = $1 THEN CAST($1 AS REAL)" OR_WORD,
        .printed = "CASE WHEN $1 IS NOT NULL THEN printf('%!.18g', $1) END",
        .complaint = "json_extract('{}', $1) = 0",
        .least = "min",
        .least_arity = 100,
        .loose_columns = true,
        .array = "nullif($1, '')",
        .array_length = "json_array_length($1)",
        .element = "json_extract($1, '$[' || ($2 - 1) || ']')",
        .optional_weight = BY_JOIN,
        .fence = " LIMIT -1 OFFSET 0",
        .script_setup = ".bail on\n",
        .transactions = true,
        .forget = DELETE,
        .most_columns = 2000,
        .most_terms = 32768,
        .export = "sqlite3 -csv -header DB 'SELECT * FROM t'",
    },
    {
        .name = "postgres",
        .name_quote = '"',
        .string_prefix = "E",
        .escaped = "\\",
        .real_type = "float8",
        .text_type = "text",
        .literal = "'$1'::float8",
        .number = "CASE WHEN pg_typeof($1) NOT IN ('text', 'varchar', 'bpchar') OR $2 "
                  "THEN nullif(CAST($1 AS float8), 'NaN') END",
        .complaint = FAILING_CAST,
        .least = "least",
        .least_arity = 2048,
        .underflow_fails = true,
        /* A slice is unpacked once, not once per element, and starts at 1. */
        .array = "$1[:]",
        .array_length = "cardinality($1)",
        .element = "$1[$2]",
        /* A name that the inner query lacks is looked up in the outer one. */
        .optional_weight =
            "(SELECT 1 AS $2) AS d, LATERAL (SELECT *, $2 AS km_weight FROM $1) AS t",
        /* A plain 0 needs a cast, and the planner then rules out parallel workers. */
        .fence = " OFFSET '0'",
        .query_setup = PSQL_SETUP,
        /* Compiling takes longer than it saves, and the planner would sort the whole table. */
        .result_setup =
            PSQL_SETUP "SET jit = off;\nSET enable_sort = off;\nSET extra_float_digits = 3;\n",
        .script_setup = PSQL_SETUP,
        .transactions = true,
        .forget = "LOCK TABLE $1 IN EXCLUSIVE MODE;\n" DELETE,
        /* Of its 1,664, one goes to the key of a result's window. */
        .most_columns = 1663,
        .most_terms = 65536,
        .export = "psql -Xc '\\copy t TO STDOUT CSV HEADER'",
    },
    {
        .name = "duckdb",
        .name_quote = '"',
        .real_type = "DOUBLE",
        .text_type = "VARCHAR",
        .number = "CASE WHEN typeof($1) <> 'VARCHAR' THEN nullif(CAST($1 AS DOUBLE), CAST('NaN' AS "
                  "DOUBLE))" TRY_CAST,
        .complaint = FAILING_CAST,
        .least = "least",
        .least_arity = 2048,
        .array_length = "len($1)",
        .element = "$1[$2]",
        .optional_weight = BY_JOIN,
        .script_setup = ".bail on\n",
        .transactions = true,
        .forget = DELETE,
        .most_columns = 4096,
        .most_terms = 32768,
        .export = "duckdb -csv DB 'SELECT * FROM t'",
    },
    {
        .name = "spark",
        .name_quote = '`',
        /* Spark substitutes ${variables} before it parses. */
        .unquotable = "${",
        .escaped = "\\'{",
        .real_type = "DOUBLE",
        .text_type = "STRING",
        .number = "CASE WHEN typeof($1) <> 'string' THEN nanvl(CAST($1 AS DOUBLE), NULL)" TRY_CAST,
        .complaint = "CASE WHEN $1 IS NULL THEN false ELSE raise_error($1) END",
        .least = "least",
        .least_arity = 2048,
        .array_length = "array_size($1)",
        .element = "try_element_at($1, $2)",
        .optional_weight = BY_JOIN,
        /* Plain tables have no DELETE, but a partition can be dropped. */
        .table_options = " USING parquet PARTITIONED BY (model)",
        .forget = "ALTER TABLE $1 DROP IF EXISTS PARTITION (model = $2)",
        .most_columns = 2048,
        /* Planning grows with the square of a result's width: seconds here, minutes at 768. */
        .most_features = 256,
        .most_terms = 8192,
        .export = "duckdb -csv -c \"SELECT * FROM 't/*.parquet'\"",
    },
    {
        .name = "datafusion",
        .name_quote = '"',
        .real_type = "DOUBLE",
        .text_type = "VARCHAR",
        .number = "CASE" TRY_CAST,
        /* A union's rows take their types from whichever branch delivers first. */
        .nullable = "nullif($1, CAST('NaN' AS DOUBLE))",
        .complaint = FAILING_CAST,
        .least_arity = 8,
        .array_length = "array_length($1)",
        .element = "$1[$2]",
        .optional_weight = BY_JOIN,
        .forget = "CREATE OR REPLACE TABLE $1 AS SELECT * FROM $1 WHERE model <> $2",
        .most_columns = 2048,
        .most_terms = 8192,
        .export = "duckdb -csv -c \"SELECT * FROM 't/*.parquet'\"",
    },
};

const km_sql_dialect *km_sql_dialect_find(const char *name)
{
    for (size_t i = 0; name && i < KM_LENGTH(dialects); i++)
        if (strcmp(name, dialects[i].name) == 0)
            return &dialects[i];
    km_buffer names = {0};
    for (size_t i = 0; i < KM_LENGTH(dialects); i++)
        km_buffer_printf(&names, "%s%s", i ? ", " : "", dialects[i].name);
    km_fail("--dialect must be one of %s", km_buffer_string(&names));
}
