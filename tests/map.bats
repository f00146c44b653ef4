#!/usr/bin/env bats
# Passes that run elsewhere, runs that overlap, and fits that are broken off.

# Commands for --map are scripts, whose variables the inner shell expands.
# shellcheck disable=SC2016

load helper

# From random rows, groups that overlap take many moves.
setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    blobs 2000 3 5 2 5 >rows.csv
    head -n 1001 rows.csv >a.csv
    tail -n 1000 rows.csv >b.csv
    km-init -q -k 5 --init random --max-iter 6 -o start.km rows.csv
    km-fit -q -k 5 --init random --max-iter 6 -o whole.km rows.csv
}

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    set -o pipefail
    cp "$BATS_FILE_TMPDIR"/* .
}

# flaky RUNS SCRIPT: a command that runs SCRIPT on the runs that match RUNS, and else a true pass.
flaky() {
    rm -f runs
    echo 'echo >>runs; step() { km-step -c "$KM_MODEL" "$@"; }
        case $(wc -l <runs) in '"$1) $2"' ;; *) step rows.csv | tee last.state ;; esac'
}

# Pairs of a pass that goes wrong, and what must be said of it.
failures=(
    'exit 3' 'exited with status 3'
    'step rows.csv; false' 'exited with status 1'
    'step rows.csv; kill -KILL $$' 'killed by signal 9'
    'true' 'empty where a state was expected'
    'step a.csv' 'row count check failed.*lost'
    'step rows.csv; step a.csv' 'row count check failed.*repeated'
    'step a.csv; step a.csv' 'fingerprint check failed'
    'cat last.state' 'model check failed.*earlier iteration'
    'step a.csv; cat last.state' 'model check failed'
    'head -c 300 last.state' 'cut short'
    'echo Welcome; step rows.csv' 'expected a state'
)

@test "--map gives the bytes of km-fit, and leaves only the model" {
    mkdir out
    km-fit -c start.km -o out/m.km --map 'cd / && km-step -c "$KM_MODEL" "$OLDPWD/rows.csv"'
    cmp out/m.km whole.km
    [ "$(ls -A out)" = m.km ]
    TMPDIR=out km-fit -c start.km --map 'km-step -c "$KM_MODEL" rows.csv' | cmp - whole.km
    [ "$(ls -A out)" = m.km ]
}

@test "a failed, short, stale or killed pass keeps the last good model" {
    km-step -c start.km rows.csv | km-update -c start.km -o good.km
    km-step -c good.km rows.csv | km-update -c good.km -o good.km
    mkdir out
    echo precious >out/m.km
    set -- "${failures[@]}"
    while (($#)); do
        refused "$2.*last good model is out/m.km.checkpoint" \
            km-fit -c start.km -o out/m.km --map "$(flaky 3 "$1")"
        [ "$(cat out/m.km)" = precious ]
        cmp out/m.km.checkpoint good.km
        rm out/m.km.checkpoint
        [ "$(ls -A out)" = m.km ]
        shift 2
    done
}

@test "--retries repeats each of those passes" {
    set -- "${failures[@]}"
    while (($#)); do
        km-fit -c start.km --retries 1 --map "$(flaky 3 "$1")" 2>err | cmp - whole.km
        grep -q "$2.*retry 1 of 1" err
        shift 2
    done
}

@test "--retries counts for each pass, and has an end" {
    km-fit -c start.km --retries 2 --map "$(flaky '2|3|5|6' false)" | cmp - whole.km
    refused 'status 1' km-fit -c start.km --retries 2 --map "$(flaky '2|3|4' false)"
    [ "$(wc -l <runs)" = 4 ]
}

@test "after SIGKILL in a --map pass, the checkpoint ends in the same bytes" {
    run -137 km-fit -c start.km -o m.km --map "$(flaky 4 'kill -KILL $PPID')"
    [ ! -e m.km ]
    km-fit -c m.km.checkpoint -o m.km --map "$(flaky 0 false)"
    cmp m.km whole.km
    [ "$(wc -l <runs)" = 4 ]
    [ ! -e m.km.checkpoint ]
}

@test "after SIGKILL in a local fit, the checkpoint ends in the same bytes" {
    blobs 30000 4 1 >noise.csv
    for method in kmeans gmm; do
        options=(-q -j 1 -k 60 --method "$method" --init random --tol 0 --max-iter 40)
        echo precious >m.km
        # Rows that come late make a checkpoint due at once, however fast the passes are.
        command km-fit "${options[@]}" -o m.km < <(sleep 0.3; cat noise.csv) &
        until [ -e m.km.checkpoint ]; do kill -0 $!; done
        kill -KILL $!
        wait $! || true
        [ "$(cat m.km)" = precious ]
        km-fit -q -c m.km.checkpoint -o m.km noise.csv
        km-fit "${options[@]}" noise.csv | cmp - m.km
    done
}

@test "a km-fit that is stopped stops its command" {
    mkfifo alive
    command km-fit -c start.km --map 'exec sleep 60 9>alive' &
    exec 8<alive
    kill $!
    timeout 20 cat <&8
}

@test "a checkpoint is as private as its model" {
    install -m 600 /dev/null m.km
    umask 022
    refused 'status 1' km-fit -c start.km -o m.km --map false
    [ "$(stat -c %a m.km.checkpoint)" = 600 ]
}

@test "states that interleave in a shared pipe are refused, with the cause" {
    km-init -q -k 1500 --init random -o wide.km rows.csv
    # Writers take turns by the page, or by several.
    for piece in 4096 16384; do
        for shard in a b; do
            km-step -c wide.km $shard.csv | split -b $piece --additional-suffix=.$shard - "$piece-"
        done
        cat "$piece"-* >mixed
        refused 'checksum error.*interleave.*one file per shard' km-merge mixed
    done
}

@test "of overlapping --decay runs, each is folded in or refused" {
    printf 'x\n0\n' | km-fit -q -k 1 -o m.km
    for value in {1..24}; do
        { echo "$value" | km-step -c m.km | command km-update --decay 1 -c m.km -o m.km &&
            echo "$value" >>folded; } 2>>refusals &
    done
    wait
    near "$(shown m.km '[.rows, .fits[0].centers]')" "$(jq -s '. + [0] | [length, add / length]' folded)"
    [ "$(grep -c 'model check failed' refusals)" = $((24 - $(wc -l <folded))) ]
}

@test "a run waits for the one that is refitting its model" {
    printf 'x\n0\n10\n' | km-fit -q -k 2 -o m.km
    echo 1 | km-step -c m.km -o batch.state
    mkfifo slow
    command km-fit -q --from m.km -o m.km slow &
    exec 8>slow
    command km-update --decay 1 -c m.km -o m.km batch.state 2>late 8>&- &
    # With no moves, this run keeps the centers that it finds.
    printf 'x\n4\n6\n20\n' | command km-fit -q --from m.km --max-iter 0 -o m.km 8>&- &
    sleep 0.2
    [ "$(shown m.km '.fits[0].centers')" = '[[0],[10]]' ]
    printf 'x\n2\n12\n' >&8
    exec 8>&-
    wait
    grep -q 'model check failed' late
    [ "$(shown m.km '[.rows, .fits[0].centers]')" = '[3,[[2],[12]]]' ]
}

@test "km-merge takes 10,000 states in flat memory" {
    km-init -q -k 100 --init random -o m.km rows.csv
    km-step -c m.km -o 1.state rows.csv
    [ "$(stat -c %s 1.state)" -gt 6000 ]
    for _ in {1..100}; do echo 1.state; done | xargs cat >100.state
    # Even 60 MB of states would not fit in this address space.
    [ -n "${KM_SANITIZED:-}" ] && limit=unlimited || limit=20000
    for _ in {1..100}; do echo 100.state; done | xargs cat | (ulimit -v "$limit" && km-merge) >piped
    mapfile -t names < <(yes 1.state | head -n 10000)
    (ulimit -v "$limit" -n 20 && km-merge "${names[@]}") | cmp - piped
    [ "$(shown piped .rows)" = 20000000 ]
}
