#!/usr/bin/env bats
# Mixtures with full, tied and spherical covariances.
# shellcheck disable=SC2016 # awk's fields

load helper
load methods

# mix KIND OPTION...
mix() {
    km-fit -q --method gmm --covariance "$@"
}

# tilted ROWS [SPREAD]: three groups in five columns, each correlated in its own way.
tilted() {
    blobs "$1" 5 3 7 "${2:-6}" | change '$2 += $1 * (i % 3 - 1); $3 += $2 / 2; $5 = 3 * $5 - $4'
}

# reference KIND ROWS ITERATIONS MODEL: writes `wanted`.
reference() {
    shown "$4" '.fits[0]' |
        "${PYTHON:-/usr/bin/python3}" "$ROOT/tests/covariance_reference.py" "$1" "$2" "$3" >wanted
}

# assigned MODEL ROWS FIRST_FIELD OPTION...: those fields and the later ones, as JSON.
assigned() {
    km-assign -q -c "$1" "${@:4}" "$2" | tail -n +2 | cut -d, -f"$3"- | tr , '\n' | jq -cs .
}

# within LIMIT ACTUAL KEY: no number is further than that from the reference's.
within() {
    jq -e --argjson limit "$1" --slurpfile got <(echo "$2") "
        [(\$got, .$3) | flatten] | transpose | length > 0 and all(.[0] - .[1] | fabs <= \$limit)
    " wanted >/dev/null
}

@test "each kind agrees with the reference, with weights" {
    tilted 600 | with_column w '0.5 + i % 4' >rows.csv
    for kind in full tied spherical; do
        mix $kind -k 3 --weight w --max-iter 1 -o start.km rows.csv
        km-fit -q --from start.km --max-iter 4 --tol 0 -o m.km rows.csv
        reference $kind rows.csv 4 start.km
        holds m.km ".covariance == \"$kind\""
        near "$(figures m.km)" "$(jq -c '[.objective, .priors, .centers, .variances]' wanted)"
        [ $kind = spherical ] || within 1e-9 "$(shown m.km '.fits[0].covariances')" covariances
        near "$(km-eval -q --json -c m.km rows.csv | jq '.fits[0].bic')" "$(jq .bic wanted)"
        within 1e-9 "$(assigned m.km rows.csv 3 --probabilities)" memberships
        within 1e-8 "$(assigned m.km rows.csv 2 --top 2 --distance)" top
    done
}

@test "units, offsets and collinear columns change no label" {
    tilted 600 >rows.csv
    change '$1 *= 1e9; $3 /= 1e7' <rows.csv >units.csv
    change '$1 += 1.7e9; $4 -= 1e8' <rows.csv >offset.csv
    with_column sum '$1 + 1000 * $2' <rows.csv | with_column copy '$3' | with_column again '$3' |
        with_column constant 7 >collinear.csv
    for kind in full tied; do
        for table in rows units offset collinear; do
            head -n 4 $table.csv | mix $kind --from - --max-iter 6 --tol 0 -o m.km $table.csv
            labels m.km $table.csv >$table.labels
            cmp rows.labels $table.labels
        done
        # The matrices that are shown are those in use, floors and all.
        reference $kind collinear.csv 0 m.km
        within 1e-3 "$(assigned m.km collinear.csv 3 --probabilities)" memberships
    done
    tilted 600 20 | with_column sum '$1 + $2' >collinear.csv
    same "$(mix full -k 1-5 collinear.csv | shown - .best_k)" 3
}

@test "components may have fewer rows than features, or only copies of one" {
    blobs 12 30 3 >few.csv
    (tilted 300 && echo 900,900,900,900,900 && echo 901,903,902,905,900) >outliers.csv
    blobs 3 4 3 | sed '1!{p;p;p;p}' >copies.csv
    for kind in full tied spherical auto; do
        for table in few:3 outliers:4 copies:3; do
            mix $kind -k "${table#*:}" -o m.km "${table%:*}.csv"
            holds m.km '.converged and (.objective | type == "number") and (.sizes | min > 0)'
            same "$(labels m.km "${table%:*}.csv" | jq -c 'group_by(.) | map(length)')" \
                "$(shown m.km '.fits[0].sizes')"
        done
    done
}

@test "threads, instruction sets and a shell loop give the same bytes, and shards the same fit" {
    tilted 17000 | with_column w '0.5 + i % 3' >rows.csv
    km-pack -q --weight w -o rows.kmv rows.csv
    for part in 0 1; do awk -v part=$part 'NR == 1 || NR % 7 % 2 == part' rows.csv >$part.csv; done
    options=(--method gmm --covariance auto -k '2,3' --weight w --max-iter 3)
    km-fit -q -j1 "${options[@]}" -o whole.km rows.kmv
    holds whole.km '.covariance == "full"'
    for isa in $(instruction_sets); do
        KM_ISA=$isa km-fit -q -j3 "${options[@]}" rows.kmv | cmp - whole.km
    done
    km-init -q "${options[@]}" -o loop.km rows.kmv
    for part in 0 1; do km-init -q --survey "${options[@]}" $part.csv; done |
        km-init -q -k 2,3 --max-iter 3 -o shards.km
    km-fit -q -c loop.km --map 'km-step -q -c "$KM_MODEL" rows.kmv' | cmp - whole.km
    km-fit -q -c shards.km -o shards.km --map 'for f in 0 1; do km-step -q -c "$KM_MODEL" $f.csv; done'
    near "$(shown shards.km '.fits[] | [.objective, .covariances]' | jq -cs .)" \
        "$(shown whole.km '.fits[] | [.objective, .covariances]' | jq -cs .)" 1e-8
}

@test "--decay 1 over two batches gives the covariances of both" {
    tilted 900 90 >rows.csv
    head -n 301 rows.csv >first.csv
    sed 2,301d rows.csv >second.csv
    for kind in full tied spherical; do
        mix $kind -k 3 -o m.km first.csv
        reference $kind rows.csv 1 m.km
        km-step -q -c m.km second.csv | km-update -q -c m.km --decay 1 -o m.km
        near "$(shown m.km '.fits[0] | [.centers, .variances]')" "$(jq -c '[.centers, .variances]' wanted)"
        [ $kind = spherical ] || within 1e-9 "$(shown m.km '.fits[0].covariances')" covariances
    done
}

@test "a component that has faded takes half of another" {
    tilted 300 90 >rows.csv
    for kind in full tied; do
        mix $kind -k 3 -o m.km rows.csv
        awk 'NR == 1 || NR % 3' rows.csv | km-step -q -c m.km | km-update -q -c m.km --decay 0 -o m.km
        near "$(shown m.km '.fits[0].priors | sort')" '[0.25, 0.25, 0.5]'
        reference $kind rows.csv 0 m.km
        near "$(km-eval -q --json -c m.km rows.csv | jq '.fits[0].objective')" "$(jq .objective wanted)"
    done
}

@test "auto finds the kind that made the rows" {
    blobs 900 3 3 | change 'for (j = 1; j <= 3; j++) $j *= 1 + i % 3' >spherical.csv
    blobs 900 3 3 | change '$(1 + i % 3) *= 3' >diag.csv
    blobs 900 3 3 | change '$2 += $1' >tied.csv
    tilted 900 30 >full.csv
    for kind in spherical diag tied full; do
        mix auto -k 2-4 -o m.km $kind.csv
        same "$(shown m.km '[.best_k, .fits[1].covariance]')" "[3,\"$kind\"]"
    done
    same "$(blobs 30 40 3 | mix auto -k 3 | shown - '.fits[0].covariance')" '"spherical"'
    same "$(km-fit -q --auto --method gmm -k 3 tied.csv | shown - '.fits[0].covariance')" '"tied"'
}

@test "the penguins are three species, and diagonal covariances say that they cannot tell" {
    need_data
    penguins=$KM_DATA/tables/penguins.csv
    mix full -k 1-9 --columns 3-6 -o m.km "$penguins"
    km-eval -q --json -c m.km --truth species "$penguins" >scores
    same "$(jq -c '[.best_k, (.fits | min_by(.bic).k, min_by(.adjusted_bic).k)]' scores)" '[3,3,3]'
    near "$(jq '.fits[2].adjusted_rand' scores)" 0.96 0.005
    same "$(jq -c '[.fits[].adjusted_bic]' scores)" "$(shown m.km '[.fits[].adjusted_bic]')"
    mix diag -k 1-9 --columns 3-6 "$penguins" | km-show | grep -q 'no clear best.*--covariance'
}

@test "correlated ratings have no best k, and copies of five points have five" {
    for seed in 1 2 3; do
        blobs 1000 6 1 $seed 0 | change 'for (j = 1; j <= 5; j++) {
            $j = int(3.9 + 0.9 * $6 + 0.7 * $j); $j = $j > 5 ? 5 : $j < 1 ? 1 : $j }' |
            cut -d, -f1-5 >ratings.csv
        blobs 5 3 5 $seed | sed '1!{p;p;p;p;p;p;p;p;p}' >points.csv
        for kind in diag full; do
            same "$(mix $kind -k 2-6 ratings.csv | shown - .best_k)" null
            same "$(mix $kind -k 2-6 points.csv | shown - .best_k)" 5
        done
    done
}

@test "the report names correlations and priors, and the picture has their ellipses" {
    # The corners of a box, sheared: variances 1 and 2, and a correlation of 1 / sqrt(2).
    printf '%s\n' a,b -1,-2 -1,0 1,0 1,2 >rows.csv
    mix full -k 1 -o m.km rows.csv
    km-show m.km >report
    grep -Eq '^cluster +rows +share +prior' report
    grep -q '+0.71  a and b' report
    # The ellipse rises to the right, and reaches 2 in a, where the rows reach 1.
    km-plot -c m.km rows.csv | tr '"(' '  ' | awk '
        /^<use/ { right = $5 > right ? $5 : right }
        /^<ellipse/ { cx = $3; turn = $12 * 3.14159 / 180; reach = sqrt(($7 * cos(turn)) ^ 2 + ($9 * sin(turn)) ^ 2) }
        END { exit !(turn < 0 && (reach - 2 * (right - cx)) ^ 2 < 1) }'
}

@test "--covariance is refused where it cannot apply" {
    tilted 30 >rows.csv
    refused 'is for --method gmm' km-fit -k 2 --covariance full rows.csv
    refused 'not one of diag, full' km-fit -k 2 --method gmm --covariance round rows.csv
    blobs 2 60000 1 >wide.csv
    refused '60000 features and their covariances' km-fit -k 2000 --method gmm --covariance full wide.csv
    refused 'too large for sqlite' km-sql survey --dialect sqlite --table t --array a --dim 70 -k 2 \
        --method gmm --covariance full
}
