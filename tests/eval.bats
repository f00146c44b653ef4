#!/usr/bin/env bats

load helper

# scored FILTER ARGUMENT...: part of km-eval's JSON, on one line.
scored() {
    local filter=$1
    shift
    km-eval --json "$@" | jq -c "$filter"
}

# matches_reference MODEL ROWS [METRIC [OPTION...]]: every score that the reference gives.
matches_reference() {
    local model=$1 rows=$2 metric=${3:-} expected
    shift $(($# > 3 ? 3 : $#))
    km-assign -c "$model" "$rows" >labels.csv
    expected=$("${PYTHON:-/usr/bin/python3}" "$ROOT/tests/scores_reference.py" \
        "$rows" labels.csv "$metric")
    near "$(scored ".fits[0][$(jq -c 'keys' <<<"$expected")[]]" -c "$model" "$@" "$rows" | jq -s .)" \
        "$(jq '[.[keys[]]]' <<<"$expected")"
}

# Adds a column of three classes that mostly follow the groups of `blobs`.
with_truth() {
    awk 'NR == 1 { print $0 ",truth"; next } { print $0 ",c" (NR % 7 ? NR % 3 : 0) }'
}

@test "--pending exits 0 while passes remain, 1 once finished and 2 on an error" {
    blobs 60 2 3 >rows.csv
    km-init -q -k 3 -o m.km rows.csv
    run -0 km-eval --pending -c m.km
    [ -z "$output" ]
    km-fit -q -c m.km -o m.km rows.csv
    run -1 km-eval --pending -c m.km
    [ -z "$output" ]
    head -c 100 m.km >cut.km
    refused cut.km km-eval --pending -c cut.km
    refused absent.km km-eval --pending -c absent.km
    refused 'reads no rows' km-eval --pending -c m.km rows.csv
    refused json km-eval --pending --json -c m.km
}

@test "both silhouettes of four points, at any offset" {
    for offset in 0 1700000000; do
        for x in 0 1 10 11; do echo $((offset + x)); done >rows.csv
        km-fit -q -k 2 -o m.km rows.csv
        near "$(scored '.fits[0] | [.silhouette, .silhouette_squared]' -c m.km rows.csv)" \
            '[0.89975, 0.98995]' 1e-5
        near "$(scored '.fits[0] | [.objective, .within_ss, .between_ss]' -c m.km rows.csv)" \
            '[1, 1, 100]'
    done
}

@test "iris has scikit-learn's scores" {
    need_data
    iris=$KM_DATA/tables/iris.data
    km-fit -q -k 3 -o m.km "$iris"
    near "$(scored '.fits[0] | [.objective, .silhouette, .silhouette_squared, .calinski_harabasz,
        .davies_bouldin, .adjusted_rand, .nmi]' -c m.km --truth 5 "$iris")" \
        '[78.940841, 0.552592, 0.735457, 560.39992, 0.662323, 0.730238, 0.758176]' 1e-6
    km-fit -q -k 3 --method gmm --tol 1e-12 -o m.km "$iris"
    near "$(scored '.fits[0] | [.objective / 150, .log_likelihood / 150, .bic, .aic]' \
        -c m.km "$iris")" '[-2.054996, -2.054996, 746.7753, 668.4988]' 1e-6
}

@test "every method and metric has the textbook scores" {
    blobs 333 5 4 7 6 | with_truth >rows.csv
    for metric in euclidean cosine standardized; do
        km-fit -q -k 5 --metric $metric -o m.km rows.csv
        matches_reference m.km rows.csv $metric --truth truth
        near "$(scored '.fits[0].objective' -c m.km rows.csv)" "$(shown m.km '.fits[0].objective')"
    done
    km-fit -q -k 5 --metric mahalanobis -o m.km rows.csv
    matches_reference m.km rows.csv standardized --truth truth
    km-fit -q -k 5 --method gmm -o m.km rows.csv
    matches_reference m.km rows.csv euclidean --truth truth
    near "$(scored '.fits[0].objective' -c m.km rows.csv)" "$(shown m.km '.fits[0].objective')"
}

@test "new rows are scored about their own means, with empty and one-row clusters" {
    printf '%s\n' x1,x2 0,0 10,0 0,10 500,500 -900,-900 >centers.csv
    { blobs 200 2 3 2 12 && echo 400,400; } >rows.csv
    matches_reference centers.csv rows.csv
}

@test "copies of a row count as rows" {
    blobs 40 2 3 3 8 >few.csv
    { cat few.csv && tail -n 25 few.csv && tail -n 3 few.csv; } >rows.csv
    km-fit -q -k 3 -o m.km rows.csv
    matches_reference m.km rows.csv
}

@test "a whole weight scores like a repeated row, and shares like counts" {
    blobs 90 3 3 5 6 | with_truth >base.csv
    awk 'NR == 1 { print $0 ",w"; next } { print $0 "," NR % 4 }' base.csv >weighted.csv
    awk '{ for (i = 0; i < (NR == 1 ? 1 : NR % 4); i++) print $0 (NR == 1 ? ",w" : ",1") }' \
        base.csv >repeated.csv
    for method in kmeans gmm; do
        km-fit -q -k 3 --method $method --weight w -o m.km weighted.csv
        near "$(scored '[.fits[0][]]' -c m.km --truth truth weighted.csv)" \
            "$(scored '[.fits[0][]]' -c m.km --truth truth repeated.csv)"
    done
    km-show --centers m.km >centers.csv
    near "$(scored '[.fits[0][]]' -c centers.csv --weight w --truth truth weighted.csv)" \
        "$(scored '[.fits[0][]]' -c centers.csv --truth truth repeated.csv)"
    sed 's/,1$/,0.001/' repeated.csv >shares.csv
    ratios='.fits[0] | [.silhouette, .silhouette_squared, .calinski_harabasz, .bic, .adjusted_rand]'
    near "$(scored "$ratios" -c m.km --truth truth shares.csv)" \
        "$(scored "$ratios" -c m.km --truth truth repeated.csv)"
}

@test "beyond 10,000 rows the silhouette is a close estimate" {
    # Evenly spread over [0, 1] and [2, 3], a row at x has a = x² - x + 1/2 and b = 5/2 - x.
    awk 'BEGIN { for (i = 0.5; i < 15000; i++) printf "%.9f\n%.9f\n", i / 15000, 2 + i / 15000 }' \
        >rows.csv
    expected=$(jq -n '[range(1000) | (. + 0.5) / 1000 | 1 - (. * . - . + 0.5) / (2.5 - .)]
        | add / length')
    printf '%s\n' 0.5 2.5 >centers.csv
    near "$(scored '.fits[0].silhouette' -c centers.csv rows.csv)" "$expected" 3e-3
    [ "$(head -n 10001 rows.csv | scored .silhouette_exact -c centers.csv)" = false ]
    [ "$(head -n 10000 rows.csv | scored .silhouette_exact -c centers.csv)" = true ]
}

@test "the output is the same for any threads, from a file, shards or a pipe" {
    blobs 40000 3 4 1 9 | with_truth >rows.csv
    head -n 500 rows.csv | km-fit -q -k 3,4 -o m.km
    km-eval -j1 -c m.km --truth truth rows.csv >expected.csv
    km-eval -j5 -c m.km --truth truth < <(cat rows.csv) | cmp - expected.csv
    head -n 777 rows.csv >a.csv
    sed 2,777d rows.csv >b.csv
    km-eval -j3 -c m.km --truth truth a.csv b.csv | cmp - expected.csv
}

@test "CSV has a line per k, and -k picks one" {
    blobs 300 2 3 >rows.csv
    km-fit -q -k 1-4 -o m.km rows.csv
    km-eval -c m.km rows.csv >all.csv
    [ "$(head -n 1 all.csv)" = \
        k,objective,within_ss,between_ss,silhouette,silhouette_squared,calinski_harabasz,davies_bouldin ]
    [ "$(cut -d, -f1 all.csv | xargs)" = "k 1 2 3 4" ]
    [[ $(sed -n 2p all.csv) == *,0,,,, ]]
    km-eval -c m.km -k 2 rows.csv | cmp - <(sed -n '1p;3p' all.csv)
    [ "$(scored '[.rows, .best_k, .fits[0].silhouette]' -c m.km rows.csv)" = '[300,3,null]' ]
    refused 9 km-eval -c m.km -k 9 rows.csv
}

@test "a terminal gets an aligned table that fits it, and the best k" {
    blobs 300 2 3 >rows.csv
    km-fit -q -k 2-4 -o m.km rows.csv
    script -qec 'km-eval -c m.km rows.csv' /dev/null | tr -d '\r' >screen.txt
    [ "$(head -n 4 screen.txt | awk '{ print length }' | sort -u | wc -l)" -eq 1 ]
    [ "$(head -n 1 screen.txt | wc -c)" -le 80 ]
    grep -q 'best k is 3' screen.txt
}

@test "rows with a gap or no class are left out" {
    printf '%s\n' x,class 0,a 1,a NA,b 10,b 11,b 0.5, 9,NA >rows.csv
    printf '%s\n' x 0 10 >centers.csv
    [ "$(scored '[.rows, .skipped, .fits[0].adjusted_rand, .fits[0].nmi]' \
        -c centers.csv --truth class rows.csv)" = '[6,1,1,1]' ]
}

@test "nothing to score, or a truth that is no class, is refused" {
    printf '%s\n' x 0 10 >centers.csv
    refused 'no rows' km-eval -c centers.csv /dev/null
    refused 'missing' km-eval -c centers.csv <(printf '%s\n' x NA NA)
    refused absent km-eval -c centers.csv --truth absent centers.csv
    refused 'missing in every' km-eval -c centers.csv --truth class <(printf '%s\n' x,class 1, 2,)
    refused 'more than 32768 classes' km-eval -c centers.csv --truth class \
        <(echo x,class && seq -f 1,c%g 40000)
}

@test "--na holds for the classes, whether given now or kept in the model" {
    printf '%s\n' x,class 0,a 1,a 2,unknown 3,-9.0 10,b 11,b 12,Unknown 13,-9 >rows.csv
    km-fit -q -k 2 --columns x -o plain.km rows.csv
    km-fit -q -k 2 --columns x --na unknown,-9 -o marked.km rows.csv
    for options in '-c marked.km' '-c plain.km --na unknown,-9'; do
        # shellcheck disable=SC2086 # several options
        km-eval --json --truth class $options rows.csv >scores.json 2>said
        near "$(jq -c '.fits[0] | [.adjusted_rand, .nmi]' scores.json)" '[1, 1]'
        grep -q 'left out 4 rows' said
    done
}
