#!/usr/bin/env bats
# scripts/bootstrap on pretend machines, whose PATH holds only what each test puts there.

load helper

# machine COMMAND...: the basic utilities, and those.
machine() {
    mkdir bin
    for name in cat cut dirname env grep paste sort "$@"; do
        ln -s "$(command -v "$name")" bin/
    done
}

fake() {
    printf '#!/bin/sh\n%s\n' "$2" >"bin/$1"
    chmod +x "bin/$1"
}

bootstrap() {
    env -i PATH="$PWD/bin" "$ROOT/scripts/bootstrap" "$@"
}

@test "without apt, bootstrap lists what is missing and stops" {
    machine awk
    run -2 bootstrap demo
    [[ $output == *": gcc libc6-dev libcsv-dev libjansson-dev libsimde-dev libutf8proc-dev"* ]]
    [[ $output != *awk* ]]
}

@test "with apt, bootstrap installs only what is missing, through sudo unless root" {
    machine awk
    fake cc '! grep csv.h'
    fake apt-get "echo \"\$*\" >>'$PWD/apt.log'"
    fake sudo "echo >>'$PWD/sudo.log'; exec \"\$@\""
    fake id 'echo 0'
    bootstrap need build
    [[ $(tail -n 1 apt.log) == *"install -y --no-install-recommends libcsv-dev make" ]]
    [ ! -e sudo.log ]
    fake id 'echo 1000'
    bootstrap need build
    [ "$(wc -l <sudo.log)" -eq 2 ]
    rm bin/sudo
    run -2 bootstrap need build
    [[ $output == *"as root"*"apt-get install libcsv-dev make" ]]
}

@test "bootstrap leaves apt alone when nothing is missing" {
    machine awk make
    fake cc 'exit 0'
    fake apt-get 'exit 1'
    run -0 bootstrap need build
    [ -z "$output" ]
}

@test "bootstrap fetches libduckdb from conda-forge to where km looks for it, once" {
    machine
    run -1 env -i PATH="$PWD/bin" HOME="$PWD" "$ROOT/scripts/bootstrap" parquet
    [[ $output == *"need libduckdb"* ]]
    fake micromamba "echo \"\$*\" >>'$PWD/conda.log'"
    env -i PATH="$PWD/bin" HOME="$PWD" "$ROOT/scripts/bootstrap" parquet
    install -D /dev/null .local/share/km/duckdb/lib/libduckdb.so
    env -i PATH="$PWD/bin" HOME="$PWD" "$ROOT/scripts/bootstrap" parquet
    same "$(cat conda.log)" \
        "create -q -y -p $PWD/.local/share/km/duckdb --override-channels -c conda-forge libduckdb>=1.3"
}

@test "the demo finds the four groups in its table" {
    run -0 "$ROOT/scripts/demo" "$KM_BUILD"
    [[ $output == *"The best k is 4"* ]]
    xmllint --noout "$KM_BUILD/demo/customers.svg"
}

@test "the check of layers refuses an include of a later layer, and intrinsics out of place" {
    mkdir -p lib/table
    printf '#include "base/text.h"\n#include "table/scan.h"\n' >lib/table/good.c
    printf '#include "model/model.h"\n#include <immintrin.h>\n' >lib/table/bad.c
    "$ROOT/scripts/check-layers" lib/table/good.c
    run -1 "$ROOT/scripts/check-layers" lib/table/good.c lib/table/bad.c
    [ "${lines[0]}" = "lib/table/bad.c:1: table may not use model, a later layer" ]
    [ "${lines[1]}" = "lib/table/bad.c:2: intrinsics belong in lib/kernel" ]
}
