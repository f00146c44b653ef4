#!/bin/sh
# Clusters a list column of Parquet shards, and writes each row's id and cluster as Parquet.
#
#     parquet-labels.sh SHARD_DIR COLUMN K LABELS.parquet
set -eu
shards=$1 column=$2 k=$3 labels=$4

km-fit -k "$k" --columns "$column" -- "$shards" |
    km-assign -c - --to parquet -o "$labels" -- "$shards"
