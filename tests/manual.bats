#!/usr/bin/env bats
# The manual's commands run as printed. Those of km-sql(1) need servers, and run with the engines.

load helper

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    "$ROOT/scripts/demo-data" >customers.csv
    blobs 1600 4 16 >data.csv
    for name in train test big; do
        cp data.csv $name.csv
    done
    head -n 801 data.csv >today.csv
    km-pack -q --to npy -o data.npy data.csv
    cp data.npy embeddings.npy
}

# commands PAGE FIRST_SECTION: the literal displays of that section, as a reader sees them.
commands() {
    sed -n "/^\.Sh $2/,/^\.Sh /p" "$ROOT/man/$1" |
        sed -n -e '/^\.Bd -literal/,/^\.Ed/{/^\./!p}' -e 's/^\.Dl //p' | sed -e 's/\\e/\\/g' -e 's/\\&//g'
}

follow() {
    commands "$@" >commands.sh
    [ -s commands.sh ]
    bash -e commands.sh >output
}

@test "the jobs of km(7) give their results" {
    follow km.7 DESCRIPTION
    [ "$(shown customers.km .best_k)" = 4 ]
    [ "$(head -n 1 segments.csv)" = customer_id,zip,age,income,visits,spend,plan,cluster ]
    xmllint --noout segments.svg
    [ "$(wc -l <topics.csv)" -eq 1601 ]
    [ "$(km-pack -q --to csv centers.npy | grep -c '^-\?[0-9]')" -eq 64 ]
    [ "$(shown lists.km '.fits[0].clusters')" -eq 1024 ]
    [ "$(shown big.km '.fits[0].sizes | unique')" = '[100]' ]
    [ "$(wc -l <labels.csv)" -eq 1601 ]
}

@test "the examples of each tool's page run" {
    km-pack -q --shards 3 -o shards data.csv
    km-fit -q -k 4 -o customers.km customers.csv
    for tool in init step merge update fit eval show plot assign profile; do
        km-fit -q -k 8 -o model.km data.csv
        follow "km-$tool.1" EXAMPLES
    done
    follow km-prepare.7 EXAMPLES
}

@test "the README shows what the demo prints" {
    "$ROOT/scripts/demo-data" >customers.csv
    sed -n '/^...console$/,/^[^.]\{3\}$/p' "$ROOT/README.md" | sed -e 1d -e '$d' -e '/^\.\.\.$/d' >shown.txt
    sed -n 's/^\$ //p' shown.txt | bash -e >output 2>&1
    run -1 grep -Fxv -f output <(grep -v '^\$ ' shown.txt)
}
