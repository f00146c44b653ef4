#!/usr/bin/env bats
load helper
load reading

AB=a,b/1,2/3,4
PLAIN=column1,column2/1,2/3,4

@test "numbers are parsed as strtod does, and printed in their shortest form" {
    numbers
}

@test "the vector scan splits text as libcsv does" {
    splitting
}

@test "random tables come through whole, however their bytes arrive" {
    property text
}

@test "line ends, blank lines, padding and trailing separators change nothing" {
    reads 'a,b\r\n1,2\r3,4' $AB
    reads '\n\na,b\n\n1,2\n ;;\t|\n3,4\n,\n"",""\n\n\032' $AB
    reads 'a,b,\n1,2,\n3,4,,\n' $AB
    reads 'a, b\n 1 , "2" \n"3",\t4\n' $AB
    reads 'a;b;;,,\n1;2;;\n3;4;;,\n;;;,,\n' $AB
}

@test "each delimiter is recognised" {
    reads 'a\tb\n1\t2\n3\t4\n' $AB
    reads 'a,b\n1 000,2\n999,3\n' a,b/1000,2/999,3
    reads ' a | b\n1|2\n3|4\n' $AB
    reads '  a   b\n  1 \t 2\n3 4  \n' $AB
    reads 'sep=:\na:b\n1:2\n3:4\n' $AB
    reads 'a:b\n1:2\n3:4\n' $AB --delimiter :
    reads 'n;a\nx, y, 1;2\nz, w, 3;4\n' 'n,a/"x, y, 1",2/"z, w, 3",4'
    reads 'n,a\nroom 12 34,2\nroom 56 78,4\n' 'n,a/room 12 34,2/room 56 78,4'
    reads ' a | b \n---+---\n 1 | 2\n 3 | 4\n(2 rows)\n' $AB
    reads '| a | b |\n|---|---|\n| 1 | 2 |\n| 3 | 4 |\n' $AB
}

@test "byte order marks are skipped, and other encodings stay bytes" {
    reads '\xef\xbb\xbf"a",b\n1,2\n\xef\xbb\xbf"a",b\n3,4\n' $AB
    reads '\xff\xfe1\x00,\x002\x00\n\x003\x00,\x004\x00' $PLAIN
    reads 'id,a\n\xe9,1\n' "$(printf 'id,a/\xe9,1')"
    refuses '\xff\xfe1\x00,\x002\x00\n\x003' 'UTF-16 text is damaged'
}

@test "comments, titles, units, repeated headers and totals are left out" {
    reads '# one, two\n#three\na,b\n1,2\nA, b\n3,4\n' $AB
    reads 'Sales, by region, 2024\nReport,\n\na,b\nkg,m\n1,2\n3,4\nTotal,6\n' $AB
    grep -q '2 lines of title' notes
    grep -q '1 line of units' notes
    grep -q 'footer.*Total,6' notes
    reads 'n,a\nx,1\ny,2\nTotal,3\n\n' n,a/x,1/y,2
    reads '2 2\nthe 1 2\ntotal 3 4\n' id,column2,column3/the,1,2/total,3,4
    reads '9,9,9\na,b\n1,2\n3,4\n' $AB --skip 1
    refuses 'x\nlost\n1\n2\n' 'table:2: .*"lost" is not a number.*--skip'
}

@test "a first line of numbers is a header only where that is settled" {
    reads '1,2\n3,4\n' $PLAIN
    reads '0,1\n0.5,1.5\n' 0,1/0.5,1.5
    reads ',1,2\n7,3,4\n' id,1,2/7,3,4
    reads 'n,2019,2020\nx,1,2\n' n,2019,2020/x,1,2
    reads '0\n1\n' column1/0/1
    reads ',1,2\n,3,4\n' column2,column3/1,2/3,4
    refuses '0,1,2\n3,4,5\n' 'table:1: .*--header or --no-header'
    reads '0,1\n3,4\n' 0,1/3,4 --header
    reads '0,1\n3,4\n' column1,column2/0,1/3,4 --no-header
    reads '"a" "b"\n"New York" 1 2\n"x" 3 4\n' 'id,a,b/New York,1,2/x,3,4'
}

@test "doubled tabs are collapsed only in lines that are too long" {
    reads '1\t2\t3\n4\t\t5\t6\n7\t\t9\n' column1,column2,column3/1,2,3/4,5,6/7,NaN,9
    reads 'a\tb\n1\t\t2\n3\t\t4\n' $AB
    refuses '1\t2\n3\t4\n5\t\t6\t7\n' 'table:3: the line has 4 fields'
}

@test "decimal commas are read, and a doubtful one is asked about" {
    reads 'a;b\n1,5;1,234\n2;1.234,5\n' a,b/1.5,1.234/2,1234.5
    reads 'a,b\n"1,234",0.5\n"1,234.5",1\n' a,b/1234,0.5/1234.5,1
    refuses 'a;b\n1,234;5\n' 'table:2: .*"1,234".*--decimal'
    refuses 'a;b\n1,5;1.234\n' '"1.234".*--decimal'
    refuses 'a;b\n1,5;1,360\n2,5;1,292\n2;973\n' '"1,360".*--decimal'
    reads 'a;b\n1,234;5\n' a,b/1.234,5 --decimal ,
    reads 'a;b\n1,234;5\n' a,b/1234,5 --decimal .
    refuses 'a\n1,5\n2,5\n' '--decimal'
    reads 'a\n1,5\n2\n' a/1.5/2 --decimal ,
}

@test "a vector in one cell is expanded" {
    local vector='id,v[1],v[2]/x,1,2/y,3,4'
    reads 'id,v\nx,"[1, 2]"\ny,"{3,4}"\n' "$vector"
    reads 'id,v\nx,[1. 2.]\ny,"[ 3.\n  4. ]"\n' "$vector"
    reads 'id\tv\nx\t[1,2]\ny\t[3,4]\nz\t\\N\n' "$vector/z,NaN,NaN"
    reads '[1,2,3]\n[4,5,6]\n' 'column1[1],column1[2],column1[3]/1,2,3/4,5,6'
    reads 'a;v\n0,5;[1.5,2]\n' 'a,v[1],v[2]/0.5,1.5,2' --columns a,v
    refuses 'v\n"[1,2]"\n"[3,4,5]"\n' 'table:3: .*not a vector of 2'
    refuses 'v\n"[1,2,3]"\n"[3,...,5]"\n' 'table:3: .*"\.\.\." is not a number'
    refuses 'x,[1,2,3]\ny,[4,5,6]\n' 'put each vector in quotes'
}

@test "tokens before blank-separated numbers are taken as they are" {
    reads 'the 1 2\n"We 3 4\nso, 5 6\n"a" 7 8\n' \
        'id,column2,column3/the,1,2/"""We",3,4/"so,",5,6/"""a""",7,8'
    reads 'id,a\n5" disk,1\n' 'id,a/"5"" disk",1'
    reads 'id\ta\n"Hi" she said\t1\n' 'id,a/"""Hi"" she said",1'
}

@test "bad text is refused with its file, line and column" {
    refuses 'a,b\n1,2\n3\n4,5\n' 'table:3: the line has 1 field, but the table has 2'
    refuses 'a,b\n1,2\n3,4,5\n6,7\n' 'table:3: the line has 3 fields'
    refuses 'a,b\n1,2,3\n4,5,6\n' 'table:1: '
    refuses 'a,b\n1,2\n"3,4\n5,6\n' 'table:3: unclosed quote'
    refuses 'a,b\n1,2\n"3"x,4\n' 'table:3: a quote'
    refuses 'a,b\n1,12k\n3,4\n' 'table:2: column "b": "12k" is not a number'
    refuses '1,oops,3\n4,5,6\n7,8,9\n' 'table:1: .*"oops" is not a number'
    refuses '#DIV/0!,2,3\n4,5,6\n7,8,9\n' 'table:1: .*is not a number'
    refuses 'a,b\n1,2\n3,-inf\n' 'table:3: column "b": .*infinite'
    refuses 'a,b\n1,2\n3,1e101\n' 'table:3: column "b": .*limit of 1e100'
    refuses 'a;b\n1;2\n3,4\n' 'table:[23]: the line has 1 field'
    refuses 'a,b\n1,-\n2,-\n3,4\n' 'table:2: column "b": "-" is not a number'
    refuses 'a,b\nx,y\n' 'no numeric column'
}

@test "the first fault is named by its true line, on any number of threads" {
    awk 'BEGIN {
        print "id,a"
        for (i = 1; i <= 60000; i++)
            printf "\"r%d%s\",%s\r\n", i, (i > 2000 ? "\n" : ""), (i < 50000 ? i % 7 : "x")
    }' >table
    for threads in 1 4; do
        refused 'table:98000: column "a": "x"' km-pack -j $threads table
        gzip -1 <table | refused 'stdin:98000: ' km-pack -j $threads
    done
    refused 'table:98000: ' km-pack -j 4 table "$ROOT/Makefile"
}

@test "text past a limit is refused in little memory" {
    [ -z "${KM_SANITIZED:-}" ] || skip "sanitizers need unlimited address space"
    ulimit -v 400000
    set +o pipefail
    yes 1 | tr -d '\n' | refused 'stdin:1: .*16 MiB' km-pack -j 2
    { seq 99999 && yes 1, | tr -d '\n'; } | refused 'stdin:100000: .*16 MiB' km-pack -j 2 --columns 1
    { printf 'a,b\n1,2\n"' && yes 3,4; } | refused 'stdin:3: .*16 MiB' km-pack -j 2
    yes 1 | head -n 1100000 | paste -sd , | refused 'limit of 1048576 fields' km-pack
    yes 1.5 | head -n 65537 | paste -sd , | refused 'limit of 65536' km-pack
    yes 1.5 | head -n 65536 | paste -sd , | km-pack -q --to f32 | wc -c | grep -qx 262144
}

@test "the public tables give their rows, features and sum of squares" {
    need_data
    while read -r file rows skipped features total _; do
        km-fit -q -k 1 -o model "$KM_DATA/$file"
        [ "$(shown model '[.rows, .skipped, (.columns | length)]')" = "[$rows,$skipped,$features]" ]
        near "$(shown model '.fits[0].objective')" "$total"
    done < <(tail -n +2 "$KM_DATA/expected.tsv")
}

@test "every field of csv-spectrum comes through as an id" {
    need_data
    "${PYTHON:-/usr/bin/python3}" - "$KM_DATA/csv-spectrum" <<'END'
import csv, glob, io, json, subprocess, sys
for path in glob.glob(sys.argv[1] + "/csvs/*.csv"):
    rows = json.load(open(path.replace("csvs/", "json/")[:-3] + "json", encoding="utf-8"))
    feature = next(name for name in rows[0] if all(row[name].isdigit() for row in rows))
    for name in rows[0].keys() - {feature}:
        command = ["km-pack", "-q", "--to", "csv", "--id", name, "--columns", feature, path]
        text = io.StringIO(subprocess.check_output(command).decode(), newline="")
        assert [row[name] for row in csv.DictReader(text)] == [row[name] for row in rows], path
END
}
