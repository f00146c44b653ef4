#!/bin/bash
# A fit on all cores by xargs -P. Each shard gets a state file of its own, since large states
# would interleave in a shared pipe.
#
#     xargs.sh SHARD_DIR MODEL K

# Names reach the inner shells as variables and arguments, never as code.
# shellcheck disable=SC2016
set -euo pipefail
shards=$1 model=$2 k=$3

states=$(mktemp -d)
trap 'rm -rf "$states"' EXIT
export step='exec km-step -j1 -c "$KM_MODEL" -- "$1" >"$states/state-${1##*/}"'
export shards states

km-init -k "$k" -- "$shards"/* | km-fit -c - -o "$model" --map '
    printf "%s\0" "$shards"/* | xargs -0 -n 1 -P "$(nproc)" sh -c "$step" sh &&
        km-merge "$states"/*'
