#!/usr/bin/env bats
# Parquet and JSON Lines, on files that DuckDB writes and reads. tests/engines has other writers.
load helper
load reading
load duckdb

# Rows in three groups, with ids that no double holds, and values that float32 does.
ROWS="SELECT 9007199254740993 + 2 * i AS id, 'a,\"' || i % 3 AS kind, i % 7 + 1 AS w,
    [i % 3 * 50 + i % 11 / 8, CASE WHEN i % 997 = 1 THEN NULL ELSE i % 13 / 4 END]::FLOAT[] AS v
    FROM range(9000) t(i)"

as_csv() {
    km-pack -q --to csv "$@" | paste -sd /
}

@test "without libduckdb, one line says how to install it, and other formats work" {
    printf 'PAR1\x15\4' >t.parquet
    export KM_DUCKDB=$PWD/none.so
    refused 'Parquet needs libduckdb.*conda-forge libduckdb' km-pack t.parquet
    [ "$(wc -l <refused.err)" = 1 ]
    refuses '{"a": 1}\n' 'JSON Lines needs libduckdb'
    reads 'a\n1\n' a/1
}

@test "Parquet and JSON Lines give the fit and the labels of the same table in CSV" {
    need_duckdb
    sql "CREATE TABLE t AS $ROWS; COPY t TO 't.parquet' (ROW_GROUP_SIZE 2500); COPY t TO 't.jsonl' (FORMAT json);
        COPY (SELECT * REPLACE (replace(v::VARCHAR, 'NULL', 'NaN') AS v) FROM t) TO 't.csv'"
    zstd -q t.parquet t.jsonl
    km-fit -q -k 3 --weight w -o expected.km t.csv
    km-assign -q -c expected.km --distance t.csv >expected.csv
    same "$(shown expected.km '[.rows, .skipped, .columns]')" '[8990,10,["v[1]","v[2]"]]'
    for file in t.{parquet,jsonl}{,.zst}; do
        km-fit -q -j 3 -k 3 --weight w -o model.km "$file"
        same "$(shown model.km .fits)" "$(shown expected.km .fits)"
        # shellcheck disable=SC2002 # a pipe is the point
        cat "$file" | km-assign -q -c expected.km --distance | cmp - expected.csv
    done
    near "$(km-eval -q -c model.km --truth kind --json t.parquet | jq '.fits[0].adjusted_rand')" 1
    km-pack -q -o t.npy t.parquet
    grep -aq "'<f4'" t.npy
    km-fit -q -k 3 --categories kind --columns w -o expected.km t.csv
    km-fit -q -k 3 --categories kind --columns w -o model.km t.parquet
    same "$(shown model.km '[.columns, .fits]')" "$(shown expected.km '[.columns, .fits]')"
}

@test "every type of number is read exactly, and a null is a missing value" {
    need_duckdb
    sql "COPY (FROM (VALUES
        (18446744073709551615::UBIGINT, (-128)::TINYINT, 0.1::DECIMAL(4, 1), 0.5::FLOAT,
         1234567.12345678901234567891::DECIMAL(38, 20), true, DATE '2020-01-02', '7.5', NULL::DOUBLE),
        (1, NULL, NULL, NULL, NULL, false, NULL, 'NA', NULL)) t(id, a, b, c, d, flag, day, text, nothing))
        TO 't.parquet';
        COPY (FROM (VALUES ([1, 2], [0.25, 1]::DECIMAL(20, 2)[2], [1], {a: 1}), (NULL, [3, NULL], [1, 2], NULL))
            t(i, f, tokens, s)) TO 'lists.parquet';
        COPY (SELECT 1.5 AS start, 7::DECIMAL(38, 0) AS cust) TO 'indexed.parquet'
            (KV_METADATA {pandas: '{\"index_columns\": [\"cust\", {\"start\": 0}]}'})"
    same "$(km-pack indexed.parquet 2>&1 >/dev/null)" 'km-pack: 1 feature: start; id: cust'
    same "$(as_csv t.parquet)" 'id,a,b,c,d/18446744073709551615,-128,0.1,0.5,1234567.123456789/1,NaN,NaN,NaN,NaN'
    same "$(as_csv --columns flag,text t.parquet)" 'id,flag,text/18446744073709551615,1,7.5/1,0,NaN'
    refused 'row 1: column "day": "2020-01-02" is not a number' km-pack --columns day t.parquet
    same "$(as_csv lists.parquet)" 'i[1],i[2],f[1],f[2]/1,2,0.25,1/NaN,NaN,3,NaN'
    same "$(as_csv --columns 'f[2],i[1]' lists.parquet)" 'f[2],i[1]/1,1/NaN,NaN'
}

@test "integers that a double would round are different levels" {
    need_duckdb
    sql "CREATE TABLE t AS SELECT i / 2 AS a, 9007199254740992 + i % 3 AS big FROM range(9) t(i);
        COPY t TO 't.parquet'; COPY t TO 't.jsonl' (FORMAT json)"
    for file in t.parquet t.jsonl; do
        km-fit -q -k 2 --columns a --categories big -o model.km $file
        same "$(shown model.km '.columns | sort')" \
            '["a","big=9007199254740992","big=9007199254740993","big=9007199254740994"]'
    done
}

@test "a directory is a table, and no name is a pattern or SQL" {
    need_duckdb
    mkdir -p 'd[1]/_temporary' 'd[1]/x=5'
    sql "COPY (SELECT 1 AS \"it's \"\"a\") TO 'one'; COPY (SELECT 2 AS \"it's \"\"a\") TO 'two';
        COPY (SELECT 1 AS a LIMIT 0) TO 'none' (FORMAT parquet);
        COPY (FROM read_csv('one')) TO 'a' (FORMAT parquet); COPY (FROM read_csv('two')) TO 'b' (FORMAT parquet)"
    cp a 'd[1]/part-9' && cp b 'd[1]/part-10' && cp a 'd[1]/x=5/*' && cp none 'd[1]/part-0'
    echo oops | tee 'd[1]'/{_SUCCESS,.part-9.crc,_temporary/0} >/dev/null
    same "$(as_csv 'd[1]')" "\"it's \"\"a\"/1/2/1"
    cp b '?' && cp b "'); SELECT 1; --"
    same "$(as_csv '?' "'); SELECT 1; --")" "\"it's \"\"a\"/2/2"
    mkdir empty
    refused 'holds no files' km-pack empty
}

@test "ragged lists, cut or joined files and parts that disagree are errors" {
    need_duckdb
    sql "COPY (SELECT CASE i WHEN 4999 THEN [1.5] ELSE [i, 2] END::FLOAT[] AS v FROM range(6000) t(i)) TO 'ragged.parquet';
        COPY (SELECT [1.5, 2] AS v) TO 'two.parquet'; COPY (SELECT [1.5, 2, 3] AS v) TO 'three.parquet';
        COPY (SELECT [1.5, 2] AS v, 1 AS x) TO 'more.parquet'; COPY (SELECT NULL::FLOAT[] AS v) TO 'null.parquet'"
    refused 'row 5000: column "v": the list has a length of 1, but others have 2' km-pack -j 3 ragged.parquet
    refused 'three.parquet: column "v" has a length of 3' km-pack --columns v two.parquet three.parquet
    refused 'two.parquet: there is no column "v.3."' km-pack three.parquet two.parquet
    refused 'more.parquet: it has 2 columns, but two.parquet has 1' km-pack two.parquet more.parquet
    km-fit -q -k 1 --columns v -o model.km two.parquet
    refused 'has a length of 3' km-step -c model.km three.parquet
    same "$(as_csv two.parquet null.parquet)" 'v[1],v[2]/1.5,2/NaN,NaN'
    head -c -1 ragged.parquet >cut.parquet
    refused 'cut short' km-pack cut.parquet
    cat two.parquet two.parquet | refused 'cannot be joined' km-pack
    : >empty.parquet
    refused 'it is empty' km-pack two.parquet empty.parquet
    { head -c 4 ragged.parquet && head -c 2000 /dev/zero && tail -c +2005 ragged.parquet; } >bad.parquet
    refused 'bad.parquet: ' km-pack bad.parquet
}

@test "JSON Lines is read by key, and a fault names its row" {
    need_duckdb
    reads '\xef\xbb\xbf{"id": "x", "a": 1, "b": 2.5}\r\n\n{"b": NaN, "id": "2020-01-02", "a": "3"}\n{"id": "z", "a": null}' \
        'id,a,b/x,1,2.5/2020-01-02,3,NaN/z,NaN,NaN'
    reads '{"v": [1, 2.5], "meta": {"n": 1}, "n": 3}\n{"v": null}\n' 'v[1],v[2]/1,2.5/NaN,NaN'
    reads '{"a": 1}\n{"a": "-"}\n{"a": 2}\n' 'a/1/NaN/2' --na -
    refuses '{"a": 1}\n{"a": 2}\n{"a": "x"}\n' 'row 3: .*"x"'
    refuses '{"v": [1, 2]}\n{"v": [1, 2]}\n{"v": [1, "x"]}\n' 'row 3: .*x'
    refuses '{"v": [1.5, 2]}\n{"v": [1]}\n{"v": [1, 2]}\n' 'row 2: .*length of 1'
    refuses '{"a": 1}\n{"a": 2}\n{"a": 3' 'row 3: '
    refuses '{\n  "a": 1\n}\n' 'one whole object on each line'
    seq 300000 | sed 's/.*/{"a": &.5, "b": null}/' >long
    sed '250000s/}//; 280000s/}//' long | refused 'row 250000: ' km-pack -j 3
    sed '250000s/null/4/' long | refused 'row 250000: column "b": "4" is a number' km-pack -j 3
    same "$(center -j 3 long)" '[300000,0,[150001]]'
}

@test "no key of JSON Lines is lost, wherever it first stands" {
    need_duckdb
    seq 60000 | sed 's/.*/{"x": &}/; 50000s/}/, "note": "a"}/; 55000s/}/, "z": 5}/' >late
    refused 'row 55000: the key "z" would be lost' km-pack late
    same "$(center --columns z --missing skip late)" '[1,59999,[5]]'
    printf 'x\n0\n' >centers
    refused 'row 50000: the key "note" would be lost' km-assign -c centers --append late
    refuses '{"x": 1}\n{"X": 3}\n' 'letter case'
    echo '{"x": 1, "y": 2, "v": [3]}' >all && echo '{"v": [6], "y": 5, "x": 4}' >turned && echo '{"x": 7}' >some
    km-fit -q -k 1 --columns x,y,v --missing mean -o model all turned some
    same "$(shown model '.fits[0].centers')" '[[4,3.5,4.5]]'
    same "$(km-assign -c model some | paste -sd /)" 'row,cluster/1,0'
    same "$(km-assign -c model --append all turned some | paste -sd /)" 'x,y,v,cluster/1,2,[3],0/4,5,[6],0/7,,[NaN],0'
    echo '{"other": 1}' | refused 'no column "x"' km-assign -c model
}

@test "labels in Parquet keep the input's types, nulls and text" {
    need_duckdb
    sql "COPY (FROM (VALUES
        (9007199254740993, 0.1::FLOAT, '', DATE '2020-01-02', [1.5, NULL], 1.50::DECIMAL(5, 2), {'a\"); --': 'b, ''c'}),
        (2, NULL, e'=1+1\n\"', NULL, NULL, NULL, NULL), (3, 9, NULL, NULL, [], 0, NULL))
        t(id, x, s, day, l, price, nested)) TO 't.parquet'"
    printf 'x\n0\n10\n' >centers.csv
    km-assign -q -c centers.csv --append -o all.parquet t.parquet
    same "$(types all.parquet)" "$(types t.parquet)/cluster INTEGER"
    same "$(answer "SELECT count(*) FROM (SELECT * EXCLUDE cluster FROM 'all.parquet' INTERSECT FROM 't.parquet')")" 3
    km-assign -q -c centers.csv --top 2 --distance --to parquet <t.parquet | cat >l.parquet
    same "$(types l.parquet)" 'id BIGINT/cluster INTEGER/distance DOUBLE/cluster_2 INTEGER/distance_2 DOUBLE'
    same "$(answer "SELECT id, cluster, round(distance) FROM 'l.parquet'")" '9007199254740993,0,0.0/2,,/3,1,1.0'
    printf 'id,x,zip,n\n007,0.5,01234,1\n8,9,2,2\n' | km-assign -c centers.csv --append -o text.parquet
    same "$(types text.parquet)" 'id VARCHAR/x DOUBLE/zip VARCHAR/n BIGINT/cluster INTEGER'
    echo x | km-assign -c centers.csv -o none.parquet
    same "$(answer "SELECT count(*) FROM 'none.parquet'")" 0
    km-assign -q -c centers.csv --split --to parquet -o parts t.parquet
    same "$(answer "SELECT parse_filename(filename, true), id FROM read_parquet('parts/*', filename = true)")" \
        'cluster-00000,9007199254740993/cluster-00001,3/cluster-none,2'
    cp l.parquet before
    printf 'x\n1\noops\n' | refused oops km-assign -c centers.csv -o l.parquet
    cmp l.parquet before
    refused 'also an input' km-assign -c centers.csv --append -o t.parquet t.parquet
}

@test "km-pack and km-show write Parquet that DuckDB and km read back" {
    need_duckdb
    sql "COPY ($ROWS) TO 't.parquet'"
    km-pack -q --weight w --shards 2 --to parquet -o shards t.parquet
    same "$(types shards/part-00001.parquet)" 'id BIGINT/v FLOAT[]/w DOUBLE'
    same "$(answer "SELECT count(*) FROM 'shards/*.parquet' p POSITIONAL JOIN 't.parquet' t
        WHERE p.id = t.id AND p.w = t.w AND p.v[1] = t.v[1] AND p.v[2] = coalesce(t.v[2], 'NaN')")" 9000
    same "$(as_csv --weight w shards)" "$(as_csv --weight w t.parquet)"
    printf 'id,a,b\n007,0.1,NA\n8,2,3\n' | km-pack -q -o small.parquet
    same "$(answer "FROM 'small.parquet'")" '007,0.1,/8,2.0,3.0'
    printf 'id,a\ncaf\xe9,1\n' | refused UTF-8 km-pack --to parquet
    printf 'a,b\n0.1,2\n3,4\n' >centers.csv
    km-show --centers -o centers.parquet centers.csv
    same "$(answer "FROM 'centers.parquet'")" '0.1,2.0/3.0,4.0'
    same "$(km-assign -c centers.parquet centers.csv | paste -sd /)" 'row,cluster/1,0/2,1'
}

@test "the recipe takes Parquet shards to labels in Parquet" {
    need_duckdb
    sql "COPY ($ROWS) TO 'shards' (FORMAT parquet, PARTITION_BY w)"
    "$ROOT/examples/parquet-labels.sh" shards v 3 labels.parquet
    same "$(answer "SELECT count(*), count(cluster), count(DISTINCT (kind, cluster)) FILTER (cluster IS NOT NULL)
        FROM 'labels.parquet' JOIN ($ROWS) USING (id)")" 9000,8990,3
}

@test "the columns that partition a directory are columns of text" {
    need_duckdb
    sql "COPY (SELECT i AS id, i * 2.5 AS x, 2020 + i % 2 AS year, ['a/''b', 'c d', NULL][i + 1] AS plan FROM range(3) t(i))
        TO 'parts' (FORMAT parquet, PARTITION_BY (year, plan))"
    same "$(as_csv parts)" id,x/2,5/0,0/1,2.5
    same "$(as_csv --columns x,year parts)" id,x,year/2,5,2020/0,0,2020/1,2.5,2021
    km-fit -q -k 1 --categories plan -o m.km parts
    same "$(shown m.km '.columns | sort')" "[\"plan=NA\",\"plan=a/'b\",\"plan=c d\",\"x\"]"
    mkdir -p run_id=7/X=1
    cp parts/year=2021/*/* run_id=7/X=1
    same "$(km-assign -q -c <(echo 1) --columns x --append run_id=7 | paste -sd /)" id,x,cluster/1,2.5,0
}
