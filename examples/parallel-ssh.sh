#!/bin/bash
# A fit over several machines. Each has km on its PATH and shards of its own in REMOTE_DIR. Only a
# sample, the model and the states travel.
#
#     parallel-ssh.sh HOST_FILE REMOTE_DIR MODEL K
#
# HOST_FILE has an ssh destination on each line. Set $PARALLEL_SSH to give ssh options.
# Each host chooses its columns by itself, so shards should be .kmv files or have headers.

# Names reach the inner shells as variables and arguments, never as code.
# shellcheck disable=SC2016
set -euo pipefail
hosts=$(realpath -- "$1") shards=$2 model=$3 k=$4
export hosts shards

surveys=$(mktemp)
trap 'rm -f "$surveys"' EXIT

# Later passes are checked against this first read, so it must not start until every host is in.
parallel --sshloginfile "$hosts" --onall --link 'km-init --survey -k {1} -- {2}/*' \
    ::: "$k" ::: "$shards" >"$surveys"

# The model goes to each host's home, under its own short name.
km-init -k "$k" "$surveys" | km-fit -c - -o "$model" --retries 2 --map '
    cd "${KM_MODEL%/*}" && name=${KM_MODEL##*/} &&
        parallel --sshloginfile "$hosts" --onall --basefile "$name" --cleanup \
            "km-step -c $name -- {}/*" ::: "$shards"'
