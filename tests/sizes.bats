# Bounds on the clusters' sizes.

load helper

# The least and the most rows that km-assign gives a cluster.
assigned() {
    km-assign -q -c "$1" "$2" | awk -F, 'NR > 1 { print $NF }' | sort | uniq -c |
        awk '{ print $1 }' | jq -sc '[min, max]'
}

@test "--balanced reaches the sums of squares of the network simplex" {
    need_data
    for case in 'tables/iris.data 3 81.3672' 'sipu/s1.txt 15 1.08875e13' 'sipu/s3.txt 15 1.73398e13'; do
        read -r name k target <<<"$case"
        km-fit -q --balanced -k "$k" "$KM_DATA/$name" >model.km
        near "$(shown model.km '.fits[0].objective')" "$target" 1e-3
        same "$(shown model.km '.fits[0].sizes | max - min <= 1')" true
    done
}

@test "km-assign gives the sizes, for distant groups, ties and any metric" {
    blobs 1003 3 3 1 400 >rows.csv
    for metric in euclidean cosine standardized; do
        km-fit -q --balanced -k 10 --metric $metric rows.csv >model.km
        same "$(assigned model.km rows.csv)" '[100,101]'
    done
    km-fit -q --min-size 90 --max-size 105 -k 10 rows.csv >model.km
    assigned model.km rows.csv | jq -e '.[0] >= 90 and .[1] <= 105'
    printf '%s\n' {1..9},{1..10} >grid.csv
    km-fit -q --balanced -k 6 grid.csv >model.km
    same "$(assigned model.km grid.csv)" '[15,15]'
}

@test "a table beyond the sample gets its sizes, and the same over shards" {
    blobs 40000 2 3 1 6 >rows.csv
    km-init -q --balanced -k 4 -o start.km rows.csv
    km-fit -q -c start.km -o whole.km rows.csv
    same "$(assigned whole.km rows.csv)" '[10000,10000]'
    head -n 9000 rows.csv >a.csv
    sed 2,9000d rows.csv >b.csv
    # shellcheck disable=SC2016
    km-fit -q -c start.km -o shards.km --map 'km-step -c "$KM_MODEL" b.csv; km-step -c "$KM_MODEL" a.csv'
    same "$(shown shards.km .fits)" "$(shown whole.km .fits)"
}

@test "sizes are fitted and met in SQL" {
    blobs 600 2 2 1 6 >rows.csv
    sqlite3 db '.import --csv rows.csv t'
    km-sql survey --dialect sqlite --table t --columns x1,x2 -k 5 | sqlite3 -csv db >survey.csv
    km-init -q --balanced -k 5 -o model.km survey.csv
    km-fit -q -c model.km -o model.km \
        --map "km-sql step --dialect sqlite --table t -c \"\$KM_MODEL\" | sqlite3 -csv db"
    same "$(assigned model.km rows.csv)" '[120,120]'
    same "$(km-sql assign --dialect sqlite --table t -c model.km | sqlite3 -csv db |
        awk -F, '{ n[$NF]++ } END { for (c = 0; c < 5; c++) print n[c] }' | xargs)" '120 120 120 120 120'
}

@test "with weights, sizes are weights" {
    blobs 900 2 2 | awk '{ print $0 "," (NR == 1 ? "w" : NR % 9 + 1) }' >rows.csv
    km-fit -q --balanced -k 5 --weight w rows.csv >model.km
    same "$(shown model.km '.fits[0].weights | all(. - 900 | fabs <= 18)')" true
}

@test "sizes that cannot be had are refused" {
    blobs 100 2 2 >rows.csv
    refused 'would need more' km-init -k 4 --min-size 26 rows.csv
    refused 'cannot hold' km-init -k 4 --max-size 24 rows.csv
    refused 'do not combine' km-init -k 4 --balanced --method gmm rows.csv
    printf '1,1\n%.0s' {1..100} >>rows.csv
    refused 'equal rows' km-fit -k 4 --balanced rows.csv
    printf '%s\n' 1 1 1 2 2 2 3 3 3 4 4 4 5 5 5 >rows.csv
    refused 'equal rows' km-fit -k 2 --balanced rows.csv
}
