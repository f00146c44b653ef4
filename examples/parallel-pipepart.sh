#!/bin/bash
# A fit by GNU parallel over the parts of one large text file. Parts end at line ends, so a table
# with line breaks inside quotes needs km-pack --shards instead.
#
#     parallel-pipepart.sh TABLE MODEL K [PART_SIZE]

# parallel hands its command to a shell, so the model's path stays a variable until then.
# shellcheck disable=SC2016
set -euo pipefail
table=$1 model=$2 k=$3 part_size=${4:-256M}

export step='km-step -j1 -c "$KM_MODEL"'
export table part_size

# km-fit repeats a failed pass. Under --pipepart, parallel's own --retries can drop a part.
km-init -k "$k" -- "$table" | km-fit -c - -o "$model" --retries 2 --map '
    parallel --pipepart -a "$table" --block "$part_size" --halt now,fail=1 "$step"'
