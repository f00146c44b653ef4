#!/usr/bin/env bats
# The default fit finds the right clusters.

load helper

# right MODEL TRUE_CENTERS: mapping centers to the nearest true ones, and back, leaves none out.
right() {
    local k
    k=$(shown "$1" '.fits[0].centers | length')
    km-show --centers "$1" | tail -n +2 >found.csv
    [ "$(km-assign -q -c found.csv --no-header "$2" | cut -d, -f2 | sort -u | wc -l)" -eq $((k + 1)) ]
    [ "$(km-assign -q -c "$2" --no-header found.csv | cut -d, -f2 | sort -u | wc -l)" -eq $((k + 1)) ]
}

at_most() {
    jq -en "$1 <= $2" >/dev/null || {
        echo "$1 is above $2" >&2
        return 1
    }
}

@test "the benchmark sets come out right for ten seeds" {
    need_data
    local name k lowest
    while read -r name k lowest; do
        for seed in $(seq 0 9); do
            km-fit -q -k "$k" --seed "$seed" -o m.km "$KM_DATA/sipu/$name.txt"
            at_most "$(shown m.km '.fits[0].objective')" "$lowest * 1.001"
            right m.km "$KM_DATA/sipu/$name-gt.txt"
        done
    done <<'END'
s1 15 8.917616e12
s3 15 1.688960e13
a1 20 1.214626e10
a3 50 2.893742e10
unbalance 8 2.144921e11
birch1 100 9.277286e13
END
}

@test "real tables come within 0.1% of the best of 200 scikit-learn runs" {
    need_data
    local file k lowest
    while read -r file _ _ _ _ k lowest; do
        km-fit -q -k "$k" -o m.km "$KM_DATA/$file"
        at_most "$(shown m.km '.fits[0].objective')" "$lowest * 1.001"
    done < <(tail -n +2 "$KM_DATA/expected.tsv")
}

@test "many generated groups each get one center" {
    for seed in 1 2 3; do
        blobs 6000 8 60 "$seed" 60 | km-fit -q -k 60 -o m.km
        [ "$(shown m.km '.fits[0].sizes | unique')" = '[100]' ]
    done
}

@test "ten far rows among many are a cluster" {
    blobs 300000 4 1 1 0 >rows.csv
    printf '10000%s,100000,100000,100000\n' $(seq 0 9) >>rows.csv
    for seed in 0 1 2; do
        km-fit -q -k 5 --seed "$seed" --max-iter 3 -o m.km rows.csv
        [ "$(shown m.km '.fits[0].sizes[4]')" = 10 ]
    done
    km-fit -q -k 5 --init kmeans-parallel --max-iter 3 -o m.km rows.csv
    [ "$(shown m.km '.fits[0].sizes[4]')" = 10 ]
}

@test "distant groups of identical rows are each a cluster" {
    blobs 200000 2 1 1 0 >rows.csv
    awk 'BEGIN { for (i = 0; i < 2000; i++) print "50,0\n0,50\n-50,0\n0,-50" }' >>rows.csv
    for seed in 0 1 2 3 4; do
        km-fit -q -k 5 --seed "$seed" -o m.km rows.csv
        [ "$(shown m.km '.fits[0].sizes')" = '[200000,2000,2000,2000,2000]' ]
    done
}

@test "every --init finds two plain groups, and its seed matters" {
    blobs 400 3 2 5 >rows.csv
    for init in kmeans++ kmeans-parallel random partition; do
        km-fit -q -k 2 --init "$init" -o m.km rows.csv
        [ "$(shown m.km '.fits[0].sizes')" = '[200,200]' ]
        km-init -q -k 9 --init "$init" --seed 1 -o one.km rows.csv
        km-init -q -k 9 --init "$init" --seed 2 -o two.km rows.csv
        [ "$(shown one.km '.fits[0].centers')" != "$(shown two.km '.fits[0].centers')" ]
    done
}

@test "--init random starts on rows, and partition near the mean" {
    seq 1000 | sed 's/$/.5/' >rows.csv
    km-init -q -k 4 --init random -o m.km rows.csv
    [ "$(shown m.km '[.fits[0].centers[][] | . - floor] | unique')" = '[0.5]' ]
    km-init -q -k 4 --init partition -o m.km rows.csv
    near "$(shown m.km '.fits[0].centers')" '[501, 501, 501, 501]' 0.15
}

@test "--restarts keeps the best, and one fit per k" {
    blobs 1200 4 12 2 >rows.csv
    km-fit -q -k 12 --init random -o one.km rows.csv
    km-fit -q -k 11,12 --init random --restarts 40 -o many.km rows.csv
    [ "$(shown many.km '[.fits[].k]')" = '[11,12]' ]
    at_most "$(shown many.km '.fits[1].objective')" "$(shown one.km '.fits[0].objective') * 0.99"
}

@test "a k is fitted the same alone as among others" {
    blobs 3000 3 5 4 9 >rows.csv
    km-fit -q -k 5 -o alone.km rows.csv
    km-fit -q -k 2-8 -o among.km rows.csv
    # The silhouette is there for choosing among several.
    same "$(shown among.km '.fits[3] | del(.silhouette)')" "$(shown alone.km '.fits[0] | del(.silhouette)')"
}
