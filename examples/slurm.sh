#!/bin/bash
# A fit on a Slurm cluster: the survey and each pass are a job array, run by slurm-map.sh.
# SHARD_DIR, MODEL and the current directory must be on a file system that the nodes share.
# Each task chooses its columns by itself, so shards should be .kmv files or have headers.
#
#     slurm.sh SHARD_DIR MODEL K [TASKS]

# Names reach the inner shell as variables, never as code.
# shellcheck disable=SC2016
set -euo pipefail
shards=$1 model=$2 k=$3 tasks=${4:-100}

map=$(dirname -- "$0")/slurm-map.sh
export map shards tasks

"$map" "$shards" "$tasks" km-init --survey -k "$k" | km-init -k "$k" |
    km-fit -c - -o "$model" --retries 2 --map '"$map" "$shards" "$tasks" km-step -c "$KM_MODEL"'
