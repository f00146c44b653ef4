#!/usr/bin/env bats
# Preparations and profiles on tables as they are met in use: packed, labeled before, or refitted.

load helper

@test "a pack gives long texts back whole, or refuses" {
    awk 'BEGIN { print "x,note"; for (i = 0; i < 1500; i++) s = s "ab"; for (i = 0; i < 9; i++) print i "," s i % 3 }' >rows.csv
    km-pack -q --auto -o rows.kmv rows.csv
    km-fit -q -k 2 --categories note -o m.km rows.kmv
    same "$(shown m.km '.columns | unique | length')" 4
    km-assign -q -c m.km --append rows.kmv | cut -d, -f 1,2 | cmp - rows.csv
    awk 'BEGIN { print "x,note"; for (i = 0; i < 1500; i++) s = s "ab"; for (i = 0; i < 1100; i++) print i % 7 "," s i }' |
        km-pack -q --auto -o many.kmv
    km-fit -q -k 2 -o m.km many.kmv
    refused 'too many different texts' km-assign -c m.km --append -o labels.csv many.kmv
}

@test "--auto takes cosine on a vector that was packed" {
    printf '%s\n' 'title,tokens,v' 'a,5,"[1, 0]"' 'a,9,"[9, 1]"' 'b,7,"[0, 2]"' 'b,1,"[1, 8]"' >rows.csv
    km-fit -q -k 2 --auto -o csv.km rows.csv
    same "$(shown csv.km '[.metric, .fits[0].sizes]')" '["cosine",[2,2]]'
    for options in "" --auto "--to csv"; do
        # shellcheck disable=SC2086
        km-pack -q $options rows.csv | km-fit -q -k 2 --auto -o packed.km
        same "$(shown packed.km '[.metric, .fits]')" "$(shown csv.km '[.metric, .fits]')"
    done
}

@test "km-profile takes no trait from earlier labels, and names what it leaves out" {
    printf '%s\n' 'id,x,store_id,v' 'a,0,7,"[1, 0]"' 'b,1,7,"[1, 0]"' 'c,8,3,"[1, 0]"' 'd,9,3,"[1, 0]"' >rows.csv
    km-fit -q -k 2 --columns x -o m.km rows.csv
    km-assign -q -c m.km --append --distance rows.csv | km-profile -c m.km >report 2>notes
    same "$(grep -c 'high cluster\|low cluster' report)" 0
    grep -F 'store_id=7 (100% vs 50%)' report
    grep -x 'Not listed, as codes.*: id\.' report
    grep -x "Not listed, as km-assign's own: cluster, distance." report
    grep 'left out, as vectors.*: v$' notes
    cut -d, -f 2,3 rows.csv | km-profile -c m.km | grep -F 'store_id=7 (100% vs 50%)'
}

@test "--auto counts the columns that it uses, and takes a few whole numbers as kinds" {
    awk 'BEGIN { print "x,zip,class,stars"; for (i = 0; i < 90; i++) print i % 17 / 4 "," 10000 + i * 7 "," i % 3 "," i % 5 }' >rows.csv
    km-fit -k 2 --auto -o m.km rows.csv 2>notes
    grep -F 'uses 3 columns, and leaves out zip' notes
    same "$(shown m.km .columns)" '["x","class=0","class=1","class=2","stars"]'
    km-fit -k 2 --ignore zip -o m.km rows.csv 2>&1 | grep -F '3 features: x, class, stars; ignored: zip'
}

@test "km-update counts the unseen levels of a batch in shards" {
    printf '%s\n' plan,x a,1 b,2 a,8 b,9 >rows.csv
    for method in kmeans gmm; do
        km-fit -q -k 2 --method $method --categories plan -o m.km rows.csv
        printf '%s\n' plan,x c,1 a,2 | km-step -c m.km >one
        printf '%s\n' plan,x d,7 c,9 b,8 | km-step -c m.km >two
        km-update --decay 0.5 -c m.km -o next.km one two 2>&1 | grep -F '"plan": 3 rows of a level'
        km-step -c m.km rows.csv | km-update --decay 0.5 -c m.km -o next.km 2>notes
        diff /dev/null notes
    done
}

@test "a column that is constant but for float32's rounding drops out, and a fine measurement stays" {
    with() { awk -v a="$1" -v b="$2" 'BEGIN { print "x,y"; for (i = 0; i < 60; i++) print i % 20 "," (i % 3 ? a : b) }'; }
    with 0.3 0.3 | km-fit -q -k 2 --metric standardized -o plain.km
    for pair in '0.3 0.29999998' '0.300000012 0.299999982' '0.30000001192092896 0.2999999821186066'; do
        # shellcheck disable=SC2086
        with $pair >rows.csv
        for options in '-k 2 --metric standardized' '-k 2 --auto' '--from plain.km'; do
            # shellcheck disable=SC2086
            km-fit -q $options -o m.km rows.csv
            near "$(shown m.km '.fits[0].objective')" "$(shown plain.km '.fits[0].objective')"
        done
    done
    for pair in '0.30000002 0.30000005' '16777214 16777215'; do
        # shellcheck disable=SC2086
        near "$(shown <(with $pair | km-fit -q -k 1 --metric standardized) '.fits[0].objective')" 120 1e-6
    done
}

@test "a heading before numbered columns makes a header, however small the rows" {
    same "$(shown <(printf '%s\n' 'name 0 1' 'a 3 4' 'b 5 7' | km-fit -q -k 1) '[.rows, .columns]')" '[2,["0","1"]]'
    same "$(shown <(printf '%s\n' id,1,2 1,3,4 2,5,2 | km-fit -q -k 1) '[.rows, .columns]')" '[2,["1","2"]]'
    refused 'header or a row' km-fit -k 1 <(printf '%s\n' item,2,7 a,1,4 b,5,7)
    same "$(shown <(printf '%s\n' 'cat 0 1' 'dog 3 4' 'eel 5 7' | km-fit -q -k 1) .rows)" 3
}

@test "a refit learns its table's line of totals, for shards too small to tell" {
    printf '%s\n' name,x a,1 b,2 c,7 Total,10 | km-fit -q -k 2 -o old.km
    printf '%s\n' name,x a,1 b,3 c,7 d,9 Total,20 | km-fit -q --from old.km -o new.km
    same "$(printf '%s\n' name,x d,9 Total,20 | km-assign -q -c new.km | cut -d, -f 1 | xargs)" 'name d'
}

@test "--auto points out a number that may mark gaps" {
    for mark in -200 9999 0; do
        awk -v mark=$mark 'BEGIN { print "x"; for (i = 0; i < 200; i++) print i % 20 ? 300 + i % 47 : mark }' >rows.csv
        km-fit -k 2 --auto -o m.km rows.csv 2>notes
        same "$(sed -n 's/.*marks a gap, give --na //p' notes | grep . || echo 0)" $mark
    done
}

@test "--auto logs debts and leaves out what clipping would flatten, and reports stay readable" {
    awk 'BEGIN { print "debt,rare,plan,day,x"; for (i = 0; i < 600; i++)
        print -exp(i % 50 / 6) "," (i % 200 ? 0 : i + 0.5) ",p" i % 3 ",d" i % 149 "," i % 3 * 9 + i % 7 / 8 }' >rows.csv
    km-fit -q -k 3 --auto --method gmm --covariance full -o m.km rows.csv
    same "$(shown m.km '.preparation | [.log, .ignore]')" '["debt","rare,day"]'
    km-show m.km >report
    same "$(grep -c 'plan=p. and plan=p' report)" 0
    awk '/set apart by/ { at = index($0, "set apart") }
        / vs [-0-9.%]*\)$/ { n++; bad += substr($0, at - 2, 3) !~ /^  [a-z]/ } END { exit bad || n < 4 }' report
    km-profile -c m.km rows.csv | grep -x 'Not listed.*: day\.'
    # Most of the first cluster is at the lowest level, and its mean would be nearer the middle one.
    printf '%s\n' x,plan 0,a 0,a 0,a 1,c 1,c 9,b 9,b >few.csv
    km-fit -q -k 2 -o m.km few.csv
    km-plot -q -c m.km -x plan -y x few.csv >plot.svg
    center=$(sed -n '/id="centers"/,/<.g>/s/<circle cx="\([^"]*\)".*/\1/p' plot.svg | sort -n | head -n 1)
    near "$center" "$(sed -n 's/.* x="\([^"]*\)".*>a<.*/\1/p' plot.svg)" 0.01
}

@test "--auto makes no category of ages with a stray word, and points out a level's two spellings" {
    awk 'BEGIN { print "age,plan"; for (i = 0; i < 200; i++) print 20 + i % 40 "," (i % 2 ? "web" : "store") }' >rows.csv
    refused '"age" has text.*--na' km-fit --auto <(sed '150s/^[^,]*/unknown/' rows.csv)
    sed 3s/web/WEB/ rows.csv | km-fit -k 2 --auto -o m.km 2>&1 | grep -F '"plan" has both "WEB" and "web"'
    km-fit -k 2 --auto -o m.km rows.csv 2>notes
    same "$(grep -c 'has both' notes)" 0
}

@test "--auto gives no cluster to the few rows that have a refund" {
    awk 'BEGIN { print "x,y,z,refund"; srand(1); for (i = 0; i < 2000; i++)
        print (i % 4 == 0) * 9 + rand() "," (i % 4 > 1) * 9 + rand() "," (i % 4 == 3) * 9 + rand() "," (i % 37 ? 0 : 50 + i % 90) }' >rows.csv
    same "$(shown <(km-fit -q -k 4 --auto rows.csv) '.fits[0].sizes')" '[500,500,500,500]'
}
