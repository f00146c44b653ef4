#!/usr/bin/env bats
# The four promises, for each method on weighted rows.

load helper
load methods

OPTIONS=(-k 5 --weight w --max-iter 4)

# The rows fill three blocks, so that the order of adding could show.
setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    uneven 36000 | with_column w '0.5 + i % 3' >rows.csv
    km-pack -q --weight w -o rows.kmv rows.csv
    for part in 0 1 2; do
        awk -v part="$part" 'NR == 1 || NR % 7 % 3 == part' rows.csv >"shard$part.csv"
    done
    for method in "${METHODS[@]}"; do
        fit "$method" "${OPTIONS[@]}" -j1 -o "$method.km" rows.csv
    done
}

shared() {
    ln -s "$BATS_FILE_TMPDIR"/*.{csv,km,kmv} .
}

# loop MODEL FILE...: finishes the model, with a state for each file.
loop() {
    while km-eval --pending -c "$1"; do
        for file in "${@:2}"; do
            km-step -q -c "$1" "$file"
        done | km-update -q -c "$1" -o "$1" || return
    done
}

@test "memory does not grow with rows" {
    [ -z "${KM_SANITIZED:-}" ] || skip "sanitizers hold on to freed memory"
    shared
    peak_kb() {
        local copies
        mapfile -t copies < <(yes rows.kmv | head -n "$2")
        command time -f %M -o peak km-step -q -j2 -c "$1" -o state "${copies[@]}" && cat peak
    }
    for method in "${METHODS[@]}"; do
        # The larger input is 100 MB more, and its labels alone would be 8 MB more.
        [ "$(peak_kb "$method.km" 70)" -lt $(($(peak_kb "$method.km" 10) + 4096)) ]
    done
}

@test "same bytes for any threads, cache, or pipe" {
    shared
    for method in "${METHODS[@]}"; do
        fit "$method" "${OPTIONS[@]}" -j5 --memory 0 rows.csv | cmp - "$method.km"
        fit "$method" "${OPTIONS[@]}" -j2 < <(cat rows.csv) | cmp - "$method.km"
    done
}

@test "same bytes and labels on every instruction set" {
    shared
    for method in "${METHODS[@]}"; do
        extra=$([ "$method" = gmm ] && echo --probabilities || echo --distance)
        km-assign -q "$extra" -c "$method.km" rows.csv >labels.csv
        for isa in $(mixture 0); do
            KM_ISA=$isa fit "$method" "${OPTIONS[@]}" rows.csv | cmp - "$method.km"
            KM_ISA=$isa km-assign -q "$extra" -c "$method.km" rows.csv | cmp - labels.csv
        done
    done
}

@test "same bytes from the shell loop, and for any order of states" {
    shared
    for method in "${METHODS[@]}"; do
        km-init -q "$(method_option "$method")" "${OPTIONS[@]}" -o loop.km rows.csv
        loop loop.km rows.csv
        cmp loop.km "$method.km"
        for part in 0 1 2; do
            km-step -q -c loop.km -o "state$part" "shard$part.csv"
        done
        km-merge state0 state1 state2 | cmp - <(km-merge state2 state1 | km-merge - state0)
    done
}

@test "same clusters for any sharding and row order" {
    shared
    for method in "${METHODS[@]}"; do
        km-init -q "$(method_option "$method")" "${OPTIONS[@]}" -o loop.km shard{2,0,1}.csv
        loop loop.km shard{1,2,0}.csv
        near "$(figures loop.km)" "$(figures "$method.km")"
        km-assign -q -c loop.km rows.csv | cmp - <(km-assign -q -c "$method.km" rows.csv)
    done
}

@test "a lost, repeated, changed or stale shard is refused" {
    shared
    head -n 5 rows.csv | cut -d, -f1-5 >start.csv
    sed '2s/,[^,]*$/,9/' shard2.csv >reweighted.csv
    for method in "${METHODS[@]}"; do
        km-init -q "$(method_option "$method")" --from start.csv --weight w -o m.km rows.csv
        km-step -q -c m.km -o stale rows.csv
        km-update -q -c m.km -o m.km stale
        for name in shard0 shard1 shard2 reweighted; do
            km-step -q -c m.km -o "$name" "$name.csv"
        done
        refused 'rows' km-update -c m.km shard0 shard1
        refused 'rows' km-update -c m.km shard0 shard1 shard2 shard2
        refused 'fingerprint' km-update -c m.km shard0 shard1 reweighted
        refused 'model' km-update -c m.km stale
        km-update -q -c m.km -o m.km shard0 shard1 shard2
    done
}
