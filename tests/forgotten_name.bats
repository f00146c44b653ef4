#!/usr/bin/env bats
# A glob after -o: its first file stays, whatever the tool, and a rerun is not taken for one.

load helper

@test "shards stay, however they are named" {
    blobs 30 2 2 >t.csv
    km-fit -q -k 2 -o m.km t.csv
    mkdir -p all/{months,numbers,split,states}
    tee all/months/{jan,march,may}.csv <t.csv >/dev/null
    tail -n +2 t.csv | split -l 10 - all/split/x
    set -- all/split/*
    for i in 8 9 10; do
        cp "$1" all/numbers/$i.csv
        km-step -c m.km -o all/states/$i "$1"
        shift
    done
    cp -r all before
    for set in months numbers split; do
        refused 'holds rows' km-assign -c m.km -o all/$set/*
        refused 'holds rows' km-assign -c m.km --append -o all/$set/*
    done
    for set in numbers split; do
        refused 'holds rows' km-assign -c m.km --quantize -o all/$set/*
        refused 'holds rows' km-pack -o all/$set/*
    done
    refused "holds a shard's state" km-merge -o all/states/*
    diff -r before all
}

@test "a command may be run again over its own output" {
    blobs 30 2 2 >points.csv
    km-fit -q -k 2 -o m.km points.csv
    km-step -c m.km -o state1 points.csv
    for _ in 1 2; do
        km-pack -q -o points.npy points.csv
        km-pack -q -o packed.csv points.csv
        km-assign -q -c m.km -o labels.npy points.npy
        km-assign -q -c m.km --quantize -o coarse.npy points.npy
        km-assign -q -c m.km --append -o joined.csv points.csv
        km-assign -q -c m.km --append -o again.csv joined.csv
        km-merge -o merged state1
    done
    cmp joined.csv again.csv
}

@test "labels of a folder's files are renewed under a new model" {
    for name in north south west; do
        blobs 30 2 3 >$name.csv
    done
    for k in 2 3; do
        km-fit -q -k $k -o m.km north.csv
        km-assign -q -c m.km -o labels.csv {north,south,west}.csv
        same "$(sed 1d labels.csv | cut -d, -f2 | sort -u | wc -l)" $k
    done
}

@test "a copy or a merge spares shards that are named by words" {
    mkdir -p all/{csv,kmv,two,states}
    blobs 30 2 2 | km-fit -q -k 2 -o m.km
    for name in east North west; do
        blobs 30 2 2 "$(printf %d "'$name")" >all/csv/$name.csv
        km-pack -q -o all/kmv/$name.kmv all/csv/$name.csv
        km-step -c m.km -o all/states/$name all/csv/$name.csv
    done
    cp all/csv/*st.csv all/two
    cp -r all before
    for set in csv kmv two; do
        refused 'holds rows' km-pack -o all/$set/*
    done
    refused 'holds rows' km-assign -c m.km --quantize -o all/csv/{east,North,west}.csv
    refused "holds a shard's state" km-merge -o all/states/*
    diff -r before all
    for _ in 1 2; do
        km-pack -q -o all/two/both.csv all/two/*st.csv
        km-merge -o all/states/both all/states/*st
    done
}

@test "-o /dev/stdout writes where standard output stands" {
    blobs 30 2 2 >t.csv
    km-fit -q -k 2 -o m.km t.csv
    (echo 1 && km-fit -q -k 2 -o /dev/stdout t.csv && echo 2) >log
    (echo 1 && cat m.km && echo 2) | cmp - log
}
