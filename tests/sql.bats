# km-sql without a server: its text, and real results from the sqlite3 program.

load helper
load prepare
load sql-checks

export ENGINE=sqlite

client() {
    sqlite3 -csv -header "$BATS_TEST_TMPDIR/db"
}

make_table() {
    printf 'DROP TABLE IF EXISTS t;\n.import --csv %s t\n' "$1" | client
}

# A table t, a survey of it, the model that this seeds, and the result of a step.
small_fit() {
    printf '%s\n' x,y 0,1 1,1 10,3 11,5 >rows.csv
    make_table rows.csv
    sql survey --table t --columns x,y -k 2 >survey.csv
    km-init -q -k 2 -o model.km survey.csv
    sql step --table t -c model.km >state.csv
}

@test "a fit in SQL is the fit of the exported rows" {
    check_methods
}

@test "so is a mixture with any covariance" {
    check_covariances full tied spherical auto
}

@test "missing words, --na and missing weights count as in the exported rows" {
    check_na
}

@test "a prepared model steps and labels as on files" {
    check_prepared
    for option in --auto --log=spend '--categories plan' '--missing median'; do
        # shellcheck disable=SC2086
        refused "cannot learn ${option%%[= ]*}.*km-init" km-sql survey --dialect sqlite --table t --columns spend -k 2 $option
    done
}

@test "a formatted amount is an error, never another number" {
    check_amounts
}

@test "weights may be as small as a float64 can be" {
    check_tiny_weights
}

@test "a survey hands its method and metric to km-init" {
    small_fit
    local survey=(survey --table t --columns "x,y" -k 2)
    sql "${survey[@]}" --metric standardized | km-merge | km-init -q -k 2 -o model.km
    same "$(shown model.km '[.method, .metric]')" '["kmeans","standardized"]'
    sql "${survey[@]}" --method gmm | km-init -q -k 2 -o model.km
    same "$(shown model.km '[.method, .metric]')" '["gmm","euclidean"]'
}

# The rows are those of small_fit.
@test "results and stored models of format version 1 are still read" {
    small_fit
    local old=$ROOT/tests/sql-version1
    km-init -q -k 2 -o new.km "$old/survey.csv"
    same "$(shown new.km '[.columns, .rows, .column_means]')" '[["x","y"],4,[5.5,2.5]]'
    km-update -q -c "$old/start.km" -o new.km "$old/step.csv"
    finish new.km
    same "$(shown new.km '.fits[0].centers')" '[[0.5,1],[10.5,4]]'
    client <"$old/store.sql"
    same "$(shown <(sql load --name m) '.fits[0].centers')" '[[0.5,1],[10.5,4]]'
}

@test "a survey refuses a k that a later pass would" {
    local method k
    for method in kmeans gmm; do
        k=$(most --columns x --method $method -k)
        seq "$k" | sed 1ix >rows.csv
        km-fit -q --from rows.csv --method $method --max-iter 1 -o model.km rows.csv
        km-sql step --dialect sqlite --table t -c model.km >step.sql
        km-sql assign --dialect sqlite --table t -c model.km >assign.sql
    done
    [ "$k" -gt 900 ]
}

@test "a file of centers takes --metric" {
    printf '%s\n' id,x,y 1,1,0.1 2,1,9 >rows.csv
    printf '%s\n' x,y 100,0 0,1 >centers.csv
    make_table rows.csv
    same "$(labelled --table t --id id -c centers.csv --metric cosine)" '1,0 2,1'
}

@test "the sample finds the groups of a table that is larger than it, the same each time" {
    blobs 40000 2 5 3 200 >rows.csv
    make_table rows.csv
    sql survey --table t --columns x1,x2 -k 5 >survey.csv
    [ "$(wc -l <survey.csv)" -lt 40000 ]
    km-init -q -k 5 -o model.km survey.csv
    km-fit -q -c model.km -o model.km \
        --map "km-sql step --dialect sqlite --table t -c \"\$KM_MODEL\" | sqlite3 -csv db"
    [ "$(shown model.km '.fits[0].sizes')" = '[8000,8000,8000,8000,8000]' ]

    sampled() { awk -F, '$4 == 4 { print $11, $12 }' | sort; }
    sql survey --query 'SELECT * FROM t ORDER BY x2' --columns x1,x2 -k 5 | sampled >again
    sampled <survey.csv | cmp - again
    sql survey --table t --columns x1,x2 -k 5 --seed 1 | sampled >other
    run -1 cmp -s again other
}

@test "a result that is cut anywhere gives no model" {
    small_fit
    for result in survey.csv state.csv; do
        local tool=(km-init -k 2) size
        [ $result = survey.csv ] || tool=(km-update -c model.km)
        size=$(tr -d '\r' <$result | tee whole.csv | wc -c)
        # Every line end, the bytes just before it, and a spread of other places.
        for length in $(grep -bo 'end$' whole.csv | awk -F: '{ print $1 - 2, $1, $1 + 2, $1 + 4 }') \
            $(seq 0 37 $((size - 2))); do
            [ "$length" -ge $((size - 1)) ] ||
                refused . "${tool[@]}" -o cut.km <(head -c "$length" whole.csv)
        done
    done
    [ ! -e cut.km ]
}

@test "a result may come in any order and any client's style, but only whole" {
    small_fit
    km-update -c model.km state.csv >expected.km
    sed 1d state.csv | tac | km-update -c model.km | cmp - expected.km
    tr , '\t' <state.csv | km-update -c model.km | cmp - expected.km
    tr -d '\r"' <state.csv | sed 's/^/"/; s/,/","/g; s/$/"\r/' | km-update -c model.km | cmp - expected.km
    refused 'repeats a line' km-update -c model.km <(sed '3d; 4p' state.csv)
    refused 'cut short' km-update -c model.km <(sed 3d state.csv && cat state.csv)
    refused 'not a finite number' km-update -c model.km <(sed '3s/,2\.0,/,Inf,/' state.csv)
    refused damaged km-update -c model.km <(sed '2s/,02/,03/' state.csv)
    refused 'earlier iteration' km-update -c expected.km state.csv
}

@test "results add up with each other and with the states of files" {
    small_fit
    local low=(--query 'SELECT * FROM t WHERE y = 1') high=(--query 'SELECT * FROM t WHERE y > 1')
    {
        sql survey "${low[@]}" --columns x,y -k 2
        sql survey "${high[@]}" --columns x,y -k 2
        sql survey --query 'SELECT * FROM t LIMIT 0' --columns x,y -k 2
    } | km-merge | km-init -q -k 2 -o model.km
    while km-eval --pending -c model.km; do
        { sql step "${low[@]}" -c model.km && tail -n 2 rows.csv | km-step -c model.km; } |
            km-update -c model.km -o model.km
    done
    [ "$(shown model.km '.fits[0] | [.centers, .objective]')" = '[[[0.5,1],[10.5,4]],3]' ]
}

@test "a model that was seeded from a file can be finished in SQL" {
    blobs 300 2 3 >rows.csv
    make_table rows.csv
    km-init -q -k 3 --init kmeans-parallel -o model.km rows.csv
    finish model.km
    [ "$(shown model.km '.fits[0].sizes')" = '[100,100,100]' ]
}

@test "a word in an SQLite column is an error, and a marker of a gap is not" {
    printf '%s\n' a,b,w 1,1,1 NA,2,1 ' 3 ',12k,1 oops,oops,0 >rows.csv
    make_table rows.csv
    fails '"b": a value is not a number' survey --table t --columns b -k 1
    sql survey --table t --columns a --weight w -k 1 | km-init -q -k 1 --expect-rows 4 -o model.km
    [ "$(shown model.km '[.rows, .skipped, .fits[0].centers]')" = '[2,1,[[2]]]' ]
}

@test "a constant column drops out of a standardized fit, whatever the weights" {
    printf '%s\n' x,same,w 0,0.1,0.3 1,0.1,0.7 10,0.1,1.1 11,0.1,0.13 >rows.csv
    make_table rows.csv
    sql survey --table t --columns x,same --weight w -k 2 | km-init -q -k 2 --metric standardized -o model.km
    [ "$(shown model.km '[.column_means[1], .column_variances[1]]')" = '[0.1,0]' ]
}

@test "more centers than a function takes arguments, and ties go to the first" {
    seq 0 2 298 | sed 1ix >centers.csv
    seq 1 2 297 | sed 1ix >rows.csv
    make_table rows.csv
    sql assign --table t -c centers.csv | tr -d '\r' | cut -d, -f2 | diff - <(seq 0 148 | sed 1icluster)
}

@test "assign makes a view, with the chosen ids" {
    printf '%s\n' shop,day,x a,1,0 b,1, b,2,9 >rows.csv
    make_table rows.csv
    printf '%s\n' x 10 0 >centers.csv
    client <<<"CREATE VIEW v AS $(km-sql assign --dialect sqlite --table main.t --id shop,day -c centers.csv --bare);
               SELECT * FROM v" | tr -d '\r' | diff - <(printf '%s\n' shop,day,cluster a,1,1 b,1, b,2,0)
}

@test "a stored model starts the next fit, and an edit to its centers is noticed" {
    check_store
    sql store --name m -c sql.km
    sql load --name m >loaded.csv
    sql survey --table t --from loaded.csv | km-init -q --from loaded.csv -o next.km
    same "$(shown next.km '[.method, .columns]')" "$(shown sql.km '[.method, .columns]')"
    client <<<"UPDATE km_centers SET mean = mean + 1 WHERE cluster = 1 AND feature = 2"
    refused 'km_centers was edited' km-show <(sql load --name m)
}

@test "a store that fails leaves the earlier model" {
    small_fit
    km-fit -q -k 2 -o first.km rows.csv
    km-fit -q -k 3 -o second.km rows.csv
    sql store --name m -c first.km
    client <<<"CREATE TRIGGER full BEFORE INSERT ON km_history BEGIN SELECT raise(FAIL, 'full'); END"
    run -1 sql store --name m -c second.km
    [ "$(shown <(sql load --name m) '.fits[0].k')" = 2 ]
}

@test "past a limit, km-sql shows the export pipe" {
    refused 'too large for postgres.*psql.*\| km-fit' \
        km-sql survey --dialect postgres --table t --array v --dim 900 -k 2
    refused 'centers times features.*\| km-fit' \
        km-sql survey --dialect spark --table t --array v --dim 512 -k 512
    refused 'more than 256 features' km-sql survey --dialect spark --table t --array v --dim 768 -k 8
    refused 'too large for postgres' \
        km-sql survey --dialect postgres --table t --array v --dim 551 --missing mean -k 2
    refused 'too large for sqlite' km-sql survey --dialect sqlite --table t --columns x -k 2-100
}

@test "mistakes in the options are named" {
    small_fit
    local sqlite=(--dialect sqlite --table t)
    refused 'one action' km-sql "${sqlite[@]}"
    refused 'one of sqlite, postgres' km-sql step --dialect oracle
    refused 'either --table or --query' km-sql step --dialect sqlite -c model.km
    refused 'name the features' km-sql survey "${sqlite[@]}" -k 2
    refused '"x" twice' km-sql survey "${sqlite[@]}" -k 2 --columns x,x
    refused 'the model has 2' km-sql step "${sqlite[@]}" -c model.km --columns x
    refused '--weight does not apply to step' km-sql step "${sqlite[@]}" -c model.km --weight w
    refused 'still being fitted' km-sql assign "${sqlite[@]}" -c model.km
    refused 'still being fitted' km-sql store --dialect sqlite --name m -c model.km
    refused 'cannot quote' km-sql survey --dialect spark --table "\${env:HOME}" --columns x -k 2
}
