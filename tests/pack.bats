#!/usr/bin/env bats
load helper
load reading

@test "every binary format and type is read as NumPy wrote it" {
    property arrays
}

@test "what km-pack writes is what NumPy reads or would write" {
    property writing
}

@test "a .kmv of version 1 opens whole" {
    km-pack -q --to csv "$ROOT/tests/formats/version1.kmv" | cmp - "$ROOT/tests/formats/version1.csv"
}

@test "a .kmv keeps names, ids, weights and missing values, and may be concatenated" {
    printf 'id,a,b,w\n007,1,0.1,1\n"x\ny",NaN,2,1\nz,4,0.1,2\n' >table
    km-pack -q --weight w -o packed table
    km-pack -q --to csv packed | cmp - table
    [ "$(center packed | jq -c '[.[0], .[1], .[2][0]]')" = '[2,1,3]' ]
    km-pack -q -o empty /dev/null
    [ "$(cat empty packed empty packed | center | jq -c '.[0:2]')" = '[4,2]' ]
    km-pack -q --missing skip --to csv packed | cmp - <(sed 3,4d table)
    km-pack -q -o other table
    cat packed other | refused 'differ in their columns' km-pack
    refused 'cannot hold the weights' km-pack --to npy packed
    refused '0.1.* does not fit in a byte' km-pack --type u8 --columns b table
}

@test "shards are even runs of rows, also where fields hold line breaks" {
    awk 'BEGIN { print "id,a"; for (i = 1; i <= 10; i++) printf "\"r\n%d\",%d\n", i, i }' >table
    km-pack -q --shards 4 -o four table
    for shard in four/*; do center --expect-rows 1- "$shard"; done | paste -sd ' ' |
        grep -qxF '[3,0,[2]] [3,0,[5]] [2,0,[7.5]] [2,0,[9.5]]'
    km-pack -q --to csv four/* | cmp - table
    km-pack -q --shards 12 --to csv -o twelve table
    [ "$(find twelve -type f | wc -l)" = 12 ]
    cat twelve/* | km-pack -q --to csv | cmp - table
    refused 'part-00003.kmv would stay' km-pack --shards 3 -o four table
    echo oops,oops >>table
    refused '"oops"' km-pack --shards 4 -o four table
    [ "$(center four/*)" = '[10,0,[5.5]]' ]
}

@test "a fit is the same from memory, a spill file, and files read in place" {
    blobs 40000 3 4 | awk -F , -v OFS=, 'NR % 9973 == 0 { $2 = "" } 1' >table
    km-pack -q -o table.kmv table
    km-pack -q -o table.npy table
    for options in '--missing mean' '--metric cosine' '--columns 3,1'; do
        read -ra words <<<"$options"
        km-fit -q -k 4 --init random --max-iter 3 "${words[@]}" -o model table
        for input in table table.kmv table.npy; do
            for memory in 0 700K; do
                km-fit -q -k 4 --init random --max-iter 3 "${words[@]}" -o other \
                    -j 3 --memory $memory $input
                same "$(shown other .fits)" "$(shown model .fits)"
            done
        done
    done
}

@test "binary files and their shards are read again where they lie" {
    blobs 60000 4 4 >table
    km-pack -q --type f32 -o table.kmv table
    km-fit -q -k 4 --init random --max-iter 3 -o model table.kmv
    for format in kmv npy fvecs; do
        km-pack -q --to $format --shards 2 -o $format table.kmv
        for memory in 0 1G; do
            # The one block that spans the two files may be spilled, but not the whole table.
            (
                ulimit -f 400
                km-fit -q -k 4 --init random --max-iter 3 --memory $memory -o other $format/*
            )
            same "$(shown other .fits)" "$(shown model .fits)"
        done
    done
}

@test "binary input that is cut, padded or too wide is refused" {
    seq 1 6 | paste -d , - - >table
    for format in npy idx kmv fvecs fbin; do
        km-pack -q --to $format -o whole table
        head -c -1 whole >short
        refused 'short: .*cut short' km-pack --format $format short
        refused 'stdin: .*cut short' km-pack --format $format < <(cat short)
        refused 'stdin: ' km-pack --format $format < <(cat whole && echo x)
    done
    refuses '\1\2\3\4\5' 'row 3: cut short.*--dim' --format u8 --dim 2
    refuses '\1\2' 'need --dim' --format u8
    refuses '\1\0\0\0\7\2\0\0\0\7' 'row 2: it has 2 values' --format bvecs
    refuses '\1\0\0\0\1\0\1\0' 'limit of 65536' --format fbin
    refuses '\377\377\377\377\0\0\1\0' 'cut short' --format fbin
    refuses '\0\0\200\177' 'row 1: .*infinite' --format f32 --dim 1
}

@test "gzip that is cut, damaged or followed by garbage is refused" {
    seq 1 100000 | gzip >whole
    head -c 100000 whole | refused 'gzip data is cut short' km-pack
    head -c -1 whole | refused 'gzip data is cut short' km-pack
    head -c 20 whole | refused 'gzip data is cut short' km-pack
    { head -c -8 whole && printf 12345678; } | refused 'gzip data is damaged' km-pack
    { cat whole && echo 5; } | refused 'garbage follows' km-pack
}

@test "other formats are refused by name, with a way to convert them" {
    refuses 'PK\3\4' 'xlsx.*unzip'
    refuses '[{"a": 1, "b": 2, "c": 3}]\n' 'JSON.*json.load'
    refuses '\0\0\x80\x3f\0\0\0\x40' 'binary data.*--format'
}
