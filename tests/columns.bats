#!/usr/bin/env bats
load helper
load reading

@test "features are the numeric columns that are no id and not cluster" {
    reads 'user_id,acid,t,e,cluster,CustomerID\n007,1,x,,0,5\n9007199254740993,1,x,,1,5\n' \
        user_id,acid/007,1/9007199254740993,1
    grep -q '1 feature: acid; id: user_id; ignored: t, e, cluster, CustomerID' notes
    reads 'a,customerid\n1,7\n2,8\n' customerid,a/7,1/8,2
    reads 'a,paid\n1,7\n2,7\n' a,paid/1,7/2,7
    reads 't,a\nx,1\ny,2\n' t,a/x,1/y,2
    reads 't,a\nx,1\nx,2\n' a/1/2
    reads 'a,p\n1,5 kg\n2,6 kg\n' a/1/2
    grep -q 'ignored: p (has text such as "5 kg")' notes
}

@test "a first column that counts over 20 rows is asked about" {
    { echo n,a && seq -f %g,5 20; } >table
    refused '"n" only counts upwards.*--id 1' km-pack table
    same "$(center --id 1 table)" '[20,0,[5]]'
    same "$(center --exclude n table)" '[20,0,[5]]'
    same "$(center --columns 1- table)" '[20,0,[10.5,5]]'
    same "$(head -n 20 table | center)" '[19,0,[10,5]]'
    same "$(seq 21 | center)" '[21,0,[11]]'
}

@test "a number in a column that was ignored as empty is an error" {
    awk 'BEGIN { print "a,b"; for (i = 0; i < 1500; i++) print "1,"; print "1,2" }' >late
    refused 'late:1502: column "b": "2" is a number' km-pack late
    head -n 3 late >first
    printf 'b,a\n2,1\n' >second
    refused 'second:2: column "b"' km-pack first second
    same "$(center --exclude b late)" '[1501,0,[1]]'
}

@test "lists take names, numbers, ranges and globs" {
    local table='x1,x2,y-z,"p, q",W\n1,2,3,4,5\n'
    reads "$table" W,x1/5,1 --columns ' w,1'
    reads "$table" 'x2,y-z,W/2,3,5' --columns 2-3,5-
    reads "$table" x1,x2,y-z/1,2,3 --columns 'x*,y-z'
    reads "$table" '"p, q"/4' --columns 'p, q'
    reads "$table" x1,W/1,5 --exclude 2-4
    reads "$table" x2,W,x1/2,5,1 --id x2 --weight 1 --columns W
    refuses "$table" '--columns: there is no column "6"' --columns 6
    refuses "$table" '--id takes one column' --id 'x*'
}

@test "missing values are skipped, refused or filled" {
    printf '%s\n' a,b,t 1,1,NA 3,3, 9,{,NA,n/a,'#N/A',nan,NULL,none,'\N','?'},x >table
    same "$(center --missing skip table)" '[2,9,[2,2]]'
    same "$(center --missing mean table | jq -c '[.[0], .[2][1]]')" '[11,2]'
    refused 'table:4: column "b": the value is missing' km-fit -k 1 --missing error table
    printf 'a;b\n1,5;2\n-200,0;4\n2,5;-\n' >table
    same "$(center --missing skip --na -200,- table)" '[1,2,[1.5,2]]'
    km-pack -q --na - --to npy -o table.npy table
    same "$(center --missing skip --na -200 table.npy)" '[1,2,[1.5,2]]'
    refused 'table.npy: row 3: .*missing' km-fit -k 1 --missing error table.npy
}

@test "weights are finite and not negative" {
    printf 'a,w\n1,3\n5,1\n1e9,0\n7,\n' >table
    same "$(center --weight w table)" '[2,1,[2]]'
    refuses 'a,w\n1,1\n2,-1\n' 'table:3: column "w": -1 is negative' --weight w
    refuses 'a,w\n1,1e51\n' 'limit of 1e50' --weight w
}

@test "later input is matched by name under a header, and else by position" {
    printf 'id;t;a;b\n1;x;1,5;0\n2;y;10,5;0\n' >table
    km-fit -q -k 2 -o model table
    labels() {
        printf '%b' "$1" | km-assign -q -c model | tail -n +2 | paste -sd /
    }
    same "$(labels ' B ,extra,A,ID\n0,5,10,p\n0,5,2,q\n')" p,1/q,0
    same "$(labels '7;x;10,500;0\n8;9;2;0\n')" 7,1/8,0
    same "$(labels '1,0\n10,0\n')" 1,0/2,1
    km-pack -q --to npy table | km-assign -q -c model | paste -sd / | grep -qx row,cluster/1,0/2,1
    printf 'a,c\n1,2\n' | refused 'no column "b"' km-step -c model
    printf '1;2;3\n' | refused 'have 3 columns, but 4 are expected' km-step -c model
    printf '1;x;oops;0\n' | refused '"oops" is not a number' km-step -c model
    printf 'ERROR: no such table\n' | refused 'stdin' km-step -c model
}

@test "the model remembers --skip, --na, --decimal and a raw format" {
    printf '7;7\n1,500;2\n-1;2\n2,500;4\n' >table
    km-init -q -k 1 --skip 1 --na -1 --decimal , -o model table
    km-step -c model table | km-update -q -c model >/dev/null
    { sed -n 2,3p table | km-step -c model && sed -n 4p table | km-step -c model; } |
        km-update -q -c model >/dev/null
    printf '\1\2\3\4\5\6' >raw
    km-init -q -k 1 --format u8 --dim 3 --columns 3,1 -o model raw
    km-step -c model <raw | km-update -q -c model -o model
    same "$(shown model '.fits[0].centers')" '[[4.5,2.5]]'
}

@test "many files are one table, whatever their formats, empty ones included" {
    : >none
    echo a,b >names
    printf 'a,b\n1,10\n' >a
    printf 'b,a\n20,2\n' | gzip >b
    printf '3,30\n' >c
    printf '4,40\n' | km-pack -q --type u8 --to npy -o d
    printf 'b,a\n50,5\n' | km-pack -q --type f32 -o e
    km-pack -q -o void none
    same "$(center none names void a b none c d e names void)" '[5,0,[3,30]]'
    echo user_id,x >names
    same "$(km-pack -q --to csv names c c | paste -sd /)" user_id,x/3,30/3,30
    blobs 3000 2 3 >table
    mkdir parts
    split -l 2 table parts/
    ulimit -n 64
    cmp <(km-fit -q -k 3 -j 3 parts/*) <(km-fit -q -k 3 table)
}

@test "a distinct identifier is preferred, and one that repeats is said to" {
    reads 'ORDERNO,QTR_ID,amount\n10107,1,5\n10121,1,6\n' ORDERNO,amount/10107,5/10121,6
    reads 'store_id,sale_id,a\n1,7,5\n1,8,6\n' sale_id,a/7,5/8,6
    reads 'name,store_id,a\nx,1,5\ny,1,6\n' name,a/x,5/y,6
    reads 'store_id,a\n1,5\n1,6\n' store_id,a/1,5/1,6
    grep -q 'id: store_id (which repeats)' notes
    reads 'a,ID#\n5,9\n6,3\n' 'ID#,a/9,5/3,6'
    reads 'a,id_client,ID ratio\n5,9,0.5\n6,3,1.5\n' 'id_client,a,ID ratio/9,5,0.5/3,6,1.5'
    reads 'yes,no\n5,9\n6,3\n' yes,no/5,9/6,3
}

@test "a word that ends in id is a feature in any row order" {
    for name in paid lipid AmountPaid; do
        for order in -n -rn; do
            { echo "$name,a" && seq -f %g,5 30 | sort "$order"; } >table
            same "$(center table)" '[30,0,[15.5,5]]'
        done
    done
}

@test "a shard has no ids if its table has none" {
    printf 't,a\nx,1\nx,2\ny,9\n' >table
    km-fit -q -k 2 -o model table
    same "$(sed 2d table | km-assign -q -c model | paste -sd /)" row,cluster/1,0/2,1
}

@test "a shard's ignored column may look like vectors" {
    printf 'a,t\n1,p\n2,q\n3,r\n9,"[1,2]"\n' >table
    km-fit -q -k 2 -o model table
    same "$(tail -n 1 table | km-assign -q -c model | paste -sd /)" row,cluster/1,1
}

@test "the columns that km-assign appends are not features" {
    reads 'a,Cluster,distance,cluster_2,distance_2,p_0,p_1,log_density,b\n1,0,2,1,3,1,0,-4,5\n' a,b/1,5
    reads 'distance,cluster,cluster_distance\n1,0,2\n' distance/1
    reads 'cluster,a,distance,p_0\n0,1,2,3\n' a,distance,p_0/1,2,3
    reads 'cluster,cluster_2,distance\n0,1,2\n' distance/2
    reads 'a,cluster,distance\n1,0,2\n' distance/2 --columns distance
    reads 'a,seg,distance,seg_2,distance_2,b\n1,0,2,1,3,5\n' a,b/1,5
    reads 'a,seg,p_0,p_1,log_density\n1,0,1,0,-4\n' a/1
    reads 'zone,distance,x,x_2\n1,5,2,4\n' zone,distance,x,x_2/1,5,2,4
}

@test "a vector is taken without the numbers beside it" {
    local table='id,token_count,v\na,700,"[1,2]"\nb,900,"[3,4]"\n'
    reads "$table" 'id,v[1],v[2]/a,1,2/b,3,4'
    grep -q 'ignored: token_count' notes
    reads "$table" 'id,token_count,v[1],v[2]/a,700,1,2/b,900,3,4' --columns 2-
    reads "$table" id,token_count/a,700/b,900 --exclude v
}

@test "one message names all the columns that start empty" {
    { echo a,b,c,d && seq -f 0.%g,,, 1200 && echo 1,,2,; } >table
    refused 'table:1202: column "c".* 3 columns .*: b, c, d$' km-pack table
    refused '3 columns .*: b, c, d$' km-pack --exclude a table
}

@test "-v lists every column" {
    { seq -f feature%g -s , 900 && seq -f %g.5 -s , 900; } >table
    km-pack -v --exclude 1-20 -o packed table 2>notes
    same "$(grep -o 'feature[0-9][0-9]*' notes | sort -u | wc -l)" 900
}

@test "a header names the rows of files that are listed before it" {
    printf 'user_id,x,y\n7,1,10\n' >headed
    printf '9,2,20\n8,3,30\n' >bare
    head -n 1 headed >names
    same "$(km-pack -q --to csv bare headed | paste -sd /)" user_id,x,y/9,2,20/8,3,30/7,1,10
    same "$(sed 1q bare | km-pack -q --to csv --columns y - bare names | paste -sd /)" \
        user_id,y/9,20/9,20/8,30
    refused 'other features.*give this input first' km-pack bare <(cat headed)
    refused 'is a header.*give this input first' km-pack bare <(cat names)
    echo x,y >names
    refused '3 fields, but another input is a header of 2' km-pack names bare
}

@test "a survey of a header names the columns of the others, in any order" {
    echo key,x,y >names
    printf 'p,1,10\nq,2,20\n' >a
    printf 'r,6,60\n' >b
    : >none
    for shard in names a b none; do km-init -q --survey -k 1 -o $shard.s $shard; done
    for order in 'names.s none.s a.s b.s' 'none.s names.s b.s a.s' 'a.s names.s b.s' 'b.s a.s names.s'; do
        # shellcheck disable=SC2086
        km-merge $order | km-init -q -k 1 -o model
        same "$(shown model '[.columns, .rows]')" '[["x","y"],3]'
        printf 'y,key,x\n10,p,1\n' | km-assign -q --unfinished -c model >labels
        same "$(paste -sd / labels)" key,cluster/p,0
    done
    echo key,user_id,y | km-init -q --survey -k 1 -o names.s
    refused 'took column 2 for a feature.*"user_id"' km-init -k 1 -o model a.s names.s
    printf 'key,user_id,y\ns,1,2\n' | km-init -q --survey -k 1 -o headed.s
    refused 'only one has a header' km-init -k 1 -o model a.s headed.s
    km-init -q --survey -k 1 --columns 3 -o a.s a
    km-init -q -k 1 -o model a.s names.s
    same "$(shown model .columns)" '["y"]'
}
