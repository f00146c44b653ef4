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
    fits_agree 120000 2 40
}

@test "a fit that keeps Elkan's bounds, and sums in stripes, has the bytes of the plain C one" {
    fits_agree 2500 600 130
}
