#!/usr/bin/env bats
# Mixtures and metrics against independent answers.
# shellcheck disable=SC2016 # awk's fields

load helper
load methods

# agrees METHOD ROWS ITERATIONS OPTION...: from start.csv, km's fit is the NumPy reference's.
agrees() {
    "${PYTHON:-/usr/bin/python3}" "$ROOT/tests/methods_reference.py" "$1" "$2" start.csv "$3" >wanted
    fit "$1" --from start.csv --max-iter "$3" --tol 0 "${@:4}" -o m.km "$2"
    near "$(figures m.km)" "$(jq -c '[.objective, .priors, .centers, .variances]' wanted)" 1e-8
    near "$(shown m.km '.fits[0].history | map([.objective, .mean_variance])')" "$(jq -c .history wanted)"
    same "$(shown m.km '.fits[0].sizes')" "$(jq -c .sizes wanted)"
    same "$(labels m.km "$2")" "$(jq -c .labels wanted)"
    near "$(km-eval -q --json -c m.km "$2" | jq '.fits[0].objective')" "$(jq .objective wanted)"
}

four_groups() {
    uneven 2000 >rows.csv
    head -n 5 rows.csv >start.csv
}

@test "each method agrees with the reference" {
    four_groups
    for method in "${METHODS[@]}"; do
        agrees "$method" rows.csv 5
    done
}

@test "each method agrees with the reference on weighted rows" {
    four_groups
    with_column w '0.1 + i % 7 * i % 5' <rows.csv >weighted.csv
    for method in "${METHODS[@]}"; do
        agrees "$method" weighted.csv 5 --weight w
    done
}

@test "each method agrees with the reference on wide rows" {
    blobs 900 70 3 5 0.6 >rows.csv
    head -n 4 rows.csv >start.csv
    for method in "${METHODS[@]}"; do
        agrees "$method" rows.csv 3
    done
}

@test "--probabilities gives the reference's memberships and log-densities" {
    four_groups
    agrees gmm rows.csv 5
    km-assign -q --probabilities -c m.km rows.csv >got.csv
    [ "$(head -n 1 got.csv)" = row,cluster,p_0,p_1,p_2,p_3,log_density ]
    tail -n +2 got.csv | sed 's/.*/[&]/' | jq -se --slurpfile wanted wanted '
        length == 2000 and all(.[]; (.[0] - 1) as $i
            | [.[2:], $wanted[0].memberships[$i] + [$wanted[0].densities[$i]]]
            | transpose | all(.[0] - .[1] | fabs < 1e-9))'
}

# scikit-learn 1.9.1: GaussianMixture(covariance_type="diag", tol=0, reg_covar=0, max_iter=N) in
# float64, started from the weights, means and variances of each starting center's nearest rows.
@test "mixtures agree with scikit-learn's from the same start" {
    four_groups
    while read -r iterations mean bic aic; do
        fit gmm --from start.csv --max-iter "$iterations" --tol 0 -o m.km rows.csv
        near "$(km-eval -q --json -c m.km rows.csv | jq -c '.fits[0] | [.objective / 2000, .bic, .aic]')" \
            "[$mean, $bic, $aic]" 1e-11
    done <<'END'
1 -9.448786071822203 38121.98309304912 37881.144287288815
10 -9.227853648550834 37238.25339996364 36997.414594203336
40 -9.227542973304335 37237.01069897765 36996.17189321734
END
    blobs 300 70 3 5 1 >wide.csv
    head -n 4 wide.csv >start.csv
    fit gmm --from start.csv --max-iter 5 --tol 0 -o m.km wide.csv
    near "$(shown m.km '.fits[0].objective / 300')" -99.74472077437046 1e-11
}

@test "a mixture of iris has scikit-learn 1.9.1's likelihood, BIC and priors" {
    need_data
    fit gmm -k 3 --tol 1e-12 -o m.km "$KM_DATA/tables/iris.data"
    near "$(shown m.km '.fits[0].objective / 150')" -2.054996 4e-7
    near "$(shown m.km '.fits[0].priors')" '[0.414, 0.333, 0.253]' 2e-3
    near "$(km-eval -q --json -c m.km "$KM_DATA/tables/iris.data" | jq '.fits[0].bic')" 746.7753 2e-7
}

@test "standardized USArrests has scikit-learn 1.9.1's objective and sizes" {
    need_data
    fit standardized -k 4 -o m.km "$KM_DATA/tables/USArrests.csv"
    near "$(shown m.km '.fits[0].objective')" 57.554259 1e-8
    holds m.km '.sizes == [16, 13, 13, 8]'
}

# never_worse METHOD: over a long fit of rows.csv, beyond rounding.
never_worse() {
    fit "$1" -k 7 --init random --max-iter 60 --tol 0 -o m.km rows.csv
    sign=$([ "$1" = gmm ] && echo -1 || echo 1)
    holds m.km "[.history[].objective, .objective | . * $sign] as \$o | .iterations > 10
        and all(range(1; \$o | length); \$o[.] - \$o[. - 1] <= 1e-12 * (\$o[.] | fabs))"
}

@test "objectives never get worse" {
    uneven 3000 >rows.csv
    for method in "${METHODS[@]}"; do
        never_worse "$method"
    done
}

@test "a mixture's likelihood never falls, even where components collapse onto a value" {
    uneven 1000 | change '$1 = int($1 / 3); $2 = int($2); $3 = int($3)' >rows.csv
    never_worse gmm
    holds m.km '(.variances | flatten | min) < 1e-6'
}

@test "BIC picks the number of components" {
    blobs 1500 3 4 3 20 >rows.csv
    fit gmm -k 1-8 -o m.km rows.csv
    [ "$(shown m.km .best_k)" = 4 ]
    km-eval -q --json -c m.km rows.csv | jq -e '.best_k == 4 and (.fits | min_by(.bic).k) == 4'
}

@test "a column's units do not change standardized or mahalanobis labels" {
    four_groups
    change '$1 *= 1e9; $3 = $3 * 1e-7 + 5' <rows.csv >scaled.csv
    head -n 5 scaled.csv >scaled-start.csv
    for metric in standardized mahalanobis; do
        fit "$metric" --from start.csv -o a.km rows.csv
        fit "$metric" --from scaled-start.csv -o b.km scaled.csv
        same "$(labels a.km rows.csv)" "$(labels b.km scaled.csv)"
    done
}

@test "the table's units do not change a mixture, floors included" {
    blobs 600 2 3 | change 'if (i % 3 == 0) $2 = 5' >rows.csv
    fit gmm -k 3 -o a.km rows.csv
    for unit in 1e-60 1e60; do
        change "\$1 *= $unit; \$2 *= $unit" <rows.csv | fit gmm -k 3 -o b.km
        near "$(shown b.km ".fits[0].variances | flatten | map(. / $unit / $unit) | sort")" \
            "$(shown a.km '.fits[0].variances | flatten | sort')" 1e-6
    done
}

@test "a row's length does not change cosine labels" {
    four_groups
    change 'for (j = 1; j <= NF; j++) $j *= 10 ^ (i % 9 * 20 - 80)' <rows.csv >scaled.csv
    fit cosine --from start.csv -o a.km rows.csv
    fit cosine --from start.csv -o b.km scaled.csv
    same "$(labels a.km rows.csv)" "$(labels b.km scaled.csv)"
}

@test "mahalanobis keeps three groups beside a rare flag" {
    blobs 6000 2 3 2 | with_column flag '(i % 200 == 7)' >rows.csv
    head -n 4 rows.csv >start.csv
    fit mahalanobis --from start.csv -o m.km rows.csv
    labels m.km rows.csv | jq -e '. == [range(6000) % 3]'
}

@test "mahalanobis keeps every cluster of s3 alive" {
    need_data
    for seed in 1 2 3; do
        fit mahalanobis -k 15 --seed "$seed" -o m.km "$KM_DATA/sipu/s3.txt"
        holds m.km '(.sizes | length) == 15 and (.sizes | min) > 200'
    done
}

@test "-v and -vv print each iteration as --history does later" {
    four_groups
    for method in "${METHODS[@]}"; do
        options=("$(method_option "$method")" --from start.csv --max-iter 3 --tol 0 -o m.km rows.csv)
        km-fit -v "${options[@]}" 2>brief
        km-fit -vv "${options[@]}" 2>full
        [ "$(grep -c 'iteration [123]:' brief)" = 3 ]
        [ "$(grep -c 'variances' full)" -ge 12 ]
        near "$(km-show --history m.km | tail -n +2 | sed 's/.*/[&]/' | jq -cs .)" \
            "$(shown m.km '.fits[0].history | to_entries | map([4, .key + 1, .value.objective, .value.mean_variance])')" 0
    done
}

@test "options that do not combine are refused by name" {
    four_groups
    for metric in cosine standardized mahalanobis; do
        refused "gmm.*$metric" km-fit -k 2 --method gmm --metric "$metric" rows.csv
    done
    refused 'method.*dbscan.*kmeans, balanced, gmm' km-fit -k 2 --method dbscan rows.csv
    refused 'metric.*manhattan.*cosine' km-fit -k 2 --metric manhattan rows.csv
    fit cosine -k 2 -o m.km rows.csv
    refused 'probabilities.*gmm' km-assign --probabilities -c m.km rows.csv
}

@test "a mixture with no iterations keeps the given centers, and takes its variances about them" {
    printf '%s\n' x 0 2 10 14 18 >rows.csv
    printf '%s\n' x 0 12 >start.csv
    fit gmm --from start.csv --max-iter 0 -o m.km rows.csv
    near "$(shown m.km '.fits[0] | [.centers, .priors, .variances]')" '[0, 12, 0.4, 0.6, 2, 14.666666667]'
    echo 500 >>start.csv
    fit gmm --from start.csv --max-iter 0 -o m.km rows.csv
    holds m.km '.centers == [[0], [12], [500]] and .sizes == [2, 3, 0]'
}

@test "a converged mixture is seen to be so after one iteration, and no other is" {
    four_groups
    fit gmm -k 4 -o m.km rows.csv
    fit gmm --from m.km --max-iter 1 -o again.km rows.csv
    holds again.km .converged
    fit gmm --from start.csv --max-iter 1 -o early.km rows.csv
    holds early.km '.converged == false'
}

@test "the fit says when one column decides, or a cluster is one row" {
    blobs 200 3 2 >rows.csv
    km-fit -k 2 -o m.km rows.csv 2>said
    run -1 grep -E 'variance|one row' said
    change '$2 *= 1e4' <rows.csv | km-fit -k 2 -o m.km 2>said
    grep -q '^km-fit: Column "x2" holds .*% of the variance' said
    { cat rows.csv && echo 900,900,900; } | km-fit -k 3 -o m.km 2>said
    grep -q '^km-fit: Cluster 2 has only one row' said
}
