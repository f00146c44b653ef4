#!/usr/bin/env bats
# Every vector variant of a kernel against its plain C definition.

load helper

@test "kernels give the bits of their definitions on every instruction set" {
    local cases=400
    [ -z "${KM_SANITIZED:-}" ] || cases=40
    kernels "$cases" >ran
    instruction_sets | diff - ran
}

@test "so does a mixture's expectation step" {
    mixture 500 >ran
    instruction_sets | diff - ran
}

# fits_agree ROWS DIM K: neither the screens nor what they remember may change a byte.
fits_agree() {
    blobs "$1" "$2" "$3" 1 4 >rows.csv
    km-init -q -k "$3" --init random --max-iter 8 -o start.km rows.csv
    KM_ISA=scalar km-fit -q -j1 -c start.km -o plain.km rows.csv
    for memory in 0 100K 512M; do
        km-fit -q -j3 --memory "$memory" -c start.km -o fast.km rows.csv
        cmp plain.km fast.km
    done
}

@test "a fit that lays a grid or keeps Hamerly's bounds has the bytes of the plain C one" {
    fits_agree 30000 5 40
    awk 'BEGIN { for (i = 0; i < 1100000; i++) print i * 7919 % 1009 "," i % 1013 }' | km-pack -q >rows.kmv
    km-init -q -k 9 --init random --max-iter 2 -o start.km rows.kmv
    KM_ISA=scalar km-fit -q -c start.km -o plain.km rows.kmv
    km-fit -q -j3 -c start.km rows.kmv | cmp - plain.km
}

@test "labels and bounds beyond --memory go to a file, or are done without" {
    blobs 300000 4 30 1 6 | km-pack -q >rows.kmv
    km-init -q -k 30 --init random --max-iter 5 -o start.km rows.kmv
    km-fit -q -c start.km -o held.km rows.kmv
    for memory in 0 33333 700001; do
        km-fit -q -j3 --memory "$memory" -c start.km rows.kmv | cmp - held.km
    done
    TMPDIR=$PWD/absent km-fit -q --memory 0 -c start.km rows.kmv | cmp - held.km
}

@test "a fit that keeps its rows as integers, and bounds per tile, has the bytes of the plain C one" {
    fits_agree 2500 600 130
    fits_agree 4000 100 9
}

@test "sums that are corrected or merged have the bits of fresh ones" {
    local cases=300
    [ -z "${KM_SANITIZED:-}" ] || cases=50
    [ "$(kernel_sums "$cases")" -gt 0 ]
}

@test "a cluster that loses its far rows gets back the digits of the others" {
    # The rows at 1.2e6 change cluster late, and leave rows 1e-12 apart to themselves.
    awk 'BEGIN { for (i = 0; i < 300; i++) printf "%.17g,0\n", (i % 3 - 1) * 1e-12
        for (i = 0; i < 3; i++) print "1.2e6,0\n-1.2e6,0"
        split("3e6 2.1e6 1.3e6", far)
        for (i = 0; i < 60; i++) print far[i % 3 + 1] ",0\n-" far[i % 3 + 1] ",0" }' >rows.csv
    printf '0,0\n5e6,0\n-5e6,0\n' >start.csv
    km-init -q --from start.csv --tol 0 -o loop.km rows.csv
    while km-eval --pending -c loop.km; do
        km-step -c loop.km rows.csv | km-update -q -c loop.km -o loop.km
    done
    km-fit -q --from start.csv --tol 0 rows.csv | cmp - loop.km
    near "$(shown loop.km '.fits[0].variances[0][0]')" "$(jq -n '2 / 3 * 1e-24')" 1e-13
}
