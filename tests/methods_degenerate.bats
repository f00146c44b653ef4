#!/usr/bin/env bats
# Every method on tables that invite a division by zero, an overflow or a loss of digits.
# shellcheck disable=SC2016 # awk's fields

load helper
load methods

# sound METHOD FILE OPTION...: the fit, its scores and its labels are all numbers. JSON shows any
# other value as null.
sound() {
    fit "$1" "${@:3}" -o m.km "$2"
    holds m.km '([.objective, .priors, .centers, .variances, .history[][]] | flatten | all(type == "number"))
        and (.variances | flatten | min) >= 0 and (.priors | add - 1 | fabs) < 1e-12'
    km-eval -q --json -c m.km "$2" | jq -e '.fits[0].objective | type == "number"'
    assigns_numbers "$1" "$2"
    same "$(labels m.km "$2" | jq -c 'group_by(.) | map(length)')" "$(shown m.km '.fits[0].sizes')"
}

assigns_numbers() {
    km-assign -q "$([ "$1" = gmm ] && echo --probabilities || echo --distance)" -c m.km "$2" >assigned.csv
    awk -F, 'NR > 1 { for (j = 1; j <= NF; j++) if ($j !~ /^-?[0-9][-+.e0-9]*$/) exit 1 }' assigned.csv
}

@test "a constant column changes no label" {
    blobs 600 3 3 2 8 >rows.csv
    for method in standardized mahalanobis gmm; do
        head -n 4 rows.csv >start.csv
        fit "$method" --from start.csv -o plain.km rows.csv
        for constant in 0.1 1700000000.3; do
            with_column same "$constant" <rows.csv >more.csv
            head -n 4 more.csv >start.csv
            sound "$method" more.csv --from start.csv
            same "$(labels m.km more.csv)" "$(labels plain.km rows.csv)"
        done
    done
}

@test "a table of one distinct row is one cluster" {
    printf 'a,b\n0.3,4\n0.3,4\n0.3,4\n' >rows.csv
    for method in "${METHODS[@]}"; do
        sound "$method" rows.csv -k 2
        holds m.km '.sizes == [3]'
    done
}

@test "a cluster may be one row" {
    { blobs 200 3 2 4 && echo -900,700,-800; } >rows.csv
    for method in "${METHODS[@]}"; do
        sound "$method" rows.csv -k 3
        holds m.km '.sizes == [100, 100, 1]'
    done
}

@test "every cluster may be copies of one row" {
    blobs 600 2 1 | change '$1 = 0.1 + i % 3 * 0.7; $2 = 1000.3 - (i % 3) ^ 2' >rows.csv
    for method in "${METHODS[@]}"; do
        sound "$method" rows.csv -k 3
        holds m.km '.sizes == [200, 200, 200] and .converged'
    done
}

@test "columns may far outnumber rows" {
    blobs 6 500 2 >rows.csv
    for method in "${METHODS[@]}"; do
        sound "$method" rows.csv -k 2
        labels m.km rows.csv | jq -e '.[0] != .[1] and . == .[:2] + .[:2] + .[:2]'
        sound "$method" rows.csv -k 6
    done
}

@test "rows very far from every center get finite answers" {
    blobs 300 2 3 | change '$1 *= 1e-30; $2 *= 1e-30' >rows.csv
    printf 'x1,x2\n1e100,-1e100\n1,1\n-1e6,3\n' >far.csv
    for method in "${METHODS[@]}"; do
        sound "$method" rows.csv -k 3
        assigns_numbers "$method" far.csv
        km-eval -q --json -c m.km far.csv | jq -e '.fits[0].objective | type == "number"'
    done
}

@test "a far row belongs to the widest component" {
    blobs 2000 1 1 | change '$1 = i % 2 ? $1 : 10 * $1' >rows.csv
    fit gmm -k 2 -o m.km rows.csv
    printf 'x1\n-1e9\n1e9\n' >far.csv
    same "$(labels m.km far.csv)" "$(shown m.km '.fits[0].variances | flatten | index(max) | [., .]')"
}

@test "a starting center far from every row comes back" {
    blobs 300 2 3 2 >rows.csv
    { head -n 3 rows.csv && echo -1e9,-1e9; } >start.csv
    for method in "${METHODS[@]}"; do
        sound "$method" rows.csv --from start.csv
        holds m.km '(.sizes | length) == 3 and (.sizes | min) > 0'
    done
}

# Each group is its center plus and minus its deviation, so its variance is that squared.
@test "a mixture keeps the variances of tight groups, however far apart or unlike" {
    while read -r first first_deviation second second_deviation; do
        blobs 2000 1 1 | change "sign = i % 4 < 2 ? 1 : -1
            \$1 = i % 2 ? $first + sign * $first_deviation : $second + sign * $second_deviation" >rows.csv
        fit gmm -k 2 -o m.km rows.csv
        near "$(shown m.km '.fits[0].variances | flatten | map(sqrt) | sort')" \
            "[$first_deviation, $second_deviation]" 1e-6
        fit gmm --from m.km --max-iter 0 -o again.km rows.csv
        near "$(figures again.km)" "$(figures m.km)"
    done <<'END'
0 1 1e6 1
0 1 1e12 1
1700000000 0.125 1700000100 0.25
-1 1e-8 1 1e-8
0 0.001 1e6 100
END
}

@test "a column that the clusters split perfectly lets the fit converge" {
    blobs 3000 2 3 2 | with_column flag '(i % 3 ? 0.1 : 0.7)' >rows.csv
    for method in mahalanobis gmm; do
        sound "$method" rows.csv -k 3 --tol 1e-10
        holds m.km '.sizes == [1000, 1000, 1000] and .converged and .iterations < 10'
    done
}

@test "a zero vector is missing under cosine" {
    printf 'a,b\n3,4\n0,0\n6,8\n' >rows.csv
    fit cosine -k 1 -o m.km rows.csv
    near "$(shown m.km '[.rows, .skipped, .fits[0].centers]')" '[2, 1, 0.6, 0.8]'
    [ "$(km-assign -q -c m.km rows.csv | tr '\n' ' ')" = 'row,cluster 1,0 2, 3,0 ' ]
    refused 'rows.csv:3' fit cosine -k 1 --missing error rows.csv
}

@test "opposite rows leave a cosine center a direction" {
    printf 'a,b\n1,0\n-1,0\n' >rows.csv
    sound cosine rows.csv -k 1
    near "$(shown m.km '.fits[0] | [.objective, (.centers[0] | map(. * .) | add)]')" '[2, 1]'
}

@test "a column that is constant but for rounding changes no label" {
    blobs 600 3 3 2 8 >rows.csv
    for method in standardized mahalanobis gmm; do
        fit "$method" -k 3 -o plain.km rows.csv
        km-step -c plain.km rows.csv | km-update --decay 0.5 -c plain.km -o later.km
        for pair in '0.3 : 0.30000000000000004' '-1700000000.3 : -1700000000.3000002'; do
            with_column same "(i % 7 < 3 ? $pair)" <rows.csv >more.csv
            sound "$method" more.csv -k 3
            same "$(labels m.km more.csv)" "$(labels plain.km rows.csv)"
            km-step -c m.km more.csv | km-update --decay 0.5 -c m.km -o m.km
            same "$(labels m.km more.csv)" "$(labels later.km rows.csv)"
        done
    done
}

@test "a small spread about a large mean is no rounding" {
    blobs 200 1 1 | with_column time '1e12 + i % 2 / 8' >rows.csv
    fit standardized -k 2 -o m.km rows.csv
    near "$(shown m.km '.fits[0].centers | map(.[1] - 1e12) | sort')" '[0, 0.125]'
}

@test "under --decay, a center that its rows have left restarts" {
    blobs 400 2 1 | change '$1 += 20 + i % 2 * 20; $2 += 30' >old.csv
    for batch in {1..30}; do
        blobs 100 2 1 "$batch" 0 | change '$1 += 1000; $2 += i % 2 ? 900 : -900' >"$batch.csv"
    done
    for method in euclidean mahalanobis gmm; do
        fit "$method" -k 2 -o m.km old.csv
        for batch in {1..30}; do
            km-step -c m.km "$batch.csv" | km-update --decay 0.5 -c m.km -o m.km
        done
        near "$(shown m.km '.fits[0].centers | sort_by(.[1])')" '[1000, -900, 1000, 900]' 1e-3
    done
}

@test "under --decay, a center outlasts a few batches without rows" {
    printf '%s\n' {0,100}{,,,,,,,} | fit euclidean -k 2 -o m.km
    for batch in 1 2 3; do
        printf '%s\n' "$batch" "-$batch" | km-step -c m.km | km-update --decay 0.5 -c m.km -o m.km
    done
    holds m.km '.centers == [[0], [100]]'
}

@test "under --decay, a small cluster's size falls with its weight" {
    printf '%s\n' {0,100}{,,,} | fit euclidean -k 2 -o m.km
    for batch in {1..7}; do
        printf '%s\n' "$batch" "-$batch" | km-step -c m.km | km-update --decay 0.9 -c m.km -o m.km
    done
    holds m.km '.sizes[1] == (4 * pow(0.9; 7) | round)'
}
