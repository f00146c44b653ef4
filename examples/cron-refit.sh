#!/bin/bash
# A nightly refit on a fresh export, with the clusters' numbers kept. If the exporter fails, or
# gives a broken table or fewer than LEAST_ROWS rows, the job fails and MODEL stays as it was.
#
#     cron-refit.sh MODEL LEAST_ROWS EXPORTER...
#
#     PATH=/usr/local/bin:/usr/bin:/bin
#     0 3 * * * cron-refit.sh /srv/model.km 100000 psql -X --csv -c 'TABLE customers'
set -euo pipefail
model=$1 least_rows=$2
shift 2

# Through a file: in a pipe, an exporter that dies looks like the end of the table.
rows=$(mktemp)
trap 'rm -f "$rows"' EXIT
"$@" >"$rows"

# km-fit guards the model itself. This lock only lets cron-decay.sh wait its turn.
flock -- "$model.lock" km-fit -q --from "$model" --expect-rows "$least_rows-" -o "$model" "$rows"
