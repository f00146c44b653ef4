# What must hold on every engine. The caller defines `client`, `make_table` and $ENGINE.

# sql ACTION OPTION...: the result of what km-sql prints.
sql() {
    km-sql "$1" --dialect "$ENGINE" "${@:2}" | client
}

# finish MODEL [STEP_OPTION...]: runs the remaining passes in the engine, by default over t.
finish() {
    local model=$1
    shift
    [ $# -gt 0 ] || set -- --table t
    while km-eval --pending -c "$model"; do
        sql step -c "$model" "$@" | km-update -q -c "$model" -o "$model"
    done
}

# agree MODEL MODEL: the same counts, and figures within 1e-9 of the data's spread.
agree() {
    jq -en --slurpfile models <(km-show --json "$1" && km-show --json "$2") '
        $models as [$a, $b] |
        def within($limit; f): [[$a, $b] | map([.fits[] | f] | flatten) | transpose[]
                                | .[0] - .[1] | fabs] | max <= $limit;
        def counts: [.columns, .rows, .skipped, (.fits[] | .k, .iterations, .sizes)];
        ($b.fits[-1] | [.centers | transpose[] | max - min] | min) as $spread
        | ($a | counts) == ($b | counts)
          and within(1e-9 * $spread; .centers) and within(1e-9; .priors)
          and within(1e-9 * ([$b.fits[].variances] | flatten | max); .variances)
          and within(1e-9 * ($b.fits[0].objective | fabs); .objective)
    ' >/dev/null || {
        diff <(km-show --json "$1") <(km-show --json "$2") | cut -c1-200 | head -n 30
        return 1
    }
}

# by_id: CSV in the order of its first column, without the quotes and NULLs that clients vary in.
by_id() {
    sed 's/"//g; s/NULL//g; s/\r$//' | sort -n
}

# messy ROWS: overlapping groups with ids, gaps, weights that may be 0, and one zero vector.
messy() {
    blobs "$1" 3 3 7 6 | awk -F, -v OFS=, '
        NR == 1 { print "id", $0, "w"; next }
        NR % 37 == 0 { $2 = "" }
        NR % 53 == 0 { $1 = "NaN" }
        NR == 100 { $1 = $2 = $3 = 0 }
        { print NR - 1, $1, $2, $3, NR == 60 ? "" : NR % 7 / 2 }'
}

# matches_files FILE ITERATIONS OPTION...: from start.csv, the fit of t in SQL is that of the file.
matches_files() {
    local file=$1 iterations=$2
    shift 2
    km-fit -q --from start.csv --max-iter "$iterations" --id id --columns 'x*' "$@" -o file.km "$file"
    sql survey --table t --from start.csv --id id "$@" |
        km-init -q --from start.csv --max-iter "$iterations" -o sql.km
    finish sql.km
    agree sql.km file.km
}

# matches_labels FILE: after matches_files.
matches_labels() {
    sql assign --table t -c sql.km | by_id >assigned.csv
    km-assign -q -c file.km "$1" | by_id | diff - <(cut -d, -f1,2 assigned.csv | sed 's/\.0,/,/')
}

check_methods() {
    messy 300 >rows.csv
    sed -n 1,4p rows.csv | cut -d, -f2-4 >start.csv
    make_table rows.csv
    matches_files rows.csv 3 --metric euclidean
    matches_labels rows.csv
    matches_files rows.csv 1 --metric cosine --weight w
    matches_labels rows.csv
    matches_files rows.csv 1 --metric standardized --missing mean --weight w
    matches_labels rows.csv
    matches_files rows.csv 2 --metric mahalanobis
    matches_labels rows.csv
    matches_files rows.csv 2 --method gmm --weight w
    matches_labels rows.csv
    matches_memberships
}

check_covariances() {
    messy 300 >rows.csv
    sed -n 1,4p rows.csv | cut -d, -f2-4 >start.csv
    make_table rows.csv
    for kind in "${@:-full}"; do
        matches_files rows.csv 2 --method gmm --covariance "$kind" --weight w
        matches_labels rows.csv
        matches_memberships
    done
}

# After matches_labels.
matches_memberships() {
    km-assign -q --probabilities -c file.km rows.csv | by_id >expected.csv
    [ "$(head -n 1 assigned.csv)" = id,cluster,p_0,p_1,p_2,log_density ]
    paste -d, assigned.csv expected.csv | awk -F, '
        NR > 1 { for (i = 3; i <= 6; i++) if (($i == "") != ($(i + 6) == "") || ($i - $(i + 6)) ^ 2 > 1e-16) exit 1 }'
}

# labelled OPTION...: the ids and clusters that assign gives, on one line.
labelled() {
    sql assign "$@" | by_id | sed '/^id/d; s/\.0,/,/' | paste -sd' '
}

# Six rows count: three about 2 and three about 12. The model keeps --na, and so does the next.
check_na() {
    local type words=(NA '<NA>' -nan ' n/a ' None '?' "It's")
    for type in real text; do
        printf '%s\n' id,x1,w 1,1,1 2,2,1 3,3,1 4,11,1 5,12,1 6,13,1 7,-999,1 8,-99.9,1 9,2,-999 10,2, \
            11,12,0 >rows.csv
        [ $type = real ] || printf '12,%s,1\n' "${words[@]}" >>rows.csv
        [ $type = real ] || echo "12,2,IT'S" >>rows.csv
        make_table rows.csv $type
        printf '%s\n' x1 0 10 >start.csv
        matches_files rows.csv 1 --weight w --missing skip --na "-999,-99.9,it's"
        same "$(shown sql.km '[.rows, .fits[0].centers]')" '[6,[[2],[12]]]'
        [[ $(labelled --table t -c file.km) = '1,0 2,0 3,0 4,1 5,1 6,1 7, 8, 9, 10, 11,1'* ]]
    done
    sql survey --table t --from file.km --missing skip | km-init -q --from file.km --missing skip -o next.km
    same "$(shown next.km '[.rows, .column_means]')" '[6,[7]]'
    # New rows need no weights.
    same "$(labelled --query 'SELECT id, x1 FROM t' -c sql.km | cut -d' ' -f7-11)" '7, 8, 9,0 10,0 11,1'
}

check_amounts() {
    local amount
    for amount in "\$1,200.50" 12% '(300.00)' '1.200,50 €' 1,200; do
        printf '%s\n' x 1 "\"$amount\"" >rows.csv
        make_table rows.csv text
        fails 'not a number|invalid input syntax' survey --table t --columns x -k 1
    done
}

# Two rows weigh next to nothing, and then all four do.
check_tiny_weights() {
    local heavy method
    for heavy in 1e40 1e-310; do
        printf '%s\n' id,x1,x2,w 1,0,0,$heavy 2,2,0,$heavy 3,10,1e-20,1e-310 4,14,0,3e-310 >rows.csv
        printf '%s\n' x1,x2 1,0 11,0 >start.csv
        make_table rows.csv
        for method in gmm kmeans; do
            sql survey --table t --from start.csv --weight w --method $method |
                km-init -q --from start.csv --max-iter 1 -o sql.km
            finish sql.km
        done
        near "$(shown sql.km '[.fits[0].centers[][0]]')" '[1,13]'
    done
}

# The survey's sample seeds, and both fits share each scan. Groups of 200 rows lie far apart.
check_several_k() {
    blobs 600 4 3 >rows.csv
    make_table rows.csv
    sql survey --table t --columns x1,x2,x3,x4 -k 1,3 | km-init -q -k 1,3 -o sql.km
    finish sql.km
    [ "$(shown sql.km '[.fits[].sizes]')" = '[[600],[200,200,200]]' ]
    km-fit -q -k 1,3 -o file.km rows.csv
    agree sql.km file.km
}

# check_sizes ROWS: a multiple of 3.
check_sizes() {
    blobs "$1" 2 2 1 6 >rows.csv
    make_table rows.csv
    sql survey --table t --columns x1,x2 -k 3 | km-init -q --balanced -k 3 --tol 1e-3 -o model.km
    finish model.km
    same "$(sql assign --table t -c model.km | tr -d '"\r' |
        awk -F, '{ n[$NF]++ } END { print n[0], n[1], n[2] }')" "$(($1 / 3)) $(($1 / 3)) $(($1 / 3))"
}

check_offset() {
    printf '%s\n' x 1700000000 1700000000.25 1700000001 1700000001.25 >rows.csv
    make_table rows.csv
    sql survey --table t --columns x -k 2 | km-init -q -k 2 --metric standardized -o sql.km
    finish sql.km
    [ "$(shown sql.km '.fits[0].centers')" = '[[1700000000.125],[1700000001.125]]' ]
    near "$(shown sql.km '.fits[0].objective')" "$(jq -n '0.0625 / 0.265625')"
}

# Integers must not divide as integers, and an empty cluster restarts from the engine's far rows.
check_empty_cluster() {
    printf '%s\n' x 0 0 5 6 >rows.csv
    printf '%s\n' x 0 0 >start.csv
    make_table rows.csv integer
    km-init -q --from start.csv -o sql.km rows.csv
    finish sql.km
    [ "$(shown sql.km '.fits[0].centers | sort')" = '[[0],[5.5]]' ]
}

# In 32 bits, 2^24 + 1 is 2^24. Decimals are summed as float64 too.
check_narrow_types() {
    printf '%s\n' x 16777216 1 0.5 0.25 >rows.csv
    for type in real 'decimal(12, 2)'; do
        make_table rows.csv "$type"
        sql survey --table t --columns x -k 1 | km-init -q -k 1 -o sql.km
        [ "$(shown sql.km .column_means)" = '[4194304.4375]' ]
    done
}

# PostgreSQL fails where exp, or a product, underflows.
check_underflow() {
    printf '%s\n' x,p -1,1e-200 1,3e-200 999999,0.25 1000001,0.75 >rows.csv
    make_table rows.csv
    sql survey --table t --columns x,p -k 2 | km-init -q -k 2 --method gmm --max-iter 2 -o sql.km
    finish sql.km
    near "$(shown sql.km '[.fits[0].variances[][0]]')" '[1,1]' 1e-5
}

# check_array EXPRESSION: of x1, x2 and x3 as one array.
check_array() {
    blobs 90 3 3 >rows.csv
    make_table rows.csv
    local source=(--query "SELECT $1 AS v FROM t; ")
    sql survey "${source[@]}" --array v --dim 3 -k 3 | km-init -q -k 3 -o sql.km
    finish sql.km "${source[@]}"
    km-fit -q -k 3 -o file.km rows.csv
    near "$(shown sql.km '.fits[0].centers')" "$(shown file.km '.fits[0].centers')"
    fails 'does not have 2 values' survey "${source[@]}" --array v --dim 2 -k 3
}

# fails PATTERN ACTION OPTION...: the client fails with such words, and its output is no model.
fails() {
    local pattern=$1
    shift
    km-sql "$1" --dialect "$ENGINE" "${@:2}" >failing.sql
    if client <failing.sql >failing.csv 2>failing.err || ! grep -Eq -- "$pattern" failing.err; then
        echo "expected a failure with /$pattern/ in: $(head -c 2000 failing.err)" >&2
        return 1
    fi
    [ "$1" != assign ] || return 0
    refused . km-init -k 1 -o never.km failing.csv
    [ ! -e never.km ]
}

check_bad_values() {
    printf '%s\n' good,huge,gap,w 1,1,1,1 2,1e200,,-1 >rows.csv
    make_table rows.csv
    fails 'huge\\?": a value is not a number' survey --table t --columns good,huge -k 1
    fails 'gap\\?": a value is missing' survey --table t --columns good,gap --missing error -k 1
    fails 'w\\?": a weight is not' survey --table t --columns good --weight w -k 1
    fails absent survey --table t --columns good,absent -k 1
    printf '%s\n' huge 1 >start.csv
    fails 'huge\\?": a value is not a number' assign --table t -c start.csv
}

check_changed_table() {
    blobs 60 2 2 >rows.csv
    make_table rows.csv
    sql survey --table t --columns x1,x2 -k 2 | km-init -q -k 2 -o sql.km
    sql step -c sql.km --query 'SELECT * FROM t LIMIT 59' >state.csv
    refused 'row count.*frozen copy' km-update -c sql.km state.csv
    sql step -c sql.km --query 'SELECT x1, x2 + 0.001 AS x2 FROM t' >state.csv
    refused '"x2" has changed.*frozen copy' km-update -c sql.km state.csv
}

# Also: storing again replaces, and the names of columns and of the model stay names.
check_store() {
    local name="it's \\ \${x}; --" columns="\"; DROP TABLE t,a\\,'b\\ \`c"
    blobs 60 2 2 | sed "1c\"\"\"; DROP TABLE t\",\"a,'b\\\\ \`c\"" >rows.csv
    make_table rows.csv
    sql survey --table t --columns "$columns" -k 2 | km-init -q -k 2 --method gmm -o sql.km
    km-fit -q -c sql.km -o sql.km rows.csv
    sql step --table t -c sql.km | km-update -q -c sql.km | cmp - sql.km
    km-fit -q -k 1,2 -o earlier.km rows.csv
    sql store --name "$name" -c earlier.km
    sql store --name "$name" -c sql.km
    sql load --name "$name" >loaded.csv
    km-update -q -c loaded.csv <(km-step -c sql.km rows.csv) | cmp - sql.km

    client <<<'SELECT cluster, size FROM km_clusters;' | by_id >clusters.csv
    printf '%s\n' 0,30 cluster,size 1,30 | diff - clusters.csv
    sql load --name other >loaded.csv
    refused 'no model of that name' km-show loaded.csv
}

# check_wide K
check_wide() {
    blobs $((2 * $1)) 128 "$1" | awk '{ print (NR == 1 ? "id" : NR - 1) "," $0 }' >rows.csv
    head -n $(($1 + 1)) rows.csv | cut -d, -f2- >start.csv
    make_table rows.csv
    matches_files rows.csv 0 --metric euclidean
}

# most OPTION...: the largest number that km-sql survey takes after these options.
most() {
    local low=1 high=4096 middle
    while ((middle = (low + high) / 2, middle > low)); do
        if command km-sql survey --dialect "$ENGINE" --table t "$@" $middle &>/dev/null; then
            low=$middle
        else
            high=$middle
        fi
    done
    echo $low
}

check_most_clusters() {
    local method k
    for method in kmeans gmm; do
        k=$(most --columns x --method $method -k)
        [ "$k" -gt 800 ]
        seq "$k" | sed 1ix >start.csv
        # A center on no row makes the next pass ask for far rows, too.
        seq 2 $((k + 1)) | sed 1ix >rows.csv
        make_table rows.csv
        sql survey --table t --from start.csv --method $method | km-init -q --from start.csv --max-iter 1 -o sql.km
        finish sql.km
        same "$(shown sql.km '.fits[0].sizes | add')" "$k"
    done
}
