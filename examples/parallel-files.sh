#!/bin/bash
# A fit by GNU parallel, one job per shard. parallel keeps each job's output together, so the
# states can share a pipe.
#
#     parallel-files.sh SHARD_DIR MODEL K

# parallel hands its command to a shell, so the model's path stays a variable until then.
# shellcheck disable=SC2016
set -euo pipefail
shards=$1 model=$2 k=$3

export step='km-step -j1 -c "$KM_MODEL" -- {}'
export shards

km-init -k "$k" -- "$shards"/* | km-fit -c - -o "$model" --map '
    printf "%s\0" "$shards"/* | parallel -0 --halt now,fail=1 "$step"'
