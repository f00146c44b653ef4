#!/usr/bin/env bats
# The same bytes however a fit is run or sharded, and no silent loss.

load helper

# More rows than the sample holds, so that seeding takes passes; overlapping, so that moves follow.
setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    blobs 40000 5 6 3 7 >rows.csv
    head -n 1 rows.csv >header
    tail -n +2 rows.csv | split -n r/3 - part
    for part in a b c; do
        cat header "parta$part" >"$part.csv"
    done
    km-fit -q -k 6 -o whole.km rows.csv
}

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    set -o pipefail
    ln -s "$BATS_FILE_TMPDIR"/{rows,a,b,c}.csv "$BATS_FILE_TMPDIR"/{header,whole.km} .
}

# finish MODEL SHARD...: the shell loop, with one km-step per shard.
finish() {
    local model=$1 shard
    shift
    while km-eval --pending -c "$model"; do
        for shard; do
            km-step -c "$model" "$shard"
        done | km-update -q -c "$model" -o "$model" || return
    done
}

@test "the shell loop gives the bytes of km-fit" {
    local options
    for options in '-k 6' '-k 2-4,9 --restarts 2 --max-iter 6' '-k 5 --init kmeans-parallel --max-iter 4' '-k 2500 --max-iter 3 --init random'; do
        read -ra options <<<"$options"
        km-init -q "${options[@]}" -o loop.km <rows.csv
        finish loop.km rows.csv
        km-fit -q "${options[@]}" rows.csv | cmp - loop.km
    done
}

@test "the loop and km-fit agree where gaps are filled" {
    awk -F, -v OFS=, 'NR % 7 == 0 { $2 = "" } 1' rows.csv >gaps.csv
    km-init -q -k 9 --missing mean -o loop.km gaps.csv
    finish loop.km gaps.csv
    km-fit -q -k 9 --missing mean gaps.csv | cmp - loop.km
}

@test "threads, pipes and caches do not change a byte" {
    km-fit -q -k 6 -j 1 rows.csv | cmp - whole.km
    km-fit -q -k 6 -j 5 --memory 0 rows.csv | cmp - whole.km
    km-fit -q -k 6 --memory 300K < <(cat rows.csv) | cmp - whole.km
    km-fit -q -k 3000 --max-iter 3 --init random -j 1 rows.csv >many.km
    km-fit -q -k 3000 --max-iter 3 --init random -j 4 rows.csv | cmp - many.km
}

@test "the instruction set does not change a byte" {
    for isa in $(instruction_sets); do
        KM_ISA=$isa km-fit -q -k 6 rows.csv | cmp - whole.km
    done
    [ "$isa" != scalar ]
}

@test "skipped and weightless rows do not shift the blocks" {
    awk 'NR % 1000 == 0 { print "NA,1,1,1,1" } 1' rows.csv | km-fit -q -k 6 >gaps.km
    same "$(shown gaps.km .fits)" "$(shown whole.km .fits)"
    awk 'NR == 1 { print $0 ",w"; next } NR % 999 == 0 { print "1e9,1,1,1,1,0" } { print $0 ",1" }' \
        rows.csv | km-fit -q -k 6 --weight w >weighted.km
    same "$(shown weighted.km .fits)" "$(shown whole.km .fits)"
}

@test "states merge to the same bytes in any order and any grouping" {
    km-init -q -k 6 -o m.km rows.csv
    for shard in a b c; do
        km-step -c m.km -o "$shard.state" "$shard.csv"
    done
    km-merge a.state b.state c.state >all.state
    cat c.state a.state b.state | km-merge | cmp - all.state
    km-merge c.state b.state | km-merge - a.state | cmp - all.state
    km-update -c m.km all.state >next.km
    km-update -c m.km b.state a.state c.state | cmp - next.km
}

@test "sums of very different sizes merge the same in any order" {
    printf '0.0\n' >center.csv
    local i values=(1e40 0.3 -1e40 7e-30 12345.678)
    for i in "${!values[@]}"; do
        echo "${values[i]}" | km-step -q -c center.csv >"$i.state"
    done
    km-merge {0,1,2,3,4}.state >all.state
    km-merge {3,1,4,2,0}.state | cmp - all.state
    km-merge {2,0,4,3,1}.state | cmp - all.state
}

@test "shards and row order do not change a byte" {
    local options shard
    (cat header && tail -n +2 rows.csv | tac) >reversed.csv
    for options in '' '--metric cosine' '--metric mahalanobis' '--metric standardized --weight x5'; do
        read -ra options <<<"-k 6 --max-iter 7 $options"
        for shard in rows reversed a b c; do
            awk -F, -v OFS=, 'NR > 1 { $1 = sprintf("%.6f", $1 + 1e7); $5 *= $5 } 1' "$shard.csv" >"$shard.far"
        done
        km-fit -q "${options[@]}" -o one.km rows.far
        km-fit -q "${options[@]}" reversed.far | cmp - one.km
        for shard in b.far header a.far /dev/null c.far; do
            km-init -q --survey "${options[@]}" "$shard"
        done | km-merge | km-init -q "${options[@]}" -o m.km
        finish m.km c.far /dev/null b.far a.far
        cmp m.km one.km
    done
}

@test "a finished model's sizes are those of km-assign" {
    km-fit -q -k 6 --init random --max-iter 2 -o m.km rows.csv
    sizes=$(km-assign -c m.km rows.csv | awk -F, 'NR > 1 { n[$2]++ } END { for (c = 0; c < 6; c++) print n[c] }')
    [ "$(shown m.km '.fits[0].sizes[]')" = "$sizes" ]
}

@test "a lost, repeated, swapped, cut or changed shard is refused by name" {
    km-init -q -k 6 -o m.km rows.csv
    cp m.km before.km
    for shard in a b c; do
        km-step -c m.km -o "$shard" "$shard.csv"
    done
    head -n -1 c.csv | km-step -c m.km -o cut
    sed '5s/[0-9]$/&1/' c.csv | km-step -c m.km -o changed
    # The same values in every column, but two rows have traded one.
    awk -F, -v OFS=, 'NR == 2 { held = $0; x = $1; next }
        NR == 3 { y = $1; $1 = x; print; $0 = held; $1 = y } 1' c.csv | km-step -c m.km -o traded

    refused 'row count check failed.*lost' km-update -c m.km -o m.km a b
    refused 'row count check failed.*repeated' km-update -c m.km -o m.km a b c a
    refused 'row count check failed.*cut' km-update -c m.km -o m.km a b cut
    refused 'fingerprint check failed' km-update -c m.km -o m.km a b b
    refused 'fingerprint check failed' km-update -c m.km -o m.km a b changed
    refused 'fingerprint check failed' km-update -c m.km -o m.km a b traded
    cmp m.km before.km
}

@test "a state from another pass or model is refused" {
    km-init -q -k 6 -o m.km rows.csv
    km-step -c m.km -o old rows.csv
    km-update -c m.km -o m.km old
    refused 'model check failed.*earlier iteration' km-update -c m.km old
    km-step -c m.km -o new a.csv
    refused 'model check failed.*earlier iteration' km-merge new old
    km-init -q -k 6 --seed 1 -o other.km rows.csv
    refused 'model check failed.*different model' km-update -c other.km old
}

@test "--expect-rows guards the first read" {
    printf 'a,w\n1,1\nNA,1\n3,0\n4,2\n' >four.csv
    km-fit -q -k 1 --weight w --expect-rows 4 four.csv >/dev/null
    km-init -q -k 1 --expect-rows 3- four.csv >/dev/null
    refused 'has 4 rows, not 3' km-fit -k 1 --expect-rows 3 four.csv
    refused 'has 4 rows, not at least 5' km-init -k 1 --expect-rows 5- four.csv
}

@test "memory does not grow with the rows" {
    [ -z "${KM_SANITIZED:-}" ] || skip "sanitizers reserve address space"
    # 400 MB of rows through a pipe, in an address space of half that.
    rows() { head -c 400000000 /dev/zero; }
    ulimit -v 200000
    export MALLOC_ARENA_MAX=1
    rows | km-init -q -j 2 -k 1 --format f32 --dim 20 -o m.km
    rows | km-step -j 2 -c m.km --format f32 --dim 20 | km-update -c m.km -o m.km
    [ "$(shown m.km .rows)" = 5000000 ]
}

@test "binned sums and samples do not depend on order" {
    "$KM_BUILD/checks/merging"
}
