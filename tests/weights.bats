#!/usr/bin/env bats
# --weight in seeding, sums and scores.
# shellcheck disable=SC2016 # awk's fields

load helper
load methods

weighted_and_repeated() {
    uneven 600 >rows.csv
    head -n 5 rows.csv >start.csv
    with_column w '1 + i * i % 5' <rows.csv >weighted.csv
    change 'for (n = i * i % 5; n > 0; n--) print' <rows.csv >repeated.csv
}

@test "an integer weight fits like a repeated row" {
    weighted_and_repeated
    for method in "${METHODS[@]}"; do
        fit "$method" --from start.csv --weight w -o a.km weighted.csv
        fit "$method" --from start.csv -o b.km repeated.csv
        near "$(figures a.km)" "$(figures b.km)"
    done
}

@test "an integer weight scores like a repeated row" {
    weighted_and_repeated
    scores='.fits[0] | [.objective, .silhouette, .silhouette_squared, .calinski_harabasz,
        .davies_bouldin, .bic // 0, .aic // 0]'
    for method in "${METHODS[@]}"; do
        fit "$method" --from start.csv --weight w -o a.km weighted.csv
        fit "$method" --from start.csv -o b.km repeated.csv
        near "$(km-eval -q --json -c a.km weighted.csv | jq -c "$scores")" \
            "$(km-eval -q --json -c b.km repeated.csv | jq -c "$scores")"
    done
}

@test "the weights' unit changes no cluster" {
    weighted_and_repeated
    shapes='.fits[0] | [.priors, .centers, .variances]'
    for method in "${METHODS[@]}"; do
        fit "$method" --from start.csv --weight w -o a.km weighted.csv
        for unit in 1e-40 1e40; do
            change "\$NF *= $unit" <weighted.csv | fit "$method" --from start.csv --weight w -o b.km
            near "$(shown b.km "$shapes")" "$(shown a.km "$shapes")"
        done
    done
}

@test "seeding follows the weights" {
    printf '%s\n' x,w 1,1e8 1,1e8 5,1e8 5,1e8 100,1e-8 100,1e-8 >rows.csv
    for seed in 0 1 2 3; do
        for init in auto kmeans++ kmeans-parallel; do
            fit euclidean -k 2 --weight w --init "$init" --seed "$seed" -o m.km rows.csv
            near "$(shown m.km '.fits[0].centers | sort')" '[1, 5]' 1e-6
        done
    done
}

@test "a row of weight 0 has no effect" {
    weighted_and_repeated
    { cat weighted.csv && echo 1e9,1e9,1e9,1e9,1e9,0; } >more.csv
    for method in "${METHODS[@]}"; do
        fit "$method" -k 4 --weight w -o a.km weighted.csv
        fit "$method" -k 4 --weight w -o b.km more.csv
        same "$(shown a.km .fits)" "$(shown b.km .fits)"
    done
}

@test "weights that are negative, too large or all 0 are refused" {
    for weight in -1 inf 1e51; do
        printf '%s\n' x,w 1,1 "2,$weight" >rows.csv
        refused 'rows.csv:3.*"w"' km-fit -k 1 --weight w rows.csv
    done
    printf '%s\n' x,w 1,0 2,0 >rows.csv
    refused 'weight' km-fit -k 1 --weight w rows.csv
}

@test "clusters of equal weight are numbered by center, in any order of rows" {
    printf '%s\n' 0.1,0,0.1 0.2,0,0.2 0.3,0,0.3 0.3,9,0.3 0.2,9,0.2 0.1,9,0.1 >forward.csv
    tac forward.csv >backward.csv
    for rows in forward.csv backward.csv; do
        for seed in 0 1 2; do
            fit euclidean -k 2 --weight 3 --seed $seed -o m.km $rows
            holds m.km '.centers | map(.[1] | round) == [0, 9]'
        done
    done
}

@test "the heaviest cluster is first even where the weights average 1" {
    printf '%s\n' x,w 0,0.25 1,0.25 9,2.5 | fit euclidean -k 2 --weight w -o m.km
    holds m.km '.sizes == [1, 2]'
}

@test "weights of 32 orders of magnitude give the same clusters in any order of rows" {
    for seed in 1 2 3 4 5 6; do
        blobs 300 2 5 $seed 12 | with_column w '10 ^ (i * i * 7 % 33 - 16)' >forward.csv
        { head -n 1 forward.csv && tail -n +2 forward.csv | tac; } >backward.csv
        for rows in forward backward; do
            fit euclidean -k $((4 * seed)) --weight w --init kmeans-parallel -o $rows.km $rows.csv
        done
        same "$(labels forward.km forward.csv)" "$(labels backward.km forward.csv)"
    done
}
