#!/usr/bin/env bats
# km-show. The small table's figures can be checked by hand.

load helper

# Two groups: (1, 100) and (3, 100); then (10, 20), (12, 22) and (14, 24). One row has a gap.
small() {
    printf 'id,age,pay\na,1,100\nb,3,100\nc,10,20\nd,12,22\ne,14,24\nf,5,\n' >small.csv
    km-fit -q -k 2 -o small.km "$@" small.csv
}

# has FILE PATTERN: a whole line matches, with runs of blanks taken as one.
has() {
    tr -s ' ' <"$1" | sed 's/^ //' | grep -Ex -- "$2" || {
        cat "$1"
        return 1
    }
}

@test "the report gives each cluster's size, share, traits, center and spread" {
    small
    km-show <small.km >report
    has report '5 rows \(1 skipped\) of 2 columns; method kmeans, metric euclidean\.'
    has report '2 clusters, converged after .*'
    has report 'The sum of squares is 18\.0000, so 99\.8% of the variance is explained\.'
    has report '0 3 60\.0% pay -0\.8, age \+0\.8'
    has report '1 2 40\.0% pay \+1\.2, age -1\.2'
    has report 'cluster age pay'
    has report '0 12\.0 \(1\.6\) 22\.0 \(1\.6\)'
    has report '1 2\.0 \(1\.0\) 100\.0 \(0\.0\)'
    has report 'all 8\.0 \(5\.1\) 53\.2 \(38\.2\)'
}

@test "the report points to --metric standardized only where one column decides" {
    small
    km-show small.km >report
    has report 'Column "pay" holds 98\.3% of the variance.*'
    has report '.*--metric standardized\.'
    small --metric standardized
    run -0 km-show small.km
    [[ $output != *"--metric standardized"* ]]
    printf 'a,b\n0,0\n1,1\n9,9\n' | km-fit -q -k 2 >even.km
    run -0 km-show even.km
    [[ $output != *"--metric standardized"* ]]
}

@test "rounding keeps what tells clusters apart, at any offset and in any units" {
    printf '%s\n' t 1700000000 1700000000.25 1700000001 1700000001.25 | km-fit -q -k 2 | km-show >report
    has report '0 1700000000\.12 \(0\.12\)'
    has report '1 1700000001\.12 \(0\.12\)'
    printf '%s\n' t 1e-30 3e-30 11e-30 13e-30 | km-fit -q -k 2 | km-show >report
    has report '1 1\.2e-29 \(1e-30\)'
}

@test "--json holds the fit in the order of the clusters' numbers" {
    small
    [ "$(shown small.km '[.columns, .id_column, .rows, .skipped, .best_k]')" = '[["age","pay"],"id",5,1,2]' ]
    [ "$(shown small.km '.fits[] | [.k, .converged, .sizes]')" = '[2,true,[3,2]]' ]
    near "$(shown small.km '.fits[] | [.objective, .priors, .centers]')" '[18, 0.6, 0.4, 12, 22, 2, 100]'
    near "$(shown small.km '.fits[].variances')" '[2.6666666667, 2.6666666667, 1, 0]'
    near "$(shown small.km '[.column_means, .column_variances]')" '[8, 53.2, 26, 1461.76]'
    [ "$(shown small.km '.fits[] | .iterations == (.history | length)')" = true ]
}

@test "--centers writes exact CSV that serves as centers again" {
    small
    [ "$(km-show --centers small.km)" = $'age,pay\n12,22\n2,100' ]
    printf '%s\n' 0.1,7 0.2,7 | km-fit -q -k 1 | km-show --centers >centers.csv
    [ "$(tail -n 1 centers.csv)" = 0.15000000000000002,7 ]
    [ "$(shown centers.csv '.fits[].centers')" = '[[0.15000000000000002,7]]' ]
}

@test "--centers --to npy loads in NumPy" {
    small
    km-show --centers --to npy -o centers.npy small.km
    km-show --to npy small.km | cmp - centers.npy
    run -0 "${PYTHON:-/usr/bin/python3}" -c \
        'import numpy; a = numpy.load("centers.npy"); print(a.dtype, a.tolist())'
    [ "$output" = "float64 [[12.0, 22.0], [2.0, 100.0]]" ]
}

@test "--history lists each iteration's objective" {
    printf '%s\n' x 0 1 >start.csv
    printf '%s\n' x 0 1 2 10 11 12 | km-fit -q --from start.csv | km-show --history >history.csv
    [ "$(head -n 1 history.csv)" = k,iteration,objective,mean_variance ]
    # About the centers 0 and 1, then 0 and 7.2, then 1 and 11.
    near "$(tail -n +2 history.csv | jq -cRs 'split("\n")[:3] | map(split(",")[:3] | map(tonumber))')" \
        '[2, 1, 303, 2, 2, 50.32, 2, 3, 4]'
}

@test "several k give an overview, then the best and its rule" {
    blobs 600 8 4 | km-fit -q -k 2-7 >model.km
    km-show model.km >report
    [ "$(grep -cE '^ *[2-7] +[0-9.]+ +[0-9.]+% +0\.[0-9]{2} ' report)" -eq 6 ]
    has report '4 .* 150 [0-9]+ <- best'
    has report 'The best k is 4: .+\.'
    has report '3 150 25\.0% .*'
    km-show -k 2 model.km >report
    has report '2 clusters, converged .*'
    [ "$(km-show -k 6 --json model.km | jq -c '[.fits[].k]')" = '[6]' ]
    [ "$(km-show --centers model.km | wc -l)" -eq 5 ]
    refused '-k 9' km-show -k 9 model.km
}

@test "without a clear best k, the report says so and --centers takes the suggestion" {
    blobs 2000 6 1 | km-fit -q -k 2-7 >model.km
    km-show model.km >report
    has report 'There is no clear best k: .+'
    [ "$(shown model.km .best_k)" = null ]
    same "$(km-show -q --centers model.km | sed 1d | wc -l)" "$(shown model.km .suggested_k)"
}

@test "an unfinished model, and one short of distinct rows, say so" {
    blobs 300 2 3 | km-init -q -k 3 | km-show >report
    has report 'Unfinished after 0 passes.*'
    printf '%s\n' x 1 1 2 2 | km-fit -q -k 3 | km-show >report
    has report '2 clusters \(not 3: too few distinct rows\).*'
}

@test "the report stays a screen or two with 768 columns or 1,000 clusters, unless --all" {
    blobs 60 768 3 | km-fit -q -k 3 >wide.km
    blobs 1500 2 1 | km-fit -q -k 1000 --init random --max-iter 2 >many.km
    for model in wide.km many.km; do
        km-show $model >report
        [ "$(wc -l <report)" -le 60 ]
        [ "$(wc -L <report)" -le 100 ]
    done
    [ "$(km-show --all wide.km | grep '^cluster' | grep -Eo 'x[0-9]+' | sort -u | wc -l)" -eq 768 ]
    [ "$(km-show --all many.km | grep -c '^ *[0-9]* .*%')" -ge 1000 ]
}

@test "among many columns, the one that separates the clusters is shown first" {
    blobs 200 40 1 | awk -F , -v OFS=, 'NR > 1 && NR % 2 { $33 += 50 } 1' | km-fit -q -k 2 | km-show >report
    has report 'cluster x33 .*'
    has report '0 100 50\.0% x33 [-+]1\.0.*'
}

@test "odd column names stay text in the report, JSON and spreadsheets" {
    printf '"a""\\b\033[2J",=cmd(),caf\351,年齢\n1,2,3,4\n' | km-fit -q -k 1 >model.km
    km-show --json model.km | "${PYTHON:-/usr/bin/python3}" -c 'if 1:
        import json, sys
        names = json.loads(sys.stdin.buffer.read().decode("utf-8"))["columns"]
        assert names == ["a\"\\b\x1b[2J", "=cmd()", "caf\ufffd", "\u5e74\u9f62"], names'
    km-show model.km >report
    run -1 grep $'\033' report
    # The heading and the line of values end in the same terminal column.
    same "$(tail -n 2 report | head -n 1 | LC_ALL=C.UTF-8 wc -L)" "$(tail -n 1 report | wc -L)"
    km-show --centers --spreadsheet model.km >centers.csv
    [ "$(head -c 3 centers.csv)" = $'\xef\xbb\xbf' ]
    grep -aq ",'=cmd()," centers.csv
}

@test "states and surveys are added up and described" {
    small
    km-step -q -c small.km small.csv >state
    km-show state state >report
    has report 'A state of 10 rows \(2 skipped\) of 2 columns, from 2 shards\.'
    same "$(shown state .model)" "$(shown small.km .id)"
    near "$(shown state '[.fits[].centers[]] | [(map(.rows) | sort), (map(.squares[]) | add)]')" '[2, 3, 18]'
    km-init -q --survey -k 2 small.csv >survey
    km-show survey >report
    has report 'age 8\.000 5\.099'
    [ "$(shown survey '[.kind, .rows, .sampled]')" = '["survey",5,5]' ]
    [ "$(km-init -q --survey -k 2 </dev/null | km-show --json | jq .rows)" = 0 ]
    refused 'need a model' km-show --centers state
}

@test "bad input and options that do not combine are refused" {
    small
    head -c 200 small.km >cut.km
    refused 'cut.km' km-show cut.km
    refused 'empty' km-show </dev/null
    refused 'one model' km-show small.km small.km
    refused 'json.*centers' km-show --json --centers small.km
    refused 'does not combine with --to' km-show --json --to npy small.km
    refused 'csv, npy, parquet or libsvm' km-show --centers --to xlsx small.km
    refused 'needs CSV' km-show --spreadsheet small.km
}
