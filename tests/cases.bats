#!/usr/bin/env bats
# Small inputs of the kinds that trip clustering tools, with answers worked out by hand.

load helper

fit() {
    km-fit -q -o m.km "$@"
}

sorted_centers() {
    shown m.km '.fits[0].centers | sort'
}

@test "a header is not a row" {
    printf 'a,b\n1,2\n5,6\n' | fit -k 1
    [ "$(shown m.km '[.columns, .rows, .fits[0].centers]')" = '[["a","b"],2,[[3,4]]]' ]
}

@test "a large offset costs no digits" {
    printf '1700000000\n1700000000.25\n1700000001\n1700000001.25\n' | fit -k 2
    [ "$(sorted_centers)" = '[[1700000000.125],[1700000001.125]]' ]
    [ "$(shown m.km '.fits[0].objective')" = 0.0625 ]
}

@test "standardizing survives an offset of 1e15" {
    printf '%s\n' 1000000000000000 1000000000000001 1000000000000008 1000000000000009 |
        fit -k 2 --metric standardized --no-header
    near "$(shown m.km '.fits[0].objective')" "$(jq -n '1 / 16.25')" 1e-12
}

@test "tight clusters that lie far apart keep their sum of squares" {
    printf '%s\n' -1.0001 -0.9999 0.9999 1.0001 | fit -k 2
    near "$(shown m.km '.fits[0].objective')" 4e-8 1e-6
}

@test "a fill value of 1e37 does not drown the other rows" {
    printf '%s\n' 0.001 0.002 0.011 0.012 9.96921e36 9.96921e36 | fit -k 3
    near "$(sorted_centers)" '[0.0015, 0.0115, 9.96921e36]' 1e-12
    near "$(shown m.km '.fits[0].objective')" 1e-6
}

@test "long sums are exact" {
    printf '\0\2' >rows.u8
    for _ in $(seq 7); do
        cat rows.u8{,,,,,,,,,} >more.u8
        mv more.u8 rows.u8
    done
    fit -k 1 --format u8 --dim 1 rows.u8
    [ "$(shown m.km '[.rows, .fits[0].centers, .fits[0].objective]')" = '[20000000,[[1]],20000000]' ]
}

@test "stopping does not depend on units" {
    for unit in e-90 e-6 e90; do
        printf "%s$unit\n" 0 1 2 10 11 12 >rows.csv
        head -n 2 rows.csv >start.csv
        fit --from start.csv rows.csv
        near "$(sorted_centers)" "[1$unit, 11$unit]" 1e-12
    done
}

@test "too few distinct rows give fewer clusters and a message" {
    printf '%s\n' 1.5 1.5 2.5 2.5 >rows.csv
    for init in auto kmeans++ kmeans-parallel random partition; do
        km-fit -k 3 --init "$init" -o m.km rows.csv 2>err
        [ "$(sorted_centers)" = '[[1.5],[2.5]]' ]
        grep -q 'only 2 clusters' err
    done
}

@test "too few distinct rows for given centers drop some, but not a model's" {
    printf '%s\n' 1.5 1.5 2.5 2.5 >few.csv
    printf '%s\n' 0.5 4.5 9.5 >three.csv
    fit --from three.csv few.csv
    [ "$(sorted_centers)" = '[[1.5],[2.5]]' ]
    fit -k 3 three.csv
    refused 'only 2 distinct rows' km-fit --from m.km few.csv
}

@test "parallel vectors are one direction under cosine" {
    printf 'a,b\n0.1,0.7\n0.3,2.1\n0.7,4.9\n1.1,7.7\n' | fit -k 2 --metric cosine
    [ "$(shown m.km '.fits[0] | [.sizes, .converged]')" = '[[4],true]' ]
}

@test "an empty cluster restarts from a far row" {
    printf '%s\n' 0 0 >start.csv
    printf '%s\n' 0 0 5 6 | fit --from start.csv
    [ "$(sorted_centers)" = '[[0],[5.5]]' ]
}

@test "a cluster that empties in a later pass restarts too" {
    # The middle center takes 3.1 and 6.9, then loses both to the means 2.9 and 7.1.
    printf '%s\n' 1.0 5.0 9.0 >start.csv
    printf '%s\n' 2.9 3.1 6.9 7.1 | fit --from start.csv
    [ "$(shown m.km '.fits[0].sizes | sort')" = '[1,1,2]' ]
    near "$(shown m.km '.fits[0].objective')" 0.02
}

@test "more empty clusters than a state has far rows all restart" {
    seq 600 | sed 's/$/.5/' >rows.csv
    yes 0.25 | head -n 500 >start.csv || true
    fit --from start.csv rows.csv
    [ "$(shown m.km '.fits[0].sizes | [length, min > 0]')" = '[500,true]' ]
}

@test "numbering is largest first, then by center, for any seed" {
    printf '%s\n' 20 0 11 1 21 10 30.5 30.25 30.75 >rows.csv
    for seed in 0 1 2 3 4 5; do
        fit -k 4 --seed "$seed" rows.csv
        [ "$(shown m.km '.fits[0].centers')" = '[[30.5],[0.5],[10.5],[20.5]]' ]
    done
}

@test "--from keeps the numbering it was given" {
    printf '%s\n' 20.0 0.0 >start.csv
    printf '%s\n' 0 1 2 21 | fit --from start.csv
    [ "$(shown m.km '.fits[0] | [.centers, .sizes]')" = '[[[21],[1]],[1,3]]' ]
}

@test "--from matches named centers to the table's columns" {
    printf 'B,a\n10,0\n0,10\n' >start.csv
    printf 'a,b\n1,9\n9,1\n' | fit --from start.csv
    [ "$(shown m.km '.fits[0].centers')" = '[[1,9],[9,1]]' ]
}

@test "a missing value is skipped and counted, or filled with the mean" {
    printf 'a,b\n1,0\nNaN,3\n3,6\n' >rows.csv
    fit -k 1 rows.csv
    [ "$(shown m.km '[.rows, .skipped, .fits[0].centers]')" = '[2,1,[[2,3]]]' ]
    fit -k 1 --missing mean rows.csv
    [ "$(shown m.km '[.rows, .skipped, .fits[0].centers, .fits[0].objective]')" = '[3,0,[[2,3]],20]' ]
}

@test "--max-iter counts moves, and the last pass only measures" {
    printf '%s\n' 0.0 1.0 >start.csv
    printf '%s\n' 0 1 2 10 11 12 >rows.csv
    fit --from start.csv --max-iter 0 rows.csv
    [ "$(shown m.km '.fits[0] | [.iterations, .centers, .objective]')" = '[0,[[0],[1]],303]' ]
    fit --from start.csv --max-iter 1 rows.csv
    [ "$(shown m.km '.fits[0] | [.iterations, .converged, .sizes]')" = '[1,false,[3,3]]' ]
    near "$(shown m.km '.fits[0] | [.centers, .objective, .history[0].objective]')" '[0, 7.2, 50.32, 303]'
}
