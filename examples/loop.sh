#!/bin/bash
# A fit as a plain loop: step over the rows, update the model, repeat.
#
#     loop.sh SHARD_DIR MODEL K
set -euo pipefail
shards=$1 model=$2 k=$3

# Status 1 means finished. Any other failure must not pass for that.
pending() {
    km-eval --pending -c "$1" && return
    [ $? -eq 1 ] || exit 2
    return 1
}

next=$model.next
km-init -k "$k" -o "$next" -- "$shards"/*
while pending "$next"; do
    km-step -c "$next" -- "$shards"/* | km-update -c "$next" -o "$next"
done
mv -- "$next" "$model"
