#!/bin/bash
# The other route, usually the faster: export the rows once, fit them with km-fit, and put their
# labels back in a table segments(id, cluster). QUERY gives an integer column `id` and the features.
#
#     sql-export.sh postgres|sqlite|duckdb DATABASE QUERY K
#
#     sql-export.sh postgres shop 'SELECT id, age, income FROM customers' 8
#     sql-export.sh duckdb shop.duckdb "SELECT id, age, income FROM 'customers/*.parquet'" 8
set -euo pipefail
engine=$1 database=$2 query=$3 k=$4

table='BEGIN; CREATE TABLE IF NOT EXISTS segments (id bigint, cluster integer); DELETE FROM segments;'

# sqlite3 prints 15 digits. To keep all of a column x, select quote(x) AS x.
export_rows() {
    case $engine in
    postgres) psql -Xq -d "$database" -c "COPY ($query) TO STDOUT CSV HEADER" ;;
    sqlite) sqlite3 -csv -header "$database" "$query" ;;
    duckdb) duckdb "$database" "COPY ($query) TO '/dev/stdout' (FORMAT csv, HEADER)" ;;
    *) echo "$0: unknown engine $engine" >&2 && return 2 ;;
    esac
}

# From stdin, in one transaction. A row that was skipped for a missing value gets NULL.
import_labels() {
    case $engine in
    postgres)
        psql -Xq -d "$database" -v ON_ERROR_STOP=1 -c "$table" \
            -c 'COPY segments FROM STDIN CSV HEADER' -c COMMIT
        ;;
    sqlite)
        sqlite3 -bail "$database" "$table" '.import --csv --skip 1 /dev/stdin segments' \
            "UPDATE segments SET cluster = NULL WHERE cluster = ''; COMMIT"
        ;;
    duckdb) duckdb "$database" "$table COPY segments FROM '/dev/stdin' (HEADER); COMMIT" ;;
    esac
}

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# A client that dies looks like the end of the table. With pipefail, the script stops here.
export_rows | km-pack --id id -o "$work/rows.kmv"
km-fit -k "$k" -o "$work/model.km" "$work/rows.kmv"
km-assign -c "$work/model.km" -o "$work/labels.csv" "$work/rows.kmv"
import_labels <"$work/labels.csv"
km-show "$work/model.km"
