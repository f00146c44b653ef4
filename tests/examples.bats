#!/usr/bin/env bats
# The examples that need no engine beyond the shell, xargs and make.

load helper
load shards

setup_file() {
    make_shards
}

setup() {
    enter_awkward_directory
    PATH=$ROOT/examples:$PATH
    easy=$BATS_FILE_TMPDIR/easy
}

# Apart from any make that runs these tests.
make_fit() {
    env -u MAKEFLAGS -u MAKELEVEL make -f "$ROOT/examples/Makefile" -j 4 K=4 SHARDS="$1" "${@:2}"
}

@test "the index lists every example, and no other" {
    # shellcheck disable=SC2016 # the backquotes are Markdown
    diff <(grep '^| `' "$ROOT/examples/README.md" | cut -d '`' -f 2 | sort) \
        <(find "$ROOT/examples" -maxdepth 1 -type f ! -name README.md -printf '%f\n' | sort)
}

@test "a shell loop gives the labels of km-fit" {
    fits_shards loop.sh
}

@test "xargs gives the labels of km-fit" {
    fits_shards xargs.sh
}

@test "make gives the labels of km-fit" {
    for count in 1 7 "$(many_shards)"; do
        make_fit "$(shards "$count")" -s
        same_clusters model.km "$(table_for "$count")"
    done
}

@test "a broken shard stops each of them, and the old model stays" {
    broken_shards shards
    echo precious >model.km
    for example in loop.sh xargs.sh; do
        keeps_model $example shards model.km 4
        [[ $output == *ragged.csv:3* ]]
    done
    keeps_model make_fit shards
    [[ $output == *ragged.csv:3* ]]
}

@test "make resumes, and starts again when a shard changes or goes" {
    deal "$easy.csv" 7 shards
    printf 'id,x1,x2,x3\nextra,1,2,3\n' >shards/extra.csv
    make_fit shards -s
    run -0 make_fit shards
    [[ $output != *km-step* ]]

    rm model.km km-work/2.km km-work/2/3-*
    run -0 make_fit shards
    [ "$(grep -c '^km-step' <<<"$output")" = 1 ]
    [ "$(shown model.km .rows)" = 3001 ]

    echo another,4,5,6 >>shards/extra.csv
    make_fit shards -s
    [ "$(shown model.km .rows)" = 3002 ]
    rm shards/extra.csv
    make_fit shards -s
    same_clusters model.km easy
}

@test "the cron jobs give the labels of one run on the whole table" {
    for count in 1 7 "$(many_shards)"; do
        table=$BATS_FILE_TMPDIR/$(table_for "$count").csv
        head -n 41 "$table" | km-fit -q -k 4 -o old.km
        for job in refit decay; do
            cp old.km "$AWKWARD $job.km"
        done
        cron-refit.sh "$AWKWARD refit.km" 3000 cat "$(shards "$count")"/*
        km-fit -q --from old.km "$table" | km-assign -c - "$table" >expected
        km-assign -c "$AWKWARD refit.km" "$table" | cmp - expected
        cron-decay.sh "$AWKWARD decay.km" 0.5 3000 cat "$(shards "$count")"/*
        km-step -c old.km "$table" | km-update --decay 0.5 -c old.km >whole.km
        cmp <(km-assign -c "$AWKWARD decay.km" "$table") <(km-assign -c whole.km "$table")
        same "$(shown "$AWKWARD decay.km" .rows)" "$(shown whole.km .rows)"
    done
}

@test "the cron jobs survive nights with an empty or broken export" {
    export rows=$easy.csv TMPDIR=$PWD/tmp
    mkdir tmp
    # shellcheck disable=SC2016 # each is a script
    nights=(
        true
        'head -n 1 "$rows"'
        'head -n 100 "$rows"'
        'cat "$rows"; exit 1'
        'head -n 2500 "$rows"; kill -KILL $$'
        'head -c -20 "$rows"'
        'gzip <"$rows" | head -c -9'
        'cut -d , -f 1-3 "$rows"'
        'echo "<html>502 Bad Gateway</html>"'
    )
    for job in 'cron-refit.sh model.km 2000' 'cron-decay.sh model.km 1 2000'; do
        read -ra job <<<"$job"
        head -n 41 "$rows" | km-fit -q -k 4 -o model.km
        for night in "${nights[@]}"; do
            keeps_model "${job[@]}" sh -c "$night"
        done
        run -0 "${job[@]}" cat "$rows"
        [ -z "$output$(ls -A tmp)" ]
        [ "$(shown model.km .rows)" -ge 3000 ]
    done
    keeps_model "${job[@]}" cat "$rows"
    [[ $output == *'already folded'* ]]
}

@test "overlapping cron jobs lose no batch" {
    printf 'x\n0\n' | km-fit -q -k 1 -o model.km
    for value in {1..12}; do
        cron-decay.sh model.km 1 1 printf 'x\n%d\n' "$value" &
    done
    wait
    near "$(shown model.km '[.rows, .fits[0].centers]')" '[13, 6]'
}

@test "Fashion-MNIST is clustered from its gzip file" {
    [ -d /usr/share/datasets/fashion-mnist ] || skip "install dataset-fashion-mnist"
    [ -z "${KM_SANITIZED:-}" ] || skip "too slow under a sanitizer"
    fashion-mnist.sh model.km >table
    [ "$(shown model.km '[.rows, (.columns | length)]')" = '[60000,784]' ]
    # scikit-learn's best of ten starts.
    near "$(shown model.km '.fits[0].objective')" 1.24497e11 0.01
    [ "$(awk 'NR > 1 { sum += $2 } END { print NR - 1, sum }' table)" = '10 60000' ]
    # Were pictures and labels paired wrongly, this would be near 10%.
    awk 'NR > 1 { right += $2 * $3 / 100 } END { exit right / 60000 < 0.5 }' table
    grep -q '% trouser$' table
}
