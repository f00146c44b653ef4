#!/usr/bin/env bats
# A stray row, a common value or a copy must not win a cluster, a component or a matrix.
# shellcheck disable=SC2016 # awk's fields

load helper

@test "--auto gives a lone outlier no cluster in a small table, even with clusters to spare" {
    for rows in 60 100 200; do
        blobs $rows 4 3 $rows | sed '9s/.*/1e5,1e5,1e5,1e5/' >rows.csv
        for how in --method={kmeans,gmm} --best; do
            km-fit -q --auto "$how" -k 4,5 -o m.km rows.csv
            same "$(shown m.km '[.fits[].sizes[]] | min > 1')" true
        done
    done
}

@test "--auto gives no component to the rows that are not 0 in a column of noise" {
    blobs 2000 3 1 | awk -F, -v OFS=, 'NR == 1 { print $0, "refund"; next }
        { if (NR % 4) $(NR % 4) += 4; print $0, NR % 17 ? 0 : 50 + NR % 90 }' >rows.csv
    km-fit -q --auto --method gmm -k 4 -o m.km rows.csv
    same "$(shown m.km '.fits[0].sizes | min > 450')" true
}

@test "--auto leaves out a spreadsheet's dates, and keeps amounts of their size" {
    awk 'BEGIN { print "salary,createdAt,last_order,birthday,days_since,wait_time"
        for (i = 0; i < 90; i++)
            print 41000 + i * 37 "," 45000.25 + i * 3 "," 44000 + i % 50 * 9 "," 21000 + i * 150 "," i * 7 "," i * 500 }' >rows.csv
    same "$(km-fit -q --auto -k 2 rows.csv | shown - .columns)" '["salary","days_since","wait_time"]'
}

@test "--covariance auto takes no matrix that the distinct rows leave singular" {
    blobs 20 19 3 >once.csv
    sed '1!{p;p}' once.csv >thrice.csv
    for rows in once.csv thrice.csv; do
        km-fit -q --method gmm --covariance auto -k 3 -o m.km $rows
        same "$(shown m.km '.fits[0] | has("covariances")')" false
    done
}

@test "--covariance auto does not spend two shared shapes on one wide group" {
    blobs 272 2 1 1 0 | awk -F, -v OFS=, 'NR > 1 {
        if (NR % 3) { $2 = 80 + 6 * $2 + 2 * $1; $1 = 4.3 + 0.41 * $1 - 0.05 * $1 * $1 }
        else { $2 = 54 + 6 * $2 + $1; $1 = 2 + 0.26 * $1 } } 1' >geyser.csv
    same "$(km-fit -q --method gmm --covariance auto -k 1-4 geyser.csv | shown - .best_k)" 2
}
