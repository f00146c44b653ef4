#!/usr/bin/env bats
# What the tools write, what they refuse to replace, and who may read it.

load helper

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    set -o pipefail
    printf '%s\n' id,x,y a,0,1 b,1,0 c,0,0 d,10,11 e,11,10 >t.csv
    printf '%s\n' x,y 0,0 10,10 >c.csv
    km-fit -q -k 2 -o m.km t.csv
}

# prints LINE...: stdin is exactly these lines.
prints() {
    diff -u <(printf '%s\n' "$@") -
}

numpy() {
    "${PYTHON:-/usr/bin/python3}" -c "import numpy as np; $1"
}

@test "no tool replaces its rows, under any name" {
    cp t.csv rows
    ln rows hard
    ln -s rows soft
    for tool in 'km-fit -k 2' 'km-init -k 2' 'km-init --survey' km-pack km-{step,assign,eval,plot}' -c m.km' \
        'km-assign -c m.km --quantize'; do
        read -ra command <<<"$tool"
        for name in rows ./rows "$PWD/rows" hard soft; do
            refused 'also an input' "${command[@]}" -o "$name" t.csv rows
        done
        # shellcheck disable=SC2094 # the mistake under test
        refused 'also an input' "${command[@]}" -o rows <rows
        # shellcheck disable=SC2094
        if command "${command[@]}" rows >>rows; then false; fi
    done
    refused 'also an input' km-assign -c m.km --append -o rows rows t.csv
    refused 'also an input' km-fit --from rows -o rows rows
    cmp rows t.csv
}

@test "only a model replaces a model that is read, and only a state a state" {
    cp m.km before.km
    km-step -c m.km -o s t.csv
    cp s before.state
    for tool in km-{step,assign,eval,plot}; do
        refused 'also an input' "$tool" -c m.km -o m.km t.csv
    done
    refused 'also an input' km-show -o m.km m.km
    refused 'also an input' km-show -o m.km -c m.km
    refused 'also an input' km-sql assign --dialect sqlite --table t -c m.km -o m.km
    refused 'also an input' km-update -c m.km -o s s
    refused 'also an input' km-show -o s s
    cmp m.km before.km
    km-merge -o s s
    cmp s before.state
    km-update -c m.km -o m.km s
    km-fit --from m.km -o m.km t.csv
    km-fit -c c.csv -o c.csv t.csv
    same "$(shown c.csv '.fits[0].sizes')" '[3,2]'
}

@test "a forgotten name costs no shard" {
    mkdir text
    km-pack -q --shards 2 -o packed t.csv
    for i in 0 1 2; do cp t.csv text/$i.csv; done
    numpy 'np.save("a", np.eye(3))'
    mv a.npy array
    gzip <t.csv >zipped
    cp -r text text.before
    cp -r packed packed.before
    for tool in 'km-fit -k 2' 'km-init -k 2' km-{step,assign,eval,plot}' -c m.km' 'km-assign -c m.km --append'; do
        read -ra command <<<"$tool"
        refused 'holds rows' "${command[@]}" -o text/*
        refused 'holds rows|name says' "${command[@]}" -o packed/*
    done
    refused 'holds rows' km-fit -k 2 -o array t.csv
    refused 'holds rows' km-fit -k 2 -o zipped t.csv
    diff -r text text.before
    diff -r packed packed.before
    touch empty
    km-fit -q -k 2 -o empty t.csv
    cmp empty m.km
}

@test "a dead exporter leaves the labels as they were" {
    echo old >labels.csv
    true | refused 'is empty' km-assign -c m.km -o labels.csv
    refused 'is empty' km-assign -c m.km --append -o labels.csv <(false)
    refused 'is empty' km-assign -c m.km --quantize -o labels.csv </dev/null
    echo id,x,y | refused 'is empty' km-assign -c m.km -o labels.csv
    prints old <labels.csv
    true | km-assign -c m.km -o new.csv
    true | km-assign -c m.km --expect-rows 0 -o labels.csv
    cat new.csv labels.csv | prints id,cluster id,cluster
}

@test "an output has the format that its name says, or is refused" {
    printf '%s\n' x,y 9,9 NA,1 1,1 >gap.csv
    km-assign -c c.csv -o l.npy gap.csv
    km-assign -c c.csv --to npy gap.csv | cmp - l.npy
    km-show --centers -o c.NPY c.csv
    numpy 'l = np.load("l.npy"); assert l.dtype == "i4" and l.tolist() == [1, -1, 0]
assert np.load("c.NPY").tolist() == [[0, 0], [10, 10]]'
    km-assign -c c.csv --distance -o l.tsv gap.csv
    tr '\t,' ',?' <l.tsv | prints row,cluster,distance 1,1,2 2,, 3,0,2
    for name in o.{npz,csv.gz,jsonl,xlsx,png,kmv,fvecs}; do
        for tool in 'km-fit -k 2 t.csv' 'km-show m.km' 'km-show --centers m.km' km-{assign,eval,plot}' -c m.km t.csv'; do
            read -ra command <<<"$tool"
            refused "$name" "${command[@]}" -o "$name"
        done
        [ ! -e "$name" ]
    done
    refused 'name says csv' km-fit -k 2 -o o.csv t.csv
    refused 'name says npy' km-assign -c m.km --to csv -o o.npy t.csv
    refused 'name says npy' km-assign -c m.km --quantize -o o.npy t.csv
    refused 'distance does not apply' km-assign -c m.km --distance -o o.npy t.csv
}

@test "an array of many labels is in input order" {
    seq 0 11 >centers.csv
    seq 200000 | awk '{ print $1 % 1001 ? $1 % 12 : "NA" }' | km-assign -j3 -c centers.csv --to npy >l.npy
    numpy 'i = np.arange(1, 200001); assert np.array_equal(np.load("l.npy"), np.where(i % 1001, i % 12, -1))'
}

@test "an array may follow other bytes in a redirected file, and one that is cut does not open" {
    seq 0 11 >centers.csv
    km-assign -c centers.csv --to npy centers.csv | cat >piped.npy
    { echo a; km-assign -c centers.csv --to npy centers.csv; echo b; } >both
    km-assign -c centers.csv --to npy centers.csv >>both
    cmp both <(echo a; cat piped.npy; echo b; cat piped.npy)
    numpy 'assert np.load("piped.npy").tolist() == list(range(12))'
    { seq 200000; echo 1e200; } >bad.csv
    run -2 sh -c 'km-assign -c centers.csv --to npy bad.csv >cut.npy'
    run ! numpy 'np.load("cut.npy")'
}

@test "options are not abbreviated" {
    refused 'unknown option --dist' km-assign -c m.km --dist t.csv
    refused 'unknown option --mod' km-assign --mod m.km t.csv
    refused 'unknown option --mod;' km-assign --mod=m.km t.csv
    km-assign --model=c.csv --top 1 -qj1 c.csv | prints row,cluster 1,0 2,1
}

@test "--append replaces its own earlier columns, and no name comes twice" {
    printf '%s\n' x,y,Cluster,distance,cluster_2,note 1,1,7,7,7,a >old.csv
    km-assign -c c.csv --append old.csv | prints x,y,note,cluster 1,1,a,0
    km-assign -c c.csv --append --name new --distance old.csv |
        prints x,y,Cluster,distance,cluster_2,note,new,new_distance 1,1,7,7,7,a,0,2
    refused --name km-assign -c c.csv --append -o old.csv old.csv
    refused --name km-assign -c c.csv --append --name X old.csv
    refused --name km-assign -c m.km --name ID t.csv

    printf '%s\n' x,distance,y 1,5,1 >taxi.csv
    for _ in 1 2; do
        km-assign -c c.csv --append --distance --top 2 -o taxi.csv taxi.csv
        prints x,distance,y,cluster,cluster_distance,cluster_2,distance_2 1,5,1,0,2,1,162 <taxi.csv
    done
}

@test "a table that is rewritten in place keeps its text, its dialect and its mode" {
    printf 'id\tx\ty\n=A1, b\t9\t9\n' | install -m 640 /dev/stdin t.tsv
    km-assign -c c.csv --append -o t.tsv t.tsv
    prints $'id\tx\ty\tcluster' $'=A1, b\t9\t9\t1' <t.tsv
    same "$(stat -c %a t.tsv)" 640
    printf '%s\n' 'x;y' '1,5;2' '2,5;2' >commas.csv
    km-fit -q -k 1 -o commas.km commas.csv
    for _ in 1 2; do
        km-assign -c commas.km --append --distance -o commas.csv commas.csv
        prints 'x;y;cluster;distance' '1,5;2;0;0,25' '2,5;2;0;0,25' <commas.csv
    done
    km-pack -q -o packed t.csv
    refused 'binary input' km-assign -c c.csv --append -o packed packed
}

@test "a table is not rewritten in place if a line of it would be lost" {
    for table in 'Title\nx,y\n1,1\n9,9' '# source\n1,1\n9,9' 'n,x,y\na,1,1\nb,9,8\nc,3,3\nTotal,13,12'; do
        printf '%b\n' "$table" | tee before >rows
        refused 'would be lost' km-assign -c c.csv --append -o rows rows
        cmp rows before
    done
    printf '1,1\r\n9,9\r\n\r\n' >rows
    km-assign -c c.csv --append -o rows rows
    prints x,y,cluster 1,1,0 9,9,1 <rows
}

@test "formulas are guarded and counted, and other text is left alone" {
    formulas=('=1+1' '=A1' "='a'" '@SUM(A1)' '+cmd|x' '-a!B1')
    plain=(@name -x1Yz '==' '=' -5 'a=f(x)')
    { echo id,x,y && printf '%s,0,0\n' "${formulas[@]}" "${plain[@]}"; } >f.csv
    for option in --top=1 --append; do
        km-assign -c c.csv $option f.csv 2>err | cut -d, -f1 | prints id "${formulas[@]/#/\'}" "${plain[@]}"
        grep -q 'before 6 cells' err
    done
    for option in --verbatim --quantize; do
        km-assign -c c.csv $option f.csv | cut -d, -f1 | prints id "${formulas[@]}" "${plain[@]}"
    done
    printf '%s\n' '-log10(p),y' 0,0 9,9 >named.csv
    km-show --centers --verbatim named.csv | cmp - named.csv
    km-show --centers named.csv | tee guarded.csv | prints "'-log10(p),y" 0,0 9,9
    km-assign -c guarded.csv named.csv | prints row,cluster 1,0 2,1
}

@test "a terminal gets no control bytes" {
    printf 'id,x\033[2J,y\na\033]0;b\007\302\233,1,1\nc,9,9\n' >escape.csv
    km-fit -q -k 2 -o e.km escape.csv
    for command in 'km-assign -c e.km'{,\ --append,\ --quantize}' escape.csv' 'km-show --centers e.km' \
        'km-pack -q --to csv escape.csv'; do
        script -qec "$command 2>/dev/null" /dev/null </dev/null >screen
        grep -Eq '\?\[2J|a\?]0;b\?' screen
        run -1 grep -a $'[\033\007]\\|\302\233' screen
    done
    km-assign -c e.km escape.csv | grep -q $'\033'
}

@test "a file of centers takes --metric, and its export says which it needs" {
    printf '%s\n' x,y 1,0 0,10 >axes.csv
    printf '%s\n' x,y 1,2 30,20 >rows.csv
    km-assign -c axes.csv --metric cosine --distance --no-output-header rows.csv >labels.csv
    cut -d, -f2 labels.csv | prints 1 0
    near "$(cut -d, -f3 labels.csv | jq -s .)" "$(jq -n '[1 - 2 / (5 | sqrt), 1 - 3 / (13 | sqrt)]')"
    km-step -c axes.csv --metric cosine rows.csv | km-update -c axes.csv --metric cosine -o next.km
    same "$(shown next.km .metric)" '"cosine"'
    refused 'zero vector' km-assign -c c.csv --metric cosine rows.csv
    refused 'its metric is euclidean' km-assign -c m.km --metric cosine t.csv

    blobs 300 3 4 5 6 | awk -F, -v OFS=, 'NR > 1 { $1 *= 100 } 1' >wide.csv
    for metric in cosine standardized; do
        km-fit -q -k 4 --metric $metric -o $metric.km wide.csv
        km-show --centers $metric.km 2>&1 >$metric.csv | grep -q -- "need --metric $metric"
    done
    km-assign -c cosine.csv --metric cosine wide.csv | cmp - <(km-assign -c cosine.km wide.csv)
    refused 'km-fit --from' km-assign -c standardized.csv --metric standardized wide.csv
    km-fit -q --from standardized.csv --metric standardized --max-iter 0 wide.csv |
        km-assign -c - wide.csv | cmp - <(km-assign -c standardized.km wide.csv)
}

@test "an output has the ACL that > would leave" {
    mkdir inherits
    touch inherits/{ours,shell}.plain {ours,shell}.listed
    setfacl -d -m u:12345:rw,o::- inherits || skip "this file system has no ACLs"
    setfacl -m u:12345:rw,g::-,o::- {ours,shell}.listed
    for name in inherits/NAME.new inherits/NAME.plain NAME.listed; do
        km-assign -c m.km -o "${name/NAME/ours}" t.csv
        echo >"${name/NAME/shell}"
        same "$(getfacl -cn "${name/NAME/ours}")" "$(getfacl -cn "${name/NAME/shell}")"
    done
}

@test "a copy of the rows is no more readable than the table" {
    umask 022
    for mode in 600 640 644; do
        chmod $mode t.csv
        km-assign -c m.km --append -o $mode.csv t.csv
        km-step -c m.km -o $mode.state <t.csv
        stat -c %a $mode.{csv,state} | prints $mode $mode
    done
}

# put FILE TEXT, under a made-up root.
put() {
    install -D /dev/stdin "root/$1" <<<"$2"
}

@test "the limits of cgroup v2 are the tightest on the way to the root" {
    same "$(limits root)" 'inf inf'
    put proc/self/cgroup 0::/pod/job
    put sys/fs/cgroup/pod/job/cpu.max 'max 100000'
    put sys/fs/cgroup/pod/job/memory.max max
    same "$(limits root)" 'inf inf'
    put sys/fs/cgroup/pod/cpu.max '150000 100000'
    put sys/fs/cgroup/cpu.max '400000 100000'
    put sys/fs/cgroup/pod/job/memory.max 536870912
    same "$(limits root)" '1.5 536870912'
}

@test "the limits of cgroup v1 are found where a container sees only its own" {
    put proc/self/cgroup $'5:cpuset:/\n4:memory:/docker/a\n3:cpu,cpuacct:/docker/a\n0::/'
    put sys/fs/cgroup/cpu/cpu.cfs_quota_us -1
    put sys/fs/cgroup/cpu/cpu.cfs_period_us 50000
    put sys/fs/cgroup/memory/memory.limit_in_bytes 268435456
    same "$(limits root)" 'inf 268435456'
    put sys/fs/cgroup/cpu/cpu.cfs_quota_us 100000
    same "$(limits root)" '2 268435456'
}

@test "without TMPDIR, temporary files go to /var/tmp" {
    [ -w /var/tmp ] || skip "/var/tmp cannot be written"
    # shellcheck disable=SC2016 # for --map's shell
    refused 'status 1' env -u TMPDIR km-fit -c c.csv --map 'dirname "$KM_MODEL" >where; false'
    same "$(cat where)" "$(realpath /var/tmp)"
}

@test "a km-fit that is stopped stops every job of its command" {
    mkfifo alive
    command km-fit -c c.csv --map 'exec 9>alive; sleep 60 | timeout 60 sh -c "sleep 60 & echo >&9; wait"' 3>&- &
    exec 8<alive
    read -ru 8
    kill $!
    timeout 20 cat <&8
}
