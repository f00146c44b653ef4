#!/usr/bin/env bats
# Whatever goes wrong, a run is right, or exits 2 with one line and the old files whole.
# tests/checks/faults.c does the runs and judges them.

load helper

# Small files are read; large ones are mapped, and give several threads work.
setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    printf 'id,a,b\np,0,0\nq,0,2\nr,10,0\ns,10,3\n' >rows.csv
    km-init -q -k 2 -o start.km rows.csv
    km-fit -q -k 2 -o done.km rows.csv
    km-step -c start.km -o pass.state rows.csv
    km-step -c done.km -o batch.state rows.csv
    km-init -q --survey -k 2 -o survey.state rows.csv
    km-pack -q -o rows.kmv rows.csv
    gzip -k rows.csv

    blobs 2000 2 2 | sed 1s/.*/a,b/ >medium.csv
    blobs 20000 2 2 | sed 1s/.*/a,b/ >large.csv
    km-pack -q -o large.kmv large.csv
    gzip -k large.csv
    "${PYTHON:-/usr/bin/python3}" -c 'import numpy as np
rows = np.loadtxt("large.csv", delimiter=",", skiprows=1)
np.save("large.npy", rows)
np.save("columns.npy", np.asfortranarray(rows))
rows[:9].astype(np.uint8).tofile("rows.u8")'
}

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    set -o pipefail
    cp "$BATS_FILE_TMPDIR"/* .
    mkdir out
    echo precious >out/result
    cp start.km out/start.km
    cp done.km out/done.km
    ulimit -c 0
    export KM_BUILD
}

need_shim() {
    [ -z "${KM_SANITIZED:-}" ] || skip "sanitizers intercept the same calls"
}

# Each tool, and each way to publish: over an old file, over the input model, and as a set.
small_runs=(
    'km-init -k 2 --init kmeans++ -o out/result rows.csv'
    'km-init -k 2 --init random -o out/result --expect-rows 1- survey.state survey.state'
    'km-step -c start.km -o out/result rows.csv.gz'
    'km-merge -o out/result pass.state pass.state'
    'km-update -c out/start.km -o out/start.km pass.state'
    'km-update --decay 0.5 -c out/done.km -o out/done.km batch.state'
    'km-fit --from out/done.km --memory 0 -o out/done.km rows.csv'
    'km-fit -c start.km -o out/result --map ./pass'
    'km-eval -c done.km -o out/result rows.kmv'
    'km-assign -c done.km -o out/result rows.csv'
    'km-show -o out/result done.km'
    'km-plot -c done.km -o out/result rows.csv'
    'km-profile -c done.km -o out/result rows.csv'
    'km-pack --shards 3 -o out rows.csv'
    'km-sql step --dialect sqlite --table t -c start.km -o out/result'
)

large_runs=(
    'km-init -k 2 --init random -o out/result large.csv'
    'km-step -c start.km large.csv.gz'
    'km-fit --from done.km --max-iter 1 --memory 0 -o out/result large.csv'
    'km-fit --from done.km --max-iter 1 -o out/result large.npy'
    'km-eval -c done.km -o out/result large.kmv'
    'km-assign -c done.km columns.npy'
    'km-plot -c done.km -o out/result large.npy'
    'km-pack --to npy large.kmv'
)

# sweep MODE ARGUMENT RUN...: the faults of that kind in every run. Some must come to pass.
sweep() {
    local mode=$1 argument=$2 line words count total=0
    shift 2
    # shellcheck disable=SC2016 # a script
    echo 'exec km-step -c "$KM_MODEL" rows.csv 2>/dev/null' | install /dev/stdin pass
    echo old | tee out/part-0000{0,2}.kmv >/dev/null
    for line; do
        read -ra words <<<"$line -q -j 2"
        count=$(faults "$mode" "$argument" "${words[@]}") || { echo "in: $line" && false; }
        total=$((total + count))
    done
    echo "$mode $argument: $total faults"
    [ "$total" -gt 0 ]
}

@test "every tool is among the runs" {
    diff <(printf '%s\n' "${small_runs[@]%% *}" | sort -u) <(ls "$KM_BUILD/bin")
}

@test "the judge tells a wrong result, a mess and a bad message" {
    echo data >file
    run -2 faults cut file cat file
    [[ $output == *'status is wrong'* ]]
    echo data >file
    run -2 faults cut file sh -c 'test -s file || { echo km-x: no >&2; : >out/.stray; exit 2; }'
    [[ $output == *'changed or left files'* ]]
    echo data >file
    run -2 faults cut file sh -c 'test -s file || { printf "km-x: a\nb\n" >&2; exit 2; }'
    [[ $output == *'not one line'* ]]
    need_shim
    run -2 faults shrink medium.csv dd if=medium.csv status=none
    [[ $output == *'wrong result'* ]]
}

@test "each read, write, fsync, close, rename and creation fails in turn" {
    need_shim
    for call in read write fsync close rename create; do
        sweep fail $call "${small_runs[@]}"
    done
}

@test "each allocation fails in turn" {
    need_shim
    sweep fail alloc "${small_runs[@]}" 'km-step -c start.km -o out/result large.csv'
}

@test "on large input, each mapping, thread, pread and write fails in turn" {
    need_shim
    for call in mmap thread pread write; do
        sweep fail $call "${large_runs[@]}"
    done
}

@test "interrupted and partial reads and writes change nothing" {
    need_shim
    sweep interrupt read "${small_runs[@]}"
    sweep interrupt write "${small_runs[@]}"
    sweep interrupt pread "${large_runs[@]:2:1}"
}

@test "a signal at any step of publishing leaves the old files or the new, and no others" {
    need_shim
    for call in create write fsync close rename; do
        sweep signal $call "${small_runs[@]}"
    done
}

@test "signals at random moments do the same, but that SIGKILL may leave a temporary file" {
    [ -z "${KM_SANITIZED:-}" ] || skip "too slow under a sanitizer"
    sweep kill 22 "${large_runs[@]}" "${small_runs[@]:4:4}"
}

@test "a cut or changed model is refused, and never taken for bare centers" {
    for damage in cut flip; do
        sweep $damage done.km 'km-assign -c done.km -o out/result rows.csv'
    done
    for at in 0 1 2 3 7; do
        cp done.km bad.km
        printf 7 | dd of=bad.km bs=1 seek=$at conv=notrunc status=none
        refused damaged km-assign -c bad.km rows.csv
    done
}

@test "a cut or changed state is refused" {
    for damage in cut flip; do
        sweep $damage pass.state 'km-update -c out/start.km -o out/start.km pass.state'
    done
}

@test "a cut or changed .kmv file is refused, and never taken for text or raw values" {
    km-fit -q -k 2 --format u8 --dim 3 -o raw.km rows.u8
    km-pack -q --format u8 --dim 3 -o packed rows.u8
    # Whole rows, were it raw like the model's table.
    [ $(($(stat -c %s packed) % 3)) = 0 ]
    for damage in cut flip; do
        sweep $damage rows.kmv 'km-eval -c done.km -o out/result rows.kmv'
        sweep $damage packed 'km-eval -c raw.km -o out/result packed'
    done
}

@test "an input that shrinks while it is read is noticed" {
    need_shim
    sweep shrink medium.csv 'km-init --survey -k 2 -o out/result medium.csv'
    sweep shrink large.csv 'km-init --survey -k 2 -o out/result large.csv'
    for input in large.csv.gz large.kmv columns.npy; do
        sweep shrink $input "km-step -c start.km -o out/result $input"
    done
    sweep shrink large.npy 'km-fit --from done.km --max-iter 1 -o out/result large.npy'
}

@test "a full \$TMPDIR is named, and nothing is left in it" {
    unshare -rm true || skip "needs a mount namespace"
    mkdir small
    # shellcheck disable=SC2016 # a script
    cramped() {
        TMPDIR=small unshare -rm sh -c \
            'mount -t tmpfs -o size=64k km small && "$@"; code=$?; ls -A small >left; exit $code' - "$@"
    }
    for line in 'km-fit -k 2 --memory 0 -o out/result' 'km-pack -o out/t.npy.zst' 'km-pack --shards 2 -o out'; do
        read -ra words <<<"$line"
        refused 'temporary file in small .*No space left' cramped "${words[@]}" < <(cat large.csv)
        [ ! -s left ]
    done
    refused 'No space left' cramped km-step -c start.km < <(cat columns.npy)
    [ "$(cat out/result)" = precious ]
    [ "$(find out -type f | wc -l)" = 3 ]
}

@test "the limit on file size is an error like any other" {
    refused 'out/result: File too large' prlimit --fsize=1000 km-pack -q -o out/result large.csv
    [ "$(cat out/result)" = precious ]
    [ "$(find out -type f | wc -l)" = 3 ]
}

@test "| head ends quietly, whether or not SIGPIPE is ignored" {
    km-fit -q -k 3000 --init random --max-iter 0 -o many.km large.csv
    export TMPDIR=out
    for line in 'km-assign -c done.km large.csv' 'km-pack --to csv large.kmv' 'km-show --json many.km' \
        'km-fit --from many.km --max-iter 0 large.csv' 'km-sql step --dialect duckdb --table t -c many.km'; do
        read -ra words <<<"$line -q"
        for disposition in default:141 ignore:2; do
            code=0
            env "--${disposition%:*}-signal=PIPE" "${words[@]}" 2>err | head -c 1 >/dev/null || code=$?
            [ "$code" = "${disposition#*:}" ] || { echo "$line: exit $code" && false; }
            [ ! -s err ]
        done
    done
    [ "$(find out -type f | wc -l)" = 3 ]
}
