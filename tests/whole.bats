#!/usr/bin/env bats
# The checks that judge a whole table, where a model or a pack is started.
load helper

# rows OPTION...: how many rows a fit of one cluster uses.
rows() {
    km-fit -q -k 1 "$@" | km-show --json | jq .rows
}

surveys() {
    for shard in "$@"; do km-init -q --survey -k 1 "$shard"; done
}

# numbers FIRST LAST: a table of one column.
numbers() {
    echo x && seq "$1" "$2" | sed 's/$/.5/'
}

@test "a start from a set that lacks or repeats a shard is refused, and names it" {
    numbers 1 80 >table
    echo 1 >centers
    formats=(kmv)
    if /usr/bin/python3 -c 'import os; os.setxattr("table", "user.probe", b"")'; then
        formats+=(npy csv)
    fi
    for format in "${formats[@]}"; do
        km-pack -q --shards 8 --to "$format" -o "$format" table
        same "$(rows "$format"/*)" 80
        for start in 'km-fit -k 1' 'km-init -k 1' 'km-fit -c centers' km-pack; do
            read -ra command <<<"$start"
            refused '8 shards.* lacks part-00007;.*--expect-rows 70' "${command[@]}" "$format"/*[0-6].*
            refused 'repeats part-00002;' "${command[@]}" "$format"/* "$format"/*2.*
        done
        surveys "$format"/*[013-7].* "$format"/*5.* >wrong
        refused 'lacks part-00002 and repeats part-00005' km-init -k 1 wrong
        km-merge wrong | refused 'lacks part-00002 and repeats part-00005' km-init -k 1
        surveys "$format"/* | km-init -q -k 1 -o model
        same "$(shown model .rows)" 80
        same "$(rows --expect-rows 70 "$format"/*[0-6].*)" 70
        same "$(km-step -c model "$format"/*3.* | km-show --json | jq .rows)" 10
    done
    cat kmv/*[1-7].kmv | gzip | refused 'lacks part-00000' km-fit -k 1
    refused 'part-00005 and 2 more' km-fit -k 1 kmv/*0.kmv
}

@test "complete sets are one table, with or without their empty shards, and a mix is refused" {
    numbers 1 40 | km-pack -q --shards 4 -o one
    numbers 41 80 | km-pack -q --shards 4 -o two
    same "$(rows two/* one/*)" 80
    refused 'a mix of 2 runs' km-fit -k 1 one/*[01].kmv two/*[23].kmv
    for format in kmv csv fvecs; do
        numbers 1 3 | km-pack -q --shards 5 --to $format -o $format
        same "$(rows $format/*)" 3
        same "$(rows $format/*[012].*)" 3
    done
}

@test "overlapping runs of km-pack leave one whole set" {
    numbers 1 300 >one
    numbers 1 700 >two
    for _ in 1 2 3; do
        command km-pack -q --shards 30 -o shards one &
        first=$!
        km-pack -q --shards 30 -o shards two
        wait $first
        rows shards/* | grep -Ex '300|700'
    done
}

@test "a rerun removes what a killed km-pack left, and nothing else" {
    numbers 1 3000 >table
    command km-pack -q --shards 3000 -o shards table &
    packing=$!
    until compgen -G 'shards/.km-*' >/dev/null; do kill -0 $packing; done
    kill -KILL $packing
    wait $packing || true
    compgen -G 'shards/.km-*' >/dev/null
    touch shards/.km-model-abcdef
    km-pack -q --shards 2 -o shards table
    same "$(find shards -type f -printf '%f\n' | LC_ALL=C sort | xargs)" \
        '.km-model-abcdef part-00000.kmv part-00001.kmv'
}

@test "an empty file of a kind that is never empty is refused" {
    numbers 1 4 >table
    km-fit -q -k 1 -o model table
    touch a.npy a.kmv a.fbin a.csv.gz a.GZ empty.csv empty.fvecs
    gzip </dev/null | tee a.npy.gz >empty.csv.gz
    for file in a.*; do
        refused "$file: it is empty" km-fit -k 1 table "$file"
        refused "$file: it is empty" km-step -c model "$file"
    done
    same "$(rows table empty.*)" 4
}

@test "an empty pipe replaces no pack" {
    numbers 1 8 >table
    km-pack -q --shards 4 -o shards table
    km-pack -q -o packed table
    refused 'is empty' km-pack --shards 4 -o shards < <(false)
    refused 'is empty' km-pack --shards 4 -o shards < <(echo x,y)
    refused 'is empty' km-pack -o packed </dev/null
    refused 'is empty' km-pack -o packed <(false)
    same "$(rows shards/* packed)" 16
    km-pack -q --shards 4 -o new </dev/null
    km-pack -q --expect-rows 0 -o packed </dev/null
    refused 'no rows' km-fit -k 1 packed new/*
}

@test "a piped refit of under half the rows is refused" {
    numbers 1 4000 | km-fit -q -k 2 -o model
    cp model before
    numbers 1 1999 >few
    refused '1999 rows, under half of the model.s 4000' km-fit --from model -o model < <(cat few)
    km-init --survey --from model < <(cat few) >survey
    refused 'under half' km-init --from model survey
    cmp model before
    same "$(numbers 1 2000 | km-fit --from model | km-show --json | jq .rows)" 2000
    same "$(km-fit --from model <few | km-show --json | jq .rows)" 1999
    km-fit --from model --expect-rows 100- -o model < <(cat few)
    same "$(shown model .rows)" 1999
}

@test "a declared count is held against the whole table, and not against a shard" {
    { echo 1000 3 && seq 1000 | awk '{ print "w" $1, $1 + 0.5, 0.25, -0.5 }'; } >all
    head -n 401 all >first
    tail -n 600 all >rest
    refused 'has 400 rows, but its first line declares 1000' km-fit -k 1 first
    refused 'declares 1000' km-pack first
    surveys first | refused 'declares 1000' km-init -k 1
    { cat all && echo more 1.5 2.5 3.5; } | refused 'has 1001 rows' km-fit -k 1
    same "$(rows --expect-rows 400 first)" 400
    same "$(rows first rest)" 1000
    surveys rest first | km-init -q -k 1 -o model
    same "$(km-step -c model first | km-show --json | jq .rows)" 400
}

@test "skipping most rows needs --missing, and every skip names the columns that cost most" {
    awk 'BEGIN { print "a,b,c"; for (i = 1; i <= 20; i++)
        print i + 0.5 "," (i % 10 < 3 ? "" : 1.5) "," (i % 10 < 6 ? "" : 2.5) }' >table
    causes=': 12 without "c", 6 without "b"'
    refused "12 of 20 rows would be skipped.*$causes;" km-fit -k 1 table
    printf 'a,b,c\n1,1,1\n' >centers
    refused "$causes" km-fit -c centers table
    head -n 11 table >one
    sed 2,11d table >two
    surveys one two | km-merge >survey
    refused "$causes" km-init -k 1 survey
    km-init -k 1 --missing skip survey 2>&1 >model | grep -F "$causes"
    for shard in one two; do km-init -q --survey --missing skip $shard; done | km-init -k 1 -o model
    km-fit -k 1 --missing skip -o model table 2>&1 | grep -F "$causes"
    same "$(shown model '[.rows, .skipped]')" '[8,12]'
    for tool in 'km-assign -c model' 'km-eval -c model' 'km-fit --from model' 'km-pack --missing skip'; do
        read -ra command <<<"$tool"
        "${command[@]}" table 2>&1 >/dev/null | grep -F "$causes"
    done
    for shard in one two; do km-step -c model $shard; done |
        km-update --decay 1 -c model 2>&1 >/dev/null | grep -F "$causes"
    same "$(rows --columns a,b table)" 14
    printf 'a,w\n1.5,\n2.5,\n3.5,1\n' | refused '2 without "w"' km-pack --weight w
    printf 'a,b\n0,0\n0,0\n3.5,1\n' | refused '2 of all zeros' km-fit -k 1 --metric cosine
}

@test "a state or a survey that is counted twice is refused, also within a merged one" {
    numbers 1 10 >one
    numbers 11 20 >two
    km-fit -q -k 1 -o model one
    echo 1 >centers
    for command in 'km-update --decay 1 -c model' 'km-update -c centers' 'km-init -k 1'; do
        read -ra words <<<"$command"
        for shard in one two; do
            if [ "${words[0]}" = km-init ]; then surveys $shard; else km-step -c "${words[-1]}" $shard; fi >$shard.state
        done
        km-merge one.state two.state >both.state
        refused 'counted twice' "${words[@]}" one.state one.state
        refused 'counted twice' "${words[@]}" two.state both.state
        "${words[@]}" -o once both.state
        "${words[@]}" --expect-rows 30 -o twice two.state both.state
        same $(($(shown twice .rows) - $(shown once .rows))) 10
    done
    old=$ROOT/tests/formats/version1-survey.state
    refused 'counted twice' km-init -k 2 "$old" "$old"
}

@test "a file that changes in mid-fit and keeps its size and time is refused" {
    blobs 20000 2 1 | km-pack -q -o table.npy
    # The fit blocks on its full stderr, with passes still to come, while one value is changed.
    /usr/bin/python3 - <<'END'
import fcntl, os, subprocess
import numpy as np
for memory in "0", "1G":
    before = os.stat("table.npy")
    out, into = os.pipe()
    fcntl.fcntl(into, fcntl.F_SETPIPE_SZ, 4096)
    fit = subprocess.Popen("km-fit -vv -k 400 --init random -o model table.npy --memory".split() + [memory], stderr=into)
    os.close(into)
    with open(out) as log:
        next(line for line in log if "objective" in line)
        table = np.load("table.npy", mmap_mode="r+")
        table[12345, 1] += 1e-3
        table.flush()
        os.utime("table.npy", ns=(before.st_atime_ns, before.st_mtime_ns))
        last = log.readlines()[-1]
    assert fit.wait() == 2 and "table.npy: the file changed" in last, last
    assert not os.path.exists("model")
END
}

@test "--na holds through a pack and stays with the model" {
    printf 'a,b\n1,2\n-999,4\n3,6\n' >table
    km-pack -q --na -999 --shards 2 -o shards table
    km-pack -q --na -999 table | km-pack -q | km-fit -q -k 1 -o piped
    surveys shards/* | km-init -q -k 1 | km-fit -q -c - -o surveyed shards/*
    sed 3d table | km-fit -q -k 1 -o plain
    km-fit -q --from plain --na -999 -o refitted table
    for model in piped surveyed refitted; do
        near "$(shown $model '.fits[0].centers')" '[2, 4]'
        same "$(km-assign -q -c $model table | sed 1d | cut -d , -f 2 | paste -sd /)" 0//0
    done
    km-pack -q -o bare table
    refused 'another --na' km-fit -k 1 shards/* bare
    cat bare shards/* | refused 'another --na' km-fit -k 1
    same "$(rows --na -999 bare shards/*)" 4
    surveys table | refused '--na comes too late' km-init -k 1 --na -999
}

@test "km-pack writes the format that the name says, or refuses" {
    printf 'a,b\n1,2\n' >table
    km-pack -q -o c.fvecs table
    cmp c.fvecs <(printf '\2\0\0\0\0\0\200\77\0\0\0\100')
    km-pack -q -o c.TSV table
    cmp c.TSV <(printf 'a\tb\n1\t2\n')
    refused 'does not write .gz' km-pack -o c.csv.gz table
    refused 'the name says npy' km-pack --to csv -o c.npy table
}

@test "files that hold rows are no more readable than the table" {
    umask 022
    numbers 1 100 >table
    for mode in 600 640 644; do
        chmod $mode table
        mkdir $mode
        km-init -q --survey -k 2 -o $mode/survey table
        km-init -q -k 2 -o $mode/start $mode/survey
        km-step -c $mode/start -o $mode/state table
        km-update -c $mode/start -o $mode/next $mode/state
        km-pack -q -o $mode/packed <table
        km-pack -q --shards 2 -o $mode table
        refused 'status 1' km-fit -c $mode/start -o $mode/failed --map false
        same "$(stat -c %a $mode/* | uniq -c | xargs)" "8 $mode"
    done
}

@test "gzip may be padded with zeros" {
    numbers 1 50 | gzip >table.gz
    for size in 1 512 300000; do
        same "$({ cat table.gz && head -c $size /dev/zero; } | rows)" 50
    done
    { cat table.gz && head -c 512 /dev/zero && echo 5; } | refused 'garbage follows' km-pack
}

@test "an array in Fortran order may have any number of axes" {
    /usr/bin/python3 - <<'END'
import subprocess
import numpy as np
for shape in (5, 2, 3), (1, 4, 3), (7, 3, 1, 5, 2), (3000, 6, 7), (4, 1, 1):
    array = np.random.default_rng(1).random(shape)
    np.save("in.npy", np.asfortranarray(array))
    subprocess.run("km-pack -q -o out.npy in.npy".split(), check=True)
    assert np.array_equal(np.load("out.npy"), array.reshape(len(array), -1)), shape
END
}
