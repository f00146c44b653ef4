#!/usr/bin/env bats
# The examples that use GNU parallel on this machine.

load ../helper
load ../shards

setup_file() {
    make_shards
}

setup() {
    enter_awkward_directory
    PATH=$ROOT/examples:$PATH
    export PARALLEL_HOME=$BATS_FILE_TMPDIR/parallel
    mkdir -p "$PARALLEL_HOME"
    easy=$BATS_FILE_TMPDIR/easy
}

@test "parallel over shard files gives the labels of km-fit" {
    fits_shards parallel-files.sh
}

@test "parallel --pipepart gives the labels of km-fit" {
    # km-step, but for keeping a list of its runs.
    mkdir bin
    # shellcheck disable=SC2016 # a script
    printf '#!/bin/sh\necho >>runs\nexec "$KM_BUILD/bin/km-step" "$@"\n' | install /dev/stdin bin/km-step
    export KM_BUILD
    for count in 1 7 "$(many_shards)"; do
        table=$(table_for "$count")
        # Blank lines make parts with no rows.
        { cat "$BATS_FILE_TMPDIR/$table.csv" && printf '%50000s' '' | tr ' ' '\n'; } >"$AWKWARD.csv"
        size=$(stat -c %s "$AWKWARD.csv")
        rm -f runs
        PATH=$PWD/bin:$PATH parallel-pipepart.sh "$AWKWARD.csv" model.km 4 $((size / count + 1))
        same_clusters model.km "$table"
        [ "$(wc -l <runs)" -ge $((2 * count * 9 / 10)) ]
    done
}

@test "a broken shard stops parallel, and the old model stays" {
    broken_shards shards
    echo precious >model.km
    keeps_model parallel-files.sh shards model.km 4
    [[ $output == *ragged.csv:3* ]]
    run ! label-shards.sh shards "$easy.km" lists
    [[ $output == *ragged.csv:3* ]]
    same "$(ls -A)" "$(printf 'model.km\nshards')"
}

@test "labelling shards lists each row under its cluster of km-fit" {
    for count in 1 7 "$(many_shards)"; do
        whole=$BATS_FILE_TMPDIR/$(table_for "$count")
        cp "$whole.km" "$AWKWARD.km"
        label-shards.sh "$(shards "$count")" "$AWKWARD.km" "$AWKWARD $count"
        [ "$(cd "$AWKWARD $count" && echo *)" = '0.csv 1.csv 2.csv 3.csv' ]
        for cluster in 0 1 2 3; do
            sed "s/.*,//; s/\$/,$cluster/" "$AWKWARD $count/$cluster.csv"
        done | sort | cmp - <(tail -n +2 "$whole.labels" | sort)
    done
}

@test "the lists keep awkward ids and skipped rows" {
    mkdir shards
    printf 'id,x\n"a,1\n""b"",0",0\nc,9\nd,\n' >'shards/one, "two".csv'
    printf 'x\n0\n9\n' >centers.csv
    label-shards.sh shards centers.csv lists
    file='"shards/one, ""two"".csv"'
    [ "$(cat lists/0.csv)" = "$file"$',"a,1\n""b"",0"' ]
    [ "$(cat lists/1.csv)" = "$file,c" ]
    [ "$(cat lists/skipped.csv)" = "$file,d" ]
}

@test "there may be more lists than open files" {
    mkdir shards
    { echo x && seq 0 599; } | tee centers.csv shards/a.csv >shards/b.csv
    (ulimit -n 256 && label-shards.sh shards centers.csv lists)
    [ "$(find lists -type f | wc -l)" = 600 ]
    [ "$(cat lists/* | wc -l)" = 1200 ]
    [ "$(xargs <lists/450.csv)" = 'shards/a.csv,451 shards/b.csv,451' ]
}
