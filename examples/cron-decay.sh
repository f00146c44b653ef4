#!/bin/bash
# Folds one new batch into a finished model, whose past keeps the share DECAY of its weight. If the
# exporter fails, or gives a broken table, fewer than LEAST_ROWS rows or a recent batch again, the
# job fails and MODEL stays as it was.
#
#     cron-decay.sh MODEL DECAY LEAST_ROWS EXPORTER...
#
#     PATH=/usr/local/bin:/usr/bin:/bin
#     0 * * * * cron-decay.sh /srv/model.km 0.99 1000 psql -X --csv -c 'TABLE last_hour'
set -euo pipefail
model=$1 decay=$2 least_rows=$3
shift 3

# Through a file: in a pipe, an exporter that dies looks like the end of the table.
rows=$(mktemp)
trap 'rm -f "$rows"' EXIT
"$@" >"$rows"

# km-update refuses a state if the model has moved on since. Taking turns saves that batch.
exec 9>"$model.lock"
flock 9
km-step -q -c "$model" "$rows" |
    km-update -q --decay "$decay" --expect-rows "$least_rows-" -c "$model" -o "$model"
