#!/bin/bash
# Clusters a table where it lies. The model is stored as "segments", and the view `segments` gives
# each row's id and cluster. CLIENT reads SQL on stdin and prints CSV.
#
#     sql-in-database.sh DIALECT TABLE ID COLUMNS K CLIENT...
#
#     sql-in-database.sh postgres customers id age,income 8 psql -X --csv shop
#     sql-in-database.sh sqlite customers id age,income 8 sqlite3 -csv shop.db
#     sql-in-database.sh spark customers id age,income 8 sql-session.py send "$socket"
set -euo pipefail
dialect=$1 table=$2 id=$3 columns=$4 k=$5
shift 5
client=("$@")

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
model=$work/model.km

km-sql survey --dialect "$dialect" --table "$table" --id "$id" --columns "$columns" -k "$k" |
    "${client[@]}" | km-init -k "$k" -o "$model"

# Status 1 means finished. After any other failure, km-sql store refuses the model.
while km-eval --pending -c "$model"; do
    km-sql step --dialect "$dialect" --table "$table" -c "$model" |
        "${client[@]}" | km-update -c "$model" -o "$model"
done

km-sql store --dialect "$dialect" --name segments -c "$model" | "${client[@]}"
labels=$(km-sql assign --dialect "$dialect" --table "$table" -c "$model")
"${client[@]}" <<<"DROP VIEW IF EXISTS segments;"
"${client[@]}" <<<"CREATE VIEW segments AS $labels"
km-show "$model"
