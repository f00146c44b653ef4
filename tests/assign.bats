#!/usr/bin/env bats

load helper

# prints LINE...: stdin is exactly these lines.
prints() {
    diff -u <(printf '%s\n' "$@") -
}

two_centers() {
    printf '%s\n' x,y 0,0 10,0 >centers.csv
}

numpy() {
    "${PYTHON:-/usr/bin/python3}" -c "import json, numpy as np
$1"
}

@test "rows are numbered from 1 across files, and a skipped row keeps its line" {
    two_centers
    printf '%s\n' x,y 1,1 NA,3 9,1 >a.csv
    printf '%s\n' y,x 0,8 >b.csv
    km-assign -c centers.csv a.csv b.csv | prints row,cluster 1,0 2, 3,1 4,1
    km-assign -c centers.csv --with-filename --no-output-header a.csv b.csv |
        prints a.csv,1,0 a.csv,2, a.csv,3,1 b.csv,1,1
    km-assign -c centers.csv --top 2 --distance a.csv |
        prints row,cluster,distance,cluster_2,distance_2 1,0,2,1,82 2,,,, 3,1,2,0,82
}

@test "ids come out as they went in" {
    two_centers
    printf '%s\n' user_id,x,y 007,1,1 9007199254740993,9,0 '"a,""b""",9,9' >rows.csv
    km-assign -c centers.csv rows.csv |
        prints user_id,cluster 007,0 9007199254740993,1 '"a,""b""",1'
}

@test "clusters have the numbers and sizes that km-show reports" {
    blobs 3000 3 7 2 9 >rows.csv
    for choice in --metric={euclidean,cosine,standardized,mahalanobis} --method=gmm; do
        km-fit -q -k 5 "$choice" -o m.km rows.csv
        km-assign -c m.km --distance --no-output-header rows.csv >labels.csv
        [ "$(cut -d, -f2 labels.csv | jq -sc 'group_by(.) | map(length)')" = \
            "$(shown m.km '.fits[0].sizes')" ]
        [ "$choice" = --method=gmm ] ||
            near "$(cut -d, -f3 labels.csv | jq -s add)" "$(shown m.km '.fits[0].objective')"
    done
}

@test "many rows keep their order and numbers on any threads, from a file or a pipe" {
    printf '%s\n' 0 1 2 3 4 5 6 7 8 9 10 11 >centers.csv
    seq 250000 | awk '{ print ($1 % 1001 || $1 > 9000 ? $1 % 12 : "NA") }' >rows.csv
    seq 250000 | paste -d, - rows.csv | sed 's/NA//' >expected.csv
    km-assign -j1 -c centers.csv --no-output-header rows.csv | cmp - expected.csv
    km-assign -j5 -c centers.csv --no-output-header < <(cat rows.csv) | cmp - expected.csv
    km-assign -j3 -c centers.csv --no-output-header --top 12 rows.csv | cut -d, -f1,2 |
        cmp - expected.csv
}

@test "--top lists clusters by distance, ties to the first" {
    printf '%s\n' 4 0 2 9 >centers.csv
    printf '%s\n' 1 2 8 | km-assign -c centers.csv --top 3 |
        prints row,cluster,cluster_2,cluster_3 1,1,2,0 2,2,0,1 3,3,0,2
    refused top km-assign -c centers.csv --top 5 centers.csv
}

@test "a mixture's memberships, densities and ranks follow from its parameters" {
    blobs 600 2 4 3 7 >rows.csv
    km-fit -q -k 4 --method gmm -o m.km rows.csv
    echo 4000,-4000 >>rows.csv
    km-show --json m.km >model.json
    km-assign -c m.km --top 4 --probabilities rows.csv >labels.csv
    head -n 1 labels.csv | prints row,cluster,cluster_2,cluster_3,cluster_4,p_0,p_1,p_2,p_3,log_density
    numpy '
fit = json.load(open("model.json"))["fits"][0]
x, out = (np.loadtxt(f, delimiter=",", skiprows=1) for f in ("rows.csv", "labels.csv"))
v = np.array(fit["variances"])
logs = np.log(fit["priors"]) - ((x[:, None] - fit["centers"]) ** 2 / v + np.log(2 * np.pi * v)).sum(2) / 2
density = np.logaddexp.reduce(logs, 1)
assert (out[:, 1:5] == np.argsort(-logs)).all()
assert np.allclose(out[:, 5:9], np.exp(logs - density[:, None]), 0, 1e-8)
assert np.allclose(out[:, 9], density, 1e-9)'
    two_centers
    refused 'needs a mixture' km-assign -c centers.csv --probabilities centers.csv
}

@test "--append keeps every column, as CSV" {
    two_centers
    printf '%s\n' 'name;x;note;y' 'a;1.50;one, two;1' 'b;;;2' 'c;9;"say ""hi""";0' >rows.csv
    km-assign -c centers.csv --append rows.csv |
        prints name,x,note,y,cluster 'a,1.50,"one, two",1,0' b,,,2, 'c,9,"say ""hi""",0,1'
}

@test "--spreadsheet defuses formulas and leaves numbers alone" {
    two_centers
    printf '%s\n' 'id,x,y,=note' '=1+1,-1e-3,+2,"@a,""b"""' 'b,9,-.5,-2+3' >rows.csv
    km-assign -c centers.csv --spreadsheet rows.csv | prints $'\xef\xbb\xbfid,cluster' "'=1+1,0" b,1
    km-assign -c centers.csv --spreadsheet --append rows.csv |
        prints $'\xef\xbb\xbf'"id,x,y,'=note,cluster" "'=1+1,-1e-3,+2,\"'@a,\"\"b\"\"\",0" \
            "b,9,-.5,'-2+3,1"
}

@test "--quantize writes centers in the input's format" {
    printf '%s\n' x,y 0.25,1 10,2.75 >centers.csv
    printf '%s\n' 'id;x;y' 'a;1;1' 'b;NA;1' 'c;9;0' | km-assign -c centers.csv --quantize |
        prints 'id;x;y' 'a;0.25;1' 'b;NaN;NaN' 'c;10;2.75'
    printf '%s\n' 9,9 1,1 | km-assign -c centers.csv --quantize | prints 10,2.75 0.25,1
    numpy '
for kind in "f4", "u1":
    np.save(kind, np.tile([[9, 9], [1, 1]], (40000, 1)).astype(kind))'
    km-assign -c centers.csv --quantize -o f4.out.npy f4.npy
    km-assign -c centers.csv --quantize < <(cat u1.npy) >u1.out.npy
    numpy '
for kind, centers in ("f4", [[10, 2.75], [0.25, 1]]), ("u1", [[10, 3], [0, 1]]):
    out = np.load(kind + ".out.npy")
    assert out.dtype == kind and np.array_equal(out, np.tile(centers, (40000, 1)))'
    refused distance km-assign -c centers.csv --quantize --distance centers.csv
}

@test "rows need no weights, and a row of weight 0 is labelled" {
    printf '%s\n' x,w 0,1 1,1 2,1 10,1 99,0 >rows.csv
    km-fit -q -k 2 --weight w -o m.km rows.csv
    km-assign -c m.km rows.csv | prints row,cluster 1,0 2,0 3,0 4,1 5,1
    printf '%s\n' x 9 | km-assign -c m.km | prints row,cluster 1,1
}

@test "an unfinished model needs --unfinished, and -k picks a fit" {
    blobs 300 2 3 >rows.csv
    km-init -q -k 3 -o m.km rows.csv
    refused unfinished km-assign -c m.km rows.csv
    [ "$(km-assign -c m.km --unfinished rows.csv | wc -l)" -eq 301 ]
    km-fit -q -k 2-5 -o m.km rows.csv
    [ "$(km-assign -c m.km rows.csv | cut -d, -f2 | sort -u | xargs)" = "0 1 2 cluster" ]
    [ "$(km-assign -c m.km -k 2 rows.csv | cut -d, -f2 | sort -u | xargs)" = "0 1 cluster" ]
}

@test "an empty shard gives the header alone, and bad input leaves -o as it was" {
    two_centers
    km-assign -c centers.csv /dev/null | prints row,cluster
    km-assign -c centers.csv --append /dev/null | prints cluster
    echo old >labels.csv
    refused 12k km-assign -c centers.csv -o labels.csv <(printf '%s\n' x,y 1,1 2,2 12k,3)
    refused missing km-assign -c centers.csv -o labels.csv <(printf '%s\n' x,y NA,1)
    prints old <labels.csv
}
