#!/bin/bash
# Labels shards in parallel, into one list per cluster: LIST_DIR/0.csv, 1.csv and so on, and
# skipped.csv for rows with missing values. A line holds a shard's path and a row's id or number.
# LIST_DIR appears whole or not at all, and must not hold files yet.
#
#     label-shards.sh SHARD_DIR MODEL LIST_DIR

# parallel hands its command to a shell, so the model's path stays a variable until then.
# shellcheck disable=SC2016
set -euo pipefail
shards=$1 model=$2 lists=${3%/}

work=$(mktemp -d -- "$lists.XXXXXX")
trap 'rm -rf -- "$work"' EXIT
mkdir -- "$work/lists"
export model work

printf '%s\0' "$shards"/* |
    parallel -0 -X --keep-order --halt soon,fail=1 \
        'km-assign -j1 -c "$model" --with-filename --no-output-header -- {}' |
    LC_ALL=C awk -F , '
        # After an odd number of quotes, the line break is part of a field.
        (quotes += gsub(/"/, "&")) % 2 { start = start $0 "\n"; next }
        {
            list = ENVIRON["work"] "/lists/" ($NF == "" ? "skipped" : $NF) ".csv"
            # Clusters may outnumber the files that a process can hold open.
            if (!(list in opened) && ++count % 200 == 0)
                for (name in opened) { close(name); delete opened[name] }
            opened[list]
            print start substr($0, 1, length($0) - length($NF) - 1) >>list
            start = ""
        }'
mv -T -- "$work/lists" "$lists"
