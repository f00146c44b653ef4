# Bounds on the clusters' sizes.

load helper
load sql-checks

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

@test "many clusters get their sizes, on skewed rows and on distant groups" {
    blobs 36000 2 1 1 0 | awk -F, -v OFS=, 'NR > 1 { $1 = exp($1); $2 = exp($2) } 1' >skewed.csv
    blobs 36000 3 7 1 900 >groups.csv
    for table in skewed.csv groups.csv; do
        [ -z "${KM_SANITIZED:-}" ] || [ $table = groups.csv ] || continue
        km-fit -q --balanced -k 120 -o model.km $table
        same "$(assigned model.km $table)" '[300,300]'
    done
    km-fit -q --fast --balanced -k 240 -o model.km skewed.csv
    assigned model.km skewed.csv | jq -e '.[0] >= 143 and .[1] <= 157'
}

@test "where the bounds allow it, no cluster spans two distant groups" {
    { blobs 30000 2 10 1 2000 && blobs 12000 2 10 2 2000 | sed 1d; } >rows.csv
    km-fit -q --min-size 300 --max-size 500 -k 110 -o model.km rows.csv
    assigned model.km rows.csv | jq -e '.[0] >= 300 and .[1] <= 500'
    # Each of 20 whole groups has a variance of 2.
    same "$(shown model.km '.fits[0].objective < 2 * 42000')" true
}

@test "groups of equal size are found in many dimensions" {
    blobs 2400 100 6 1 2 >rows.csv
    km-fit -q --balanced -k 6 -o model.km rows.csv
    same "$(km-assign -q -c model.km rows.csv |
        awk -F, 'NR > 1 { print NR % 6, $NF }' | sort -u | wc -l)" 6
}

@test "a far outlier leaves the sizes exact" {
    for far in 1e6 1e12 1e40; do
        { blobs 999 2 10 1 400 && echo "$far,-$far"; } >rows.csv
        km-fit -q --balanced -k 10 -o model.km rows.csv
        same "$(assigned model.km rows.csv)" '[100,100]'
        km-fit -q --min-size 50 -k 10 -o model.km rows.csv
        assigned model.km rows.csv | jq -e '.[0] >= 50'
    done
}

@test "a row heavier than a cluster leaves the others to share the rest" {
    blobs 40001 2 2 1 6 | awk '{ print $0 "," (NR == 1 ? "w" : NR == 7 ? 1e9 : 1) }' >rows.csv
    km-fit -q --balanced -k 5 --weight w -o model.km rows.csv
    same "$(shown model.km '.fits[0].weights | sort | .[0] > 8000 and .[3] < 12000')" true
}

@test "sizes are fitted and met in SQL, beyond the sample too" {
    export ENGINE=sqlite
    client() { sqlite3 -csv -header db; }
    make_table() { sqlite3 db 'DROP TABLE IF EXISTS t' ".import --csv $1 t"; }
    check_sizes 36000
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
    blobs 60000 2 1 | awk 'NR % 2 { print; next } { print "0,0" }' >rows.csv
    refused 'equal rows' km-fit -k 3 --balanced rows.csv
    printf '%s\n' 1 1 1 2 2 2 3 3 3 4 4 4 5 5 5 >rows.csv
    refused 'equal rows' km-fit -k 2 --balanced rows.csv
}

@test "--auto tries only the k that the bounds allow" {
    blobs 100 2 3 >t.csv
    km-fit -q --auto --min-size 22 --max-size 40 -o m.km t.csv
    same "$(km-show --json m.km | jq -c '[.fits[].k]')" '[3,4]'
    refused 'min-size 60' km-fit --auto --min-size 60 t.csv
}
