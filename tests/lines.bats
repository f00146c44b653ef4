#!/usr/bin/env bats
# Which lines of text are rows, and that every later tool finds the same ones.
load helper
load reading

# labels TABLE [OPTION...]: what km-assign prints for it by the model, with / for a line end.
labels() {
    printf '%b' "$1" >later
    shift
    km-assign -q -c model "$@" later >labels
    paste -sd / labels
}

# strays DELIMITER CLOSE: 30,000 rows of mean 15000.5, with a quote that opens on line 1,500.
strays() {
    awk -v OFS="$1" -v close_at="$2" 'BEGIN {
        print "name", "x", "y"
        for (i = 1; i <= 30000; i++)
            print (i == 1499 ? "\"Big" : i == close_at ? "12\"" : "r" i), i, 2
    }'
}

@test "a stray quote is an ordinary byte between tabs, and an error elsewhere" {
    for close in 1500 2499 29000 0; do
        strays '\t' $close >table
        same "$(center table)" '[30000,0,[15000.5,2]]'
        strays , $close >table
        refused 'table:1500: .*quote' km-pack table
        same "$(center --quote none table)" '[30000,0,[15000.5,2]]'
    done
    reads 'id\ta\n"Big\t1\nb\t2\n12"\t3\n' 'id,a/"""Big",1/b,2/"12""",3'
    reads 'id\ta\tn\n"Big\t1\t12"\nb\t2\tc\n' 'id,a/"""Big",1/b,2'
    reads 'id\ta\n"b\nc"\t1\n"d\te"\t2\n' $'id,a/"b/c",1/"d\te",2'
    reads 'a,n\n1,"b\nc, d"\n2,e\n' a/1/2
    refuses 'a,n\n1,"b\n2,c"\n3,e\n' 'table:2: .*--quote none.*--quote double'
    reads 'a,n\n1,"b\n2,c"\n3,e\n' a/1/3 --quote double
    refuses 'a\n1\n' 'takes double, backslash or none' --quote single
}

@test "a quote at any place near the end of a chunk is read alike" {
    for row in $(seq 25785 5 25830); do
        awk -v row="$row" 'BEGIN {
            for (i = 1; i <= 30000; i++) printf "%s%05d\t%d\t2\n", (i == row ? "\"" : ""), i, i % 2
        }' | sed 's/^[0-9]/r/; s/^"./"/' >table
        same "$(center --columns 2,3 table)" '[30000,0,[0.5,2]]'
    done
}

@test "quotes escaped by backslashes are read, and a path may end in one" {
    reads 'id,a\n"Bob \\"B\\" Smith",1\n"12\\"",2\n"C:\\",3\n"\\"a\\", b\\\\",4\n' \
        'id,a/"Bob ""B"" Smith",1/"12""",2/C:\,3/"""a"", b\",4'
    reads '"a"\n"Bob \\"B\\"" 1\n"x" 2\n' 'id,a/"Bob ""B""",1/x,2'
    refuses 'id,a\nx,1\ny,2\n"5\\", b",3\n' 'table:4: .*--quote backslash'
    reads 'id,a\n"5\\", b",3\n' 'id,a/"5"", b",3' --quote backslash
    km-fit -q -k 1 --quote backslash -o model table
    same "$(labels '"6\\", c",3\n')" 'id,cluster/"6"", c",0'
}

@test "an empty row between others keeps its number, where rows have no ids" {
    printf 'x,y\n1,2\n1,2\n9,9\n' | km-fit -q -k 2 -o model
    same "$(labels 'x,y\n1,2\n,\n\n9,9\n,\n,\n')" row,cluster/1,0/2,/3,1
    same "$(labels ',\n9,9\n')" row,cluster/1,/2,1
    reads 'id,x\na,1\n,\nb,2\n' id,x/a,1/b,2
    reads 'x\n1\n\n2\n\n' x/1/NaN/2
    reads 'x\r\r\n1\r\r\n2\r\r\n' x/1/2
    awk 'BEGIN { print "1,2"; for (i = 0; i < 400000; i++) print i == 200000 ? "3,4" : "," }' >table
    same "$(center --missing skip table)" '[2,200000,[2,3]]'
}

@test "a line below the header is left out only if it holds units" {
    reads 'id,x,y\n,km/h,(n)\na,1,2\n' id,x,y/a,1,2
    reads 'id,x,y\n,-,-\na,1,2\n' id,x,y/a,1,2
    refuses 'x,y\n-,-\n3,4\n' 'table:2: .*"-".*--na'
    refuses 'x,y\nERR,ERR\n3,4\n' 'table:2: .*"ERR"'
    refuses 'x,y\nlost,broken\n3,4\n' 'table:2: .*"lost"'
    for header in 'x,y\n' ''; do
        printf '%b1,2\n9,9\n' "$header" | km-fit -q -k 2 -o model
        printf '%bERR,ERR\n3,4\n' "$header" | refused '"ERR"' km-assign -c model
        printf 'oops,\n3,4\n' | refused oops km-assign -c model
    done
}

@test "a last line of totals is left out only if it adds up" {
    reads 'n,x,y\nBP,1,2\nEni,3,4\nTotal,7,8\n' n,x,y/BP,1,2/Eni,3,4/Total,7,8
    reads 'n,x,y\nBP,1,2\nEni,3,4\n,,\nTotal,4,6\n' n,x,y/BP,1,2/Eni,3,4
    grep -q 'left out a footer (line 5: Total,4,6)' notes
    refuses 'n,x,y\nBP,,2\nTotal,7,8\n' 'table:3: '
    reads 'n,x\nTotal,7\n' n,x/Total,7
    reads 'k,n,x\na,A,1\nb,B,3\n,All,4\n' k,x/a,1/b,3
    awk 'BEGIN { print "n,x,y"; for (i = 1; i <= 60000; i++) print "r" i "," (i % 2 ? -3 : 4) ",2" }' >rows
    same "$(cat rows <(echo Total,30000,120000) | center -j 3)" '[60000,0,[0.5,2]]'
    same "$(cat rows <(echo Total,0.5,2) | center -j 3)" '[60001,0,[0.5,2]]'
    km-fit -q -k 1 -o model rows
    { tail -n 50 rows && echo Total,30000,120000; } | km-assign -q -c model >labels
    same "$(wc -l <labels)" 51
}

@test "a line that starts with # is a comment unless it fits the table" {
    reads '# 1,5,6\n# 2,7,9\n' 'id,column2,column3/"# 1",5,6/"# 2",7,9'
    reads '# by "A", "B" and others\n# 1,5,6\nb,7,9\n' 'id,column2,column3/"# 1",5,6/b,7,9'
    reads '# note\n# of visits,age\n1,20\n3,40\n' '"# of visits",age/1,20/3,40'
    reads '# my data\n1 5 2\n3 1 4\n' column1,column2,column3/1,5,2/3,1,4
    { seq 30000 | sed 's/^/# remark /' && printf 'a;b\n1;2\n# more\n3;4\n'; } >table
    same "$(center table)" '[2,0,[2,3]]'
}

@test "a first line of numbers that is unlike the rows is a header or a question" {
    reads 'place,2021,2020,2019\na,5,3,4\n' place,2021,2020,2019/a,5,3,4
    reads 'place,code,2019.0,2020.0,2021.0\na,A,5.5,3,4\n' place,2019.0,2020.0,2021.0/a,5.5,3,4
    for header in gene,10,20,30,40 Letter,1,2,3,4 place,1990,2000,2015,2020; do
        refuses "$header\\nA,2,8,3,5\\nB,5,12,3,7\\nC,4,11,6,8\\n" 'table:1: .*--header or --no-header'
        km-fit -q -k 1 --header -o model table
        same "$(labels "$header\\nD,1,2,3,4\\n")" "${header%%,*},cluster/D,0"
        same "$(labels 'D,2,4,6,8\nE,5,1,3,7\nF,5,9,3,7\n')" "${header%%,*},cluster/D,0/E,0/F,0"
    done
    refuses "dose,0,5,60\\n$(seq 9 | sed 's/.*/r&,&.5,0.25,7&.5/')" '--header or --no-header'
    reads 'n,25%,50%\na,1,5\nb,3,4\n' n,25%,50%/a,1,5/b,3,4
    reads '(1),(2),(3)\n1,5,2\n' '(1),(2),(3)/1,5,2'
    refuses 'gene,10,20,30,40\na,1.5,2.5,0.3,7\n' '--header or --no-header'
    refuses 'place,2019\na,5\nb,7\n' '--header or --no-header'
    refuses 'site,400.5,450.2,500.9,551.3\na,.1,.3,.2,.5\nb,.4,.1,.3,.2\nc,.3,.2,.5,.1\n' '--header or'
    reads '2019,2020\n2020,2021\n' column1,column2/2019,2020/2020,2021
}

@test "titles of several cells are left out, and later tools leave out the same" {
    local top='"Origin","Survey",\n\n"Revised","2026-05-01",\n\n'
    reads "$top"'"place","code","2019","2020",\n"a","A","1.5","",\n"b","B","3","4",\n' \
        place,2019,2020/a,1.5,NaN/b,3,4
    grep -q 'left out 2 lines of title (line 1: "Origin"' notes
    reads 'Origin,Survey,,\nRevised,2026,,\n,,,\nplace,2019,2020,2021\na,1,5,2\nb,3,4,1\n' \
        place,2019,2020,2021/a,1,5,2/b,3,4,1
    refuses 'oops,\n1,2\n3,4\n' 'table:1: .*"oops"' --no-header
    reads 'Year,2024,\n\nn,x,y\na,1,2\nb,3,4\n' n,x,y/a,1,2/b,3,4
    reads 'Source,Survey\n\nx,y\n1,2\n3,4\n' x,y/1,2/3,4
    printf 'Report,,\nid,x,\na,1.0,5.5\nb,2.5,9.2\n' >table
    km-init -q -k 1 -o model table
    km-step -c model table | km-update -q -c model | km-show --json >shown
    same "$(jq -c '[.rows, .fits[0].centers]' shown)" '[2,[[1.75,7.35]]]'
}

@test "sizes above two columns of fractions are no row" {
    for rows in 30 3000; do
        { echo "$rows 2"; seq $rows | awk '{ print $1 + 0.5, $1 % 7 + 0.25 }'; } >t.txt
        same "$(km-fit -q -k 1 t.txt | km-show --json | jq .rows)" $rows
    done
    same "$(km-fit -q -k 1 --no-header t.txt | km-show --json | jq .rows)" 3001
    same "$(printf '%s\n' '2 2' '1 1' '3 5' | km-fit -q -k 1 | km-show --json | jq .rows)" 3
}

@test "word2vec's first line gives the number of rows and of features" {
    reads '2 3\n17 1 5 3\n4 4 2 6\n' id,column2,column3,column4/17,1,5,3/4,4,2,6
    { echo 1000 3 && seq 400 | sed 's/$/ 0.5 0.25 2/'; } >table
    refused 1000 km-fit -k 1 table
    same "$(center --expect-rows 400 table)" '[400,0,[0.5,0.25,2]]'
}

@test "ARFF is read by its declarations" {
    local top="% a, b\\n@RELATION r\\n\\n@attribute id string\\n@attribute 'x y' REAL\\n"
    top+='@attribute z numeric\n@attribute class{1,2}\n@data\n'
    reads "$top%\\n'a, \\\\'b\\\\'',1.5,2,1\\n% 1,2,3,4\\nc,?,4,2\\n%\\n" "id,x y,z/\"a, 'b'\",1.5,2/c,NaN,4"
    km-fit -q -k 1 -o model table
    same "$(labels "'d, e',1,2,1\\n")" 'id,cluster/"d, e",0'
    same "$(labels 'id,x y,z,class\n"d, e",1,2,1\n')" 'id,cluster/"d, e",0'
    reads "$top\"a, b\",1.5,2,1\\n" 'id,x y,z/"a, b",1.5,2'
    refuses "$top"'a,1,2,1\nb,1,2\n' 'table:10: the line has 3 fields'
    refuses "$top"'{1 5, 2 7}\n' 'table:9: .*sparse ARFF'
    refuses '@relation r\n@attribute a real\n' 'then @data'
}

@test "a short uneven header of numbers is asked about, and rows like the rest are not" {
    awk 'BEGIN { for (i = 1; i <= 300; i++) print "g" i, i * 7 % 61, i * 13 % 47, i * i % 53, i * 29 % 67 }' |
        tr ' ' , >rows
    for header in gene,0,5,15,60 g0,0,5,15,60 gene,0,1,4,24 gene,48,24,6,2; do
        for count in 3 20 300; do
            { echo $header && head -n $count rows; } | refused 'stdin:1: .*--header or --no-header' km-pack
        done
    done
    for first in $(seq 40); do
        same "$(tail -n +"$first" rows | km-pack -q --to csv | wc -l)" $((302 - first))
    done
}

@test "totals under an empty or longer label must add up in full" {
    reads 'n,x,y\na,1,2\nb,4,5\n,5,7\n' n,x,y/a,1,2/b,4,5
    reads 'n\tx\ty\na\t1\t2\nb\t4\t5\n\t5\t7\n' n,x,y/a,1,2/b,4,5
    reads 'n,x,y\na,1,2\nb,4,5\n"Total sales",5,7\n' n,x,y/a,1,2/b,4,5
    reads 'n,x,y\na,1,2\nb,4,5\nTotal Oil,5,8\n' 'n,x,y/a,1,2/b,4,5/Total Oil,5,8'
    reads '|x|y|\n|1|2|\n|4|5|\n|5|7|\n' x,y/1,2/4,5/5,7
    reads 'id x y\nab 1 2\ncd 4 5\n e 5 7\n' id,x,y/ab,1,2/cd,4,5/e,5,7
    { echo n,x && seq 2000 | sed 's/.*/r&,1/'; } >rows
    near "$(cat rows <(echo ,4003) | center)" '[2001,0,[3]]'
    cat rows <(echo Total Oil,oops) | refused 'not a number' km-pack
    same "$({ seq 30 | sed 's/.*/r&,1,2/' && echo ,900,1800; } | center)" '[30,0,[1,2]]'
}

@test "rows that are sorted within themselves need no --no-header" {
    local rows=2,6,7,11,15,17,24,36/2,9,10,13,22,33,33,40/6,6,18,21,26,30,31,44/1,3,9,9,18,22,23,36
    same "$(tr / '\n' <<<$rows | km-pack -q --to csv | tail -n +2 | paste -sd /)" $rows
}

@test "a short shard's last line is totals or a row, as it was in the table" {
    seq 100 | sed 's/.*/r&,2,3/' >rows
    for last in Total,200,300 Total,90,170; do
        { echo n,x,y && cat rows && echo $last; } >table
        km-fit -q -k 1 -o model table
        local count=$((100 + $([ $last = Total,90,170 ] && echo 1 || echo 0)))
        same "$(shown model .rows)" $count
        same "$(tail -n 3 table | km-assign -q -c model | wc -l)" $((count - 97))
        same "$(tail -n 31 table | km-assign -q -c model | wc -l)" $((count - 69))
        split -l 99 table part
        km-init -q -k 1 -o model partaa partab
        { km-step -q -c model partaa && km-step -q -c model partab; } | km-update -q -c model -o model
        same "$(shown model .rows)" $count
    done
}
