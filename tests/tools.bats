#!/usr/bin/env bats
# How km-init, km-step, km-merge, km-update and km-fit treat their options, inputs and outputs.

load helper

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    set -o pipefail
    printf 'a,b\n0,0\n0,2\n10,0\n10,2\n' >rows.csv
}

@test "every tool's help fits a screen and ends with an example" {
    for tool in "$KM_BUILD"/bin/km-*; do
        "$tool" --help >help.txt
        [ "$(wc -l <help.txt)" -le 24 ]
        [ "$(wc -L <help.txt)" -le 80 ]
        tail -n 1 help.txt | grep -q "$(basename "$tool")"
        "$tool" --version | grep -q "^$(basename "$tool") [0-9]"
    done
}

@test "bad options are refused by name" {
    refused 'unknown option --colour' km-fit --colour rows.csv
    refused '-k needs a value' km-fit -k
    refused '-k K or --from FILE is required' km-fit rows.csv
    refused '-c MODEL is required' km-step rows.csv
    for k in 0 -1 3-2 2,,3 2- 2.5 ''; do
        refused '-k: .* is not a number of clusters' km-fit -k "$k" rows.csv
    done
    refused 'limit of 1048576' km-init -k 1048577 rows.csv
    refused 'more fits than the limit' km-init -k 1-100000 rows.csv
    refused '--tol: "nan"' km-fit -k 2 --tol nan rows.csv
    refused '-j: "0"' km-fit -k 2 -j 0 rows.csv
    refused '--memory: "lots"' km-fit -k 2 --memory lots rows.csv
    refused '--init: "best" is not one of auto, ' km-fit -k 2 --init best rows.csv
    refused '--metric: "taxi" is not one of euclidean, ' km-fit -k 2 --metric taxi rows.csv
    refused '--from does not combine with --restarts' km-fit --from rows.csv --restarts 2 rows.csv
    refused '-k does not apply to -c.*--from' km-fit -c rows.csv -k 2 rows.csv
    refused '--retries needs --map' km-fit -k 2 --retries 1 rows.csv
    refused 'KM_ISA=mmx' env KM_ISA=mmx km-fit -k 2 rows.csv
}

@test "a model that cannot fit in memory is refused before the rows are read" {
    refused 'needs [0-9]+ MiB of memory' timeout 10 km-init -k 1000000 --format u8 --dim 65536 /dev/zero
}

@test "nothing to fit is an error, but an empty shard is not" {
    refused 'no rows' km-fit -k 1 /dev/null
    printf 'a,b\n1,NA\nNA,2\n' >gaps.csv
    refused 'skipped' km-init -k 1 gaps.csv
    km-init -q -k 2 -o m.km rows.csv
    km-step -c m.km /dev/null >empty.state
    km-step -c m.km gaps.csv >gaps.state
    km-step -c m.km rows.csv | km-update -c m.km - empty.state gaps.state >/dev/null
    refused 'empty where a state was expected' km-update -c m.km /dev/null
}

@test "a table that varies by too little is refused" {
    printf '%s\n' 1e-200 2e-200 9e-200 >tiny.csv
    refused 'below the limit of 1e-100' km-fit -k 2 tiny.csv
}

@test "a file of the wrong kind is named" {
    km-init -q -k 2 -o m.km rows.csv
    km-step -c m.km -o pass.state rows.csv
    km-init -q --survey -k 2 -o survey.state rows.csv
    refused 'a state, not a model' km-step -c pass.state rows.csv
    refused 'found a model' km-merge m.km
    refused 'expected a state' km-update -c m.km rows.csv
    refused 'is a survey' km-update -c m.km survey.state
    refused 'for km-update' km-init -k 2 pass.state
    refused 'cannot be merged' km-merge survey.state pass.state
    cat m.km m.km >twice.km
    refused 'other data follows' km-step -c twice.km rows.csv
}

@test "surveys must agree with each other and with km-init" {
    km-init -q --survey -k 2 --seed 1 -o one rows.csv
    km-init -q --survey -k 2 --seed 2 -o two rows.csv
    refused 'different values of --seed' km-merge one two
    refused 'another --seed' km-init -k 2 --seed 2 one
    refused 'another --metric' km-init -k 2 --metric cosine one
    refused 'give it to every survey' km-init -k 2 --columns a one
    km-init -q -k 2 one | cmp - <(km-init -q -k 2 --seed 1 rows.csv)
}

@test "a failed run leaves its output as it was, and no temporary file" {
    mkdir out
    echo precious >out/m.km
    printf 'a,b\n1,2\n3\n' >ragged.csv
    refused 'ragged.csv:3' km-fit -k 1 -o out/m.km ragged.csv
    [ "$(ls -A out)" = m.km ]
    [ "$(cat out/m.km)" = precious ]
    refused 'No space left' km-fit -k 2 -o /dev/full rows.csv
    refused 'nowhere/m.km: No such file' km-fit -k 2 -o nowhere/m.km rows.csv
}

@test "-o keeps a file's mode, and writes through a link" {
    touch real.km
    chmod 640 real.km
    ln -s real.km link.km
    km-fit -q -k 2 -o link.km rows.csv
    [ -L link.km ]
    [ "$(stat -c %a real.km)" = 640 ]
    echo first >log
    km-fit -q -k 2 -o /dev/stdout rows.csv >>log
    cmp log <(echo first | cat - real.km)
}

@test "binary never goes to a terminal" {
    run -2 script -qec 'km-init -k 2 rows.csv' /dev/null
    [[ $output == *'give -o FILE'* ]]
    run -0 script -qec 'km-fit -k 2 rows.csv' /dev/null
    [[ $output == *cluster*'add -o FILE'* ]]
    run -2 script -qec 'km-fit -k 2' /dev/null
    [[ $output == *'no input'* ]]
}

@test "a terminal gets a progress line once work passes a second" {
    run -0 script -qec '{ cat rows.csv; sleep 1.5; } | km-fit -k 2 -o m.km' /dev/null
    [[ $output == *'km-fit: 0:01 reading'* ]]
}

@test "control characters in a message stay text" {
    printf 'a\n1\n2\n' >one.csv
    refused 'x\?\[2J' km-fit -k 1 --columns $'x\e[2J' one.csv
}

@test "bare centers are a model that assigns, steps and fits" {
    printf '1,1\n4,1\n' >centers.csv
    [ "$(km-assign -q -c centers.csv rows.csv | xargs)" = 'row,cluster 1,0 2,0 3,1 4,1' ]
    km-step -q -c centers.csv rows.csv | km-update -c centers.csv -o m.km
    [ "$(shown m.km '.fits[0].centers')" = '[[0,1],[10,1]]' ]
    km-fit -q -c centers.csv -o m.km rows.csv
    [ "$(shown m.km '.fits[0] | [.objective, .converged]')" = '[4,true]' ]
    printf '\1\1\4\1' >centers.raw
    km-fit -q -c centers.raw --centers-format u8 -o raw.km rows.csv
    same "$(shown raw.km .fits)" "$(shown m.km .fits)"
    gzip <rows.csv | km-step -q -c centers.raw --centers-format u8 |
        km-update -c centers.raw --centers-format u8 -o raw.km
    [ "$(shown raw.km '.fits[0].centers')" = '[[0,1],[10,1]]' ]
}

@test "a finished model passes through step and update unchanged" {
    km-fit -q -k 2-3 -o m.km rows.csv
    km-step -c m.km rows.csv | km-update -c m.km | cmp - m.km
    refused 'is finished.*--from' km-fit -c m.km rows.csv
    head -n 3 rows.csv | km-step -c m.km -o new.state
    refused 'row count check failed.*--decay' km-update -c m.km new.state
}

@test "-v tells each move" {
    printf '1,1\n4,1\n' >centers.csv
    km-fit -v --from centers.csv rows.csv 2>err >/dev/null
    grep -q 'iteration 1: objective 78, mean variance 0.5$' err
    grep -q 'converged after 2 iterations, with objective 4$' err
}

@test "--from a model carries its metric and columns to new data" {
    printf 'a,junk,b\n0,5,0\n0,7,200\n10,1,0\n10,3,200\n10,2,100\n' >old.csv
    km-fit -q -k 2 --exclude junk --metric standardized -o m.km old.csv
    printf 'b,a,junk\n0,1,0\n100,1,0\n200,1,0\n100,11,0\n' | km-fit -q --from m.km -o m.km
    [ "$(shown m.km '[.metric, .columns, .fits[0].centers]')" = '["standardized",["a","b"],[[11,100],[1,100]]]' ]
}

@test "a column option beside --from a model changes that choice alone" {
    printf 'key,a,junk,w,v\n7,0,5,1,1\n3,4,7,3,1\n5,-9,1,4,1\n' >old.csv
    km-fit -q -k 1 --columns a --id key --weight w --na -9 -o m.km old.csv
    local choices='[.columns, .id_column, .weight_column, .rows, .fits[0].centers]'
    km-fit -q --from m.km --missing mean -o new.km old.csv
    [ "$(shown new.km "$choices")" = '[["a"],"key","w",3,[[3]]]' ]
    km-fit -q --from m.km --columns a -o same.km old.csv
    [ "$(shown same.km "$choices")" = '[["a"],"key","w",2,[[3]]]' ]
    km-fit -q --from new.km --weight v -o other.km old.csv
    [ "$(shown other.km "$choices")" = '[["a"],"key","v",3,[[2]]]' ]
}

@test "--from takes whole rows of the table, with or without its header" {
    printf 'w,id,a,b\n1,8,0,5\n3,2,9,6\n1,4,1,7\n' >table.csv
    head -n 3 table.csv >named.csv
    sed -n 2,3p table.csv >bare.csv
    for start in named.csv bare.csv; do
        km-fit -q --from $start --weight w --columns b,a --max-iter 0 -o m.km table.csv
        [ "$(shown m.km '.fits[0].centers')" = '[[5,0],[6,9]]' ]
    done
    printf 'a,b,c\n0,0,0\n' >wide.csv
    refused 'centers have 3 features but the input has 2' km-fit --from wide.csv rows.csv
    refused '-k 3: --from has 2 centers' km-fit -k 3 --from named.csv table.csv
}

@test "centers may count upwards, and start with 0,1" {
    seq 25 | sed 's/$/0,1/' >rising.csv
    [ "$(echo 71,1 | km-assign -c rising.csv | xargs)" = 'row,cluster 1,6' ]
    printf '0,1\n10,1\n' >centers.csv
    refused 'centers.csv:1: .*--no-header' km-assign -c centers.csv rows.csv
    [ "$(tail -n +2 rows.csv | km-assign -c centers.csv --no-header | xargs)" = 'row,cluster 1,0 2,0 3,1 4,1' ]
    [ "$(echo 10,2 | km-assign -c rows.csv --no-header | xargs)" = 'row,cluster 1,3' ]
}

@test "exported centers come back whole where the names are numbers" {
    printf '400,410\n1,2\n1,4\n8,9\n' >spectra.csv
    km-fit -q -k 2 --header spectra.csv | km-show --centers -o centers.csv
    km-fit -q --from centers.csv --header -o m.km spectra.csv
    [ "$(shown m.km '.fits[0].centers')" = '[[1,3],[8,9]]' ]
    [ "$(km-assign -c centers.csv spectra.csv | xargs)" = 'row,cluster 1,0 2,0 3,1' ]
}

@test "every tool that reads rows holds them to --expect-rows before it publishes" {
    km-fit -q -k 2 -o m.km rows.csv
    for tool in km-{step,assign,eval,plot}' -c m.km' km-pack 'km-pack --shards 2'; do
        read -ra command <<<"$tool"
        refused 'has 4 rows, not at least 5' "${command[@]}" --expect-rows 5- -o out rows.csv
        [ ! -f out ]
        [ ! -f out/part-00000.kmv ]
        "${command[@]}" -q --expect-rows 4 -o out rows.csv
        rm -r out
    done
}

@test "km-step takes the columns that bare centers cannot name" {
    printf 'junk,a,w\n9,0,1\n7,4,3\n' >table.csv
    echo 1 >centers.csv
    km-step -c centers.csv --columns a --weight w table.csv | km-update -c centers.csv -o m.km
    [ "$(shown m.km '.fits[0].centers')" = '[[3]]' ]
}

@test "surveys and their seeding can share one list of options" {
    printf 'key,a,junk,w\n7,0,5,1\n3,4,7,3\n' >one.csv
    printf 'key,a,junk,w\n5,,1,4\n' >two.csv
    local options=(-q -k 1 --columns 2-3 --exclude junk --id key --weight w --missing mean)
    for shard in one.csv /dev/null two.csv; do
        km-init --survey "${options[@]}" $shard
    done | km-merge -o surveys
    km-init "${options[@]}" surveys | km-fit -q -c - -o m.km one.csv two.csv
    [ "$(shown m.km '[.rows, .fits[0].centers]')" = '[3,[[3]]]' ]
    refused '--weight comes too late' km-init -k 1 --weight junk surveys
    km-init -q --survey -o plain one.csv
    refused '--columns comes too late' km-init -k 1 --columns a plain
}

@test "the method and metric of surveys carry over unless given anew" {
    km-init -q --survey --metric standardized -o scaled rows.csv
    km-init -q --survey --method gmm -o mixed rows.csv
    [ "$(shown <(km-init -k 2 scaled) .metric)" = '"standardized"' ]
    [ "$(shown <(km-init -k 2 --metric mahalanobis scaled) .metric)" = '"mahalanobis"' ]
    [ "$(shown <(km-init -k 2 mixed) .method)" = '"gmm"' ]
    [ "$(shown <(km-init -k 2 --method gmm scaled) .method)" = '"gmm"' ]
}

@test "a refit revives a mixture's component that has lost its rows" {
    printf '%s\n' a,b 0,1 900,1 >far.csv
    km-fit -q --from far.csv --method gmm --max-iter 0 -o m.km rows.csv
    [ "$(shown m.km '.fits[0].priors')" = '[1,0]' ]
    km-fit -q --from m.km -o m.km rows.csv
    [ "$(shown m.km '.fits[0] | [.priors, .centers]')" = '[[0.5,0.5],[[0,1],[10,1]]]' ]
}

@test "the shell loop starts from raw centers" {
    printf '\1\1\4\1' >centers.bin
    local raw=(-q -c centers.bin --centers-format u8)
    while km-eval --pending "${raw[@]}" </dev/null; do
        km-step "${raw[@]}" <rows.csv | km-update "${raw[@]}" -o centers.bin
    done
    [ "$(shown centers.bin '.fits[0] | [.centers, .converged]')" = '[[[0,1],[10,1]],true]' ]
}

@test "stdin holds the model or the rows, not both" {
    km-fit -q -k 2 -o m.km rows.csv
    [ "$(km-assign -c - rows.csv <m.km | xargs)" = 'row,cluster 1,0 2,0 3,1 4,1' ]
    refused 'stdin cannot hold both' km-assign -c - <m.km
    refused 'stdin cannot hold both' km-step -c /dev/stdin <m.km
}

@test "--expect-rows holds for a fit that is continued" {
    km-init -q -k 2 -o m.km rows.csv
    printf '1,1\n4,1\n' >centers.csv
    for start in m.km centers.csv; do
        km-fit -q -c $start --expect-rows 4 -o done.km rows.csv
        refused 'has 4 rows, not 5' km-fit -c $start --expect-rows 5 rows.csv
    done
}

@test "--decay folds a batch in, once" {
    km-fit -q -k 2 -o m.km rows.csv
    printf 'a,b\n3,1\n3,1\n' >batch.csv
    km-step -c m.km batch.csv | km-update --decay 0.5 -c m.km -o m.km
    # The two old rows at (0, 1) now weigh one; with two at (3, 1), the mean is (2, 1).
    near "$(shown m.km '.fits[0] | [.centers, .priors, .variances]')" \
        "$(jq -n '[2, 1, 10, 1, 0.75, 0.25, 2, 1 / 3, 0, 1]')"
    km-step -c m.km -o again batch.csv
    refused 'already folded' km-update --decay 0.5 -c m.km -o m.km again
    km-step -c m.km -o nothing /dev/null
    refused 'no rows' km-update --decay 0.5 -c m.km -o m.km nothing
    km-init -q -k 2 -o new.km rows.csv
    km-step -c new.km -o early batch.csv
    refused 'needs a finished model' km-update --decay 1 -c new.km early
}
