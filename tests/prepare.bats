#!/usr/bin/env bats
# Preparations and --auto, against NumPy's.

load helper
load prepare

# as_reference TABLE OPTION...
as_reference() {
    km-fit -q -k 4 --tol 0 -o m.km "${@:2}" "$1"
    km-show --json m.km >m.json
    km-assign -q -c m.km "$1" >labels.csv
    reference check "$1" m.json labels.csv
}

summary() {
    shown "$1" 'del(.id, .preparation)'
}

@test "each preparation, alone and with the others, gives the features of the reference" {
    reference table 1 600 >raw.csv
    as_reference raw.csv --categories plan,store --columns age --metric standardized
    as_reference raw.csv --log spend --columns age,spend --missing mean --metric standardized
    as_reference raw.csv --clip 2 --columns age,spend
    as_reference raw.csv --missing median --columns age,spend
    as_reference raw.csv --geo lat,lon --columns lon,lat
    as_reference raw.csv "${PREPARED[@]}"
    as_reference raw.csv "${PREPARED[@]}" --weight w
}

@test "shards that each hold one level give the model of the whole table" {
    reference table 2 900 >raw.csv
    mkdir shards
    awk -F, 'NR == 1 { header = $0; next }
        { file = "shards/of" $4 ".csv"; gsub(/[^A-Za-z0-9.\/]/, "", file) }
        !(file in seen) { seen[file]; print header >file } { print >file }' raw.csv
    for options in "${PREPARED[*]}" --auto "--auto --method gmm"; do
        read -ra options <<<"$options"
        km-fit -q -k 3 -j 1 "${options[@]}" -o whole.km raw.csv
        for shard in shards/*; do km-init -q --survey -k 3 "${options[@]}" "$shard"; done |
            km-init -q -k 3 -o parts.km
        # shellcheck disable=SC2016
        km-fit -q -c parts.km -o parts.km --map 'for s in shards/*; do km-step -q -c "$KM_MODEL" "$s"; done'
        same "$(shown parts.km '[.columns, .fits[0].sizes]')" "$(shown whole.km '[.columns, .fits[0].sizes]')"
        near "$(shown parts.km '.fits[0].objective')" "$(shown whole.km '.fits[0].objective')"
    done
}

@test "the options that --auto prints give its model, as does the shell loop, past the sample too" {
    "$ROOT/scripts/demo-data" | awk -F, -v OFS=, 'NR == 1 { $4 = "it'\''s (k$)"; print; next }
        { for (i = 0; i < 18; i++) { $3 += 0.01; print } }' >big.csv
    km-fit -k 5 --auto -o auto.km big.csv 2>notes
    eval "km-fit -q -k 5 --memory 0 -j 3 -o told.km big.csv $(sed -n 's/.*--auto chose://p' notes)"
    same "$(summary told.km)" "$(summary auto.km)"
    km-init -q -k 5 --auto -o loop.km <big.csv
    while km-eval --pending -c loop.km; do
        km-step -q -c loop.km big.csv | km-update -q -c loop.km -o loop.km
    done
    cmp loop.km auto.km
}

@test "--auto leaves out codes, dates and near-empty columns, and later input need not have them" {
    awk 'BEGIN {
        print "n,ZipCode,home_phone,contact,joined,day,month,note,rare,same,PhoneService,phone_calls,kids,paid"
        for (i = 0; i < 300; i++)
            printf "%d,%d,555-%04d,%.0f,2024-%02d-%02d,%d,2024-%02d,text %d,%s,7,%s,%d,%s,%.2f\n", i * 7 % 300,
                10000 + i * 131 % 500, i, 2125550000 + i * 7919, i % 12 + 1, i % 28 + 1, 20240101 + i % 28,
                i % 12 + 1, i, i % 9 ? "" : i, i % 2 ? "Yes" : "No", i % 11, i % 4 < 3 ? i % 4 : "3+", exp(i % 50 / 6)
    }' >raw.csv
    km-fit -q -k 2 --auto -o m.km raw.csv
    same "$(shown m.km '[.rows, .columns, .preparation.log]')" \
        '[300,["PhoneService=No","PhoneService=Yes","phone_calls","kids=0","kids=1","kids=2","kids=3+","paid"],"paid"]'
    same "$(cut -d, -f 11- raw.csv | km-assign -c m.km)" "$(km-assign -c m.km raw.csv)"
    km-fit -q -k 2 --auto --metric euclidean --log phone_calls --categories month -o m.km raw.csv
    same "$(shown m.km '[.metric, .preparation.log, .preparation.categories]')" \
        '["euclidean","phone_calls","month,PhoneService,kids"]'
    refused 'no column to use.*ZipCode' km-fit --auto <(cut -d, -f 2,3,5 raw.csv)
}

@test "--auto lets no lone outlier take a cluster, and --anomaly finds it with or without" {
    blobs 400 3 4 | sed '101s/.*/1e7,-1e7,1e7/' >rows.csv
    km-fit -q -k 4 --auto -o auto.km rows.csv
    same "$(shown auto.km '.fits[0].sizes | min >= 90')" true
    km-fit -q -k 4 -o plain.km rows.csv
    same "$(shown plain.km '.fits[0].sizes | min')" 1
    for model in auto.km plain.km; do
        km-assign -c $model --anomaly rows.csv | sort -t, -k 3gr >ranked
        awk -F, 'NR == 1 && ($1 != 100 || $3 < 1e5) || NR == 2 && $3 > 5 { exit 1 }' ranked
    done
    printf 'x\n-1\n0\n1\n0\n' | km-fit -q -k 1 -o m.km
    near "$(printf 'x\n3\n' | km-assign -c m.km --anomaly | sed -n 's/^1,0,//p')" 4.242640687119285
}

@test "--auto uses every row of horse-colic.csv, all of telco.csv, and cosine on a vector" {
    need_data
    km-fit -q -k 2 --auto -o m.km "$KM_DATA/tables/horse-colic.csv"
    same "$(shown m.km '[.rows, .skipped]')" '[300,0]'
    km-fit -q --auto -o m.km "$KM_DATA/tables/telco.csv"
    same "$(shown m.km '[.rows, (.columns | map(split("=")[0]) | unique | length), [.fits[].k]]')" \
        '[7043,20,[2,3,4,5,6,7,8,9,10]]'
    km-show m.km | grep -F 'InternetService=No (100% vs 22%)'
    km-fit -q -k 2 --auto -o m.km "$KM_DATA/tables/word_embeddings.csv"
    same "$(shown m.km '[.metric, (.columns | length)]')" '["cosine",1536]'
}

@test "no method collapses onto a level" {
    blobs 900 2 2 3 12 | awk -v OFS=, 'NR == 1 { print $0, "coin,truth"; next }
        { print $0, (NR * NR * 7919 % 1009 < 500 ? "heads" : "tails"), NR % 2 }' >rows.csv
    for options in "--metric mahalanobis" "--method gmm" "--method gmm --covariance "{full,tied,spherical}; do
        read -ra options <<<"$options"
        km-fit -q -k 2 --restarts 4 --init random --categories coin --exclude truth "${options[@]}" -o m.km rows.csv
        same "$(km-eval --json -c m.km --truth truth rows.csv | jq '.fits[0].adjusted_rand > 0.9')" true
    done
}

@test "a place alone is in kilometers, across the date line" {
    printf 'lat,lon\n0,179\n0,-179\n89,0\n89,180\n' >places.csv
    for metric in euclidean standardized; do
        km-fit -q -k 2 --geo lat,lon --metric $metric -o m.km places.csv
        # One degree of a circle of radius 6371.0088.
        near "[$(km-assign -c m.km --distance places.csv | sed 1d | cut -d, -f 3 | paste -sd,)]" \
            '[111.19508, 111.19508, 111.19508, 111.19508]' 1e-7
    done
    refused 'lon.*no latitude' km-fit -k 2 --geo lon,lat places.csv
}

@test "centers in the input's units, and the model itself, start the same fit again" {
    reference table 3 400 >raw.csv
    km-fit -q -k 3 --tol 0 "${PREPARED[@]}" -o m.km raw.csv
    km-show -q --centers -o centers.csv m.km
    km-fit -q --from centers.csv --max-iter 0 "${PREPARED[@]}" -o a.km raw.csv
    km-fit -q --from m.km --max-iter 0 -o b.km raw.csv
    near "$(shown a.km '.fits[0] | [.sizes, .objective]')" "$(shown m.km '.fits[0] | [.sizes, .objective]')"
    near "$(shown b.km '.fits[0] | [.sizes, .objective]')" "$(shown m.km '.fits[0] | [.sizes, .objective]')"
    sed 's/basic/new/' raw.csv | km-fit -q --from m.km -o c.km
    same "$(shown c.km '.columns | [index("plan=basic"), index("plan=new") != null]')" '[null,true]'
}

@test "new rows that differ are named, and the fitted ones are not" {
    "$ROOT/scripts/demo-data" >rows.csv
    for options in --auto "--columns age,spend"; do
        read -ra options <<<"$options"
        km-fit -q -k 4 "${options[@]}" -o m.km rows.csv
        for tool in km-assign km-profile; do
            head -n 200 rows.csv | $tool -c m.km 2>notes >/dev/null
            diff /dev/null notes
            for factor in 100 0.01; do
                awk -F, -v OFS=, -v by=$factor 'NR > 1 { $6 *= by } 1' rows.csv | $tool -c m.km 2>notes >/dev/null
                grep -E 'differ from the fitted ones in spend \([a-z ]+\);' notes
            done
        done
    done
    km-fit -q -k 4 --auto -o m.km rows.csv
    sed '2,4s/,[a-z]*$/,trial/' rows.csv | km-assign -c m.km 2>&1 >/dev/null | grep '"plan": 3 rows .* "trial"'
}

@test "a repeated header and a line of totals are no levels" {
    printf 'plan,x\na,1\nb,2\nplan,x\na,3\nTotal,6\n' | km-fit -q -k 1 --categories plan -o m.km
    same "$(shown m.km '[.rows, .columns]')" '[3,["plan=a","plan=b","x"]]'
}

@test "booleans match in any case, and long codes stay apart" {
    printf 'vip,code\nTrue,9007199254740993\nfalse,9007199254740992\nTRUE,9007199254740992\n' |
        km-fit -q -k 2 --categories vip,code -o m.km
    same "$(shown m.km .columns)" '["vip=TRUE","vip=false","code=9007199254740992","code=9007199254740993"]'
}

@test "--auto refuses a stray word, and its options keep a column that starts empty" {
    awk 'BEGIN { print "x,late"; for (i = 0; i < 3000; i++) print i % 97 / 2 "," (i < 1200 ? "" : i % 89 / 2) }' >rows.csv
    km-fit -k 2 --auto -o auto.km rows.csv 2>notes
    eval "km-fit -q -k 2 -o told.km rows.csv $(sed -n 's/.*--auto chose://p' notes)"
    same "$(summary told.km)" "$(summary auto.km)"
    head -n 1100 rows.csv | km-assign -c auto.km 2>&1 >/dev/null | grep -F 'late (missing)'
    refused '"x" has text.*--na' km-fit --auto <(sed '2500s/^[^,]*/oops/' rows.csv)
    same "$(shown <(sed '50~50s/^/C/' rows.csv | km-fit -q -k 2 --auto) .columns)" '["late"]'
}

@test "bad choices are refused" {
    seq 0 1001 | sed '1s/.*/code/' >codes.csv
    refused 'code.*limit of 1000' km-fit -k 2 --categories code codes.csv
    head -n 1001 codes.csv | km-fit -q -k 2 --categories code -o m.km
    refused 'no column "nope"' km-fit -k 2 --log nope codes.csv
    refused 'already prepares' km-fit -k 2 --log code --categories code codes.csv
    refused 'two columns' km-fit -k 2 --geo code codes.csv
    refused 'clip takes' km-fit -k 2 --clip -1 codes.csv
    km-init -q --survey --log code -o a codes.csv
    sed 2d codes.csv | km-init -q --survey -o b
    refused 'differ in --log' km-merge a b
}

@test "km-profile gives the reference's means, medians and levels, in the fit or not" {
    reference table 4 700 >raw.csv
    km-fit -q -k 3 --columns age,spend --log spend -o m.km raw.csv
    km-assign -q -c m.km raw.csv >labels.csv
    km-profile -q --json -c m.km raw.csv >profile.json
    reference profile raw.csv profile.json labels.csv
    same "$(km-profile -q --json -j 3 -c m.km <(head -n 300 raw.csv) <(sed 2,300d raw.csv))" "$(cat profile.json)"
}

@test "km-profile says what sets a cluster apart, and its share now and at the fit" {
    printf 'x,left\n0,no\n1,no\n2,no\n9,yes\n' >rows.csv
    km-fit -q -k 2 -o m.km rows.csv
    printf '11,yes\n' >>rows.csv
    km-profile -c m.km rows.csv | tr -s ' ' >report
    grep -Fx ' 1 2 40.0% 25.0% left=yes (100% vs 40%)' report
    grep -Fx ' high x (10.0 vs 4.6)' report
    same "$(km-eval -c m.km --truth left --crosstab rows.csv | xargs)" 'left,0,1 no,3,0 yes,0,2'
}

@test "true groups are stable, and cuts through one are not" {
    blobs 300 4 3 >groups.csv
    km-fit -q -k 3 -o m.km groups.csv
    same "$(km-eval --stability --json -c m.km groups.csv | jq -c '.fits[0].stability')" '[1,1,1]'
    blobs 300 8 1 >noise.csv
    for options in "--metric cosine" "--method gmm"; do
        read -ra options <<<"$options"
        km-fit -q -k 5 "${options[@]}" -o m.km noise.csv
        same "$(km-eval --stability --json -c m.km noise.csv | jq '.fits[0].stability | length == 5 and min < 0.7')" true
    done
}

@test "the table of k has the silhouette that km-eval gives, and tools use the suggestion" {
    blobs 500 6 1 >noise.csv
    km-fit -q -k 2-5 --metric standardized -o m.km noise.csv
    near "$(shown m.km '[.fits[].silhouette]')" "$(km-eval --json -c m.km noise.csv | jq -c '[.fits[].silhouette]')"
    k=$(shown m.km .suggested_k)
    same "$(km-assign -c m.km noise.csv 2>notes)" "$(km-assign -c m.km -k "$k" noise.csv)"
    grep "suggestion, k = $k" notes
}

@test "plots have log axes, a map's aspect, loadings, outside columns, and centers in the open" {
    reference table 6 300 >raw.csv
    km-fit -q -k 30 --log spend --columns age,spend,lat -o m.km raw.csv
    km-plot -q -c m.km -x spend -y plan raw.csv >plot.svg
    xmllint --noout plot.svg
    for text in 'spend (log scale)' 10 1000 basic; do grep -F ">$text<" plot.svg; done
    km-plot -q -c m.km raw.csv >plot.svg
    grep -E '>[^<]+age[,<]' plot.svg
    sed -n '/id="centers"/,/<.g>/s/<circle cx="\([^"]*\)" cy="\([^"]*\)".*/\1 \2/p' plot.svg |
        awk '{ x[NR] = $1; y[NR] = $2; for (i = 1; i < NR; i++) hidden += (x[i] - $1)^2 + (y[i] - $2)^2 < 18^2 }
             END { exit hidden || NR != 30 }'
    # At 60 degrees north, two degrees east are as long as one north.
    printf 'lat,lon\n59.5,179\n60.5,-179\n' >map.csv
    km-fit -q -k 2 --geo lat,lon -o m.km map.csv
    km-plot -c m.km map.csv | sed -n 's/<use .* x="\(.*\)" y="\(.*\)".*/\1 \2/p' |
        awk 'NR == 2 { slope = ($2 - y) / ($1 - x) } { x = $1; y = $2 } END { exit (slope + 1)^2 > 1e-4 }'
}

@test "packed text gives the model and the labels of the CSV" {
    reference table 1 600 >raw.csv
    for options in --auto '--categories plan,store'; do
        rm -rf shards
        # shellcheck disable=SC2086
        {
            km-pack -q $options --shards 3 -o shards raw.csv
            km-pack -q $options -o one.kmv raw.csv
            km-fit -q -k 4 $options -o csv.km raw.csv
            km-fit -q -k 4 $options -o shards.km shards/*
            km-fit -q -k 4 $options -o one.km <one.kmv
        }
        km-show csv.km >csv.txt
        grep -q 'plan=' csv.txt
        km-assign -q -c csv.km raw.csv >csv.labels
        for model in shards one; do
            km-show $model.km | cmp - csv.txt
            km-assign -q -c $model.km shards/* | cmp - csv.labels
        done
        km-assign -q -c csv.km one.kmv | cmp - csv.labels
    done
}

@test "packed text is never taken for numbers, and a pack names the text that it lacks" {
    printf '%s\n' x,plan,town 1,a,Rome 2,b,Oslo 4,a,Rome 7,b,Oslo 8,a,Oslo 9,b,Rome >t.csv
    km-pack -q --categories plan -o t.kmv t.csv
    km-pack -q --to csv t.kmv | cmp - <(cut -d, -f1 t.csv)
    refused '"a" is not a number' km-fit -q -k 2 --columns x,plan -o m.km t.kmv
    refused 'needs --to kmv' km-pack -q --auto --to csv t.csv
    km-fit -k 2 --auto -o m.km t.kmv 2>notes
    grep -q 'packed without.*: town$' notes
    km-assign -q -c m.km --append t.kmv | cut -d, -f1,2 | cmp - <(cut -d, -f1,2 t.csv)
}

@test "logs are the same on every instruction set, and a long fit on any --memory" {
    awk 'BEGIN { print "x,y,kind"; for (i = 0; i < 9001; i++)
        printf "%.17g,%d,k%d\n", (i % 2 ? -1 : 1) * exp(i % 1201 / 10 - 60), i * 7919 % 1009, i % 3 }' >rows.csv
    options=(-q -k 9 --init random --tol 0 --log x --categories kind --metric standardized)
    KM_ISA=scalar km-fit "${options[@]}" --memory 0 -o plain.km rows.csv
    same "$(shown plain.km '.fits[0].iterations > 6')" true
    for isa in $(instruction_sets); do
        KM_ISA=$isa km-fit "${options[@]}" rows.csv | cmp - plain.km
    done
}
