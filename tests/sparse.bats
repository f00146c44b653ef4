#!/usr/bin/env bats
# Sparse rows, against dense NumPy. The table has 600 rows of 900 terms; row i is in topic i mod 4.

load helper

reference() {
    "${PYTHON:-/usr/bin/python3}" -B "$ROOT/tests/sparse_reference.py" "$@"
}

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    reference make
}

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    set -o pipefail
    ln -s "$BATS_FILE_TMPDIR"/* .
}

# rows_of TEXT [OPTION...]: the table as km reads it, with no header and its rows on one line.
rows_of() {
    printf '%b' "$1" | km-pack -q --to csv "${@:2}" | tail -n +2 | xargs
}

# refuses PATTERN TEXT [OPTION...]
refuses() {
    printf '%b' "$2" >input
    refused "$1" km-fit -k 1 -o refused.km "${@:3}" input
}

finds_the_topics() {
    same "$(km-eval -q -c "$1" --truth label --json "${2:-one.svm}" | jq '.fits[0].adjusted_rand')" 1
}

# by_shards MODEL 'OPTIONS' SHARD...: a fit by surveys and states, merged last shard first.
by_shards() {
    local model=$1 options shard
    read -ra options <<<"$2"
    shift 2
    for shard; do km-init -q --survey "${options[@]}" -o "$shard.state" "$shard"; done
    km-merge ./*.state | km-init -q "${options[@]}" -o "$model"
    while km-eval -c "$model" --pending; do
        for shard; do km-step -c "$model" -o "$shard.state" "$shard"; done
        find . -name '*.state' | sort -r | xargs cat | km-merge | km-update -q -c "$model" -o "$model"
    done
    rm ./*.state
}

@test "iterations, labels and distances are NumPy's, at any scale, offset, weight and metric" {
    reference lloyd 7
}

@test "every format gives the same rows and the same clusters" {
    km-pack -q -o packed.kmv one.svm
    km-pack -q --type f32 -o narrow.kmv.zst csr.npz
    km-pack -q -o written.svm dense.npy
    gzip <columns.mtx >columns.gz
    zstd <zero.svm >zero.zst
    km-fit -q -k 9 -o first.km one.svm
    for file in *.svm *.npz *.mtx packed.kmv narrow.kmv.zst columns.gz zero.zst; do
        km-pack -q --type f64 --to npy <(cat "$file") | tail -c +129 | cmp - <(tail -c +129 dense.npy)
        km-fit -q -k 9 -o m.km "$file"
        same "$(shown m.km .fits)" "$(shown first.km .fits)"
    done
    for file in csr.npz columns.mtx packed.kmv dense.npy; do
        same "$(km-assign -c first.km "$file")" "$(km-assign -c first.km one.svm)"
        km-step -c first.km "$file" | km-update -c first.km -o copy.km
    done
}

@test "libsvm is read as scikit-learn reads it, or refused by line" {
    same "$(rows_of '# note\n\n+1 qid:3 1:1 3:2.5e1 # more\r\n2\n-1\t2:0 4:0')" '1,0,25,0 0,0,0,0 0,0,0,0'
    same "$(rows_of '\xef\xbb\xbf1 2:1\n1 0:3\n')" '0,0,1 3,0,0'
    same "$(rows_of '1,2 1:1\n 2:1\n')" '1,0 0,1'
    same "$(rows_of '1 1:1\n' --index-base 0 --dim 3)" '0,1,0'
    printf 'spam 1:1\nham 2:1\n' | tee words | km-fit -q -k 2 --format libsvm -o m.km
    finds_the_topics m.km words
    refuses 'input:2: index 1 is out of order' '1 1:1\n1 2:1 1:1\n'
    refuses 'input:3: index 2 is repeated' '1 1:1\n\n1 2:1 2:1\n'
    refuses 'input:2: "-1:2" is not a pair' '1 1:1\n1 -1:2\n'
    refuses 'input:2: the value "" is not a number' '1 1:1\n1 1:\n'
    refuses 'input:2: .*infinite' '1 1:1\n1 1:inf\n'
    refuses 'input:2: .*1e\+200 is past the limit' '1 1:1\n1 1:1e200\n'
    refuses 'input:2: .*missing' '1 1:1\n1 1:nan\n' --missing error
    refuses 'input:1: .*limit of 16777216' '1 16777217:1\n'
    refuses 'limit of 16777216' '1 0:1 16777216:1\n'
    refuses 'input:2: index 0, .*--index-base' '1 1:1\n1 0:1\n' --index-base 1
    refuses "input:1: index 4 is past the table's 3" '1 4:1\n' --dim 3
    refuses 'input:2: the label "x" is not a number' '1 1:1\nx 1:1\n' --weight label
}

@test "Spark's sample gives Spark's centers" {
    awk 'BEGIN { for (i = 0; i < 6; i++) { v = (i > 2) * 9 + i % 3 / 10
        printf "%d 1:%.1f 2:%.1f 3:%.1f\n", i, v, v, v } }' >sample_kmeans_data.txt
    km-fit -q -k 2 -o m.km sample_kmeans_data.txt
    near "$(shown m.km '.fits[0] | [.centers, .objective]')" '[0.1, 0.1, 0.1, 9.1, 9.1, 9.1, 0.12]'
    same "$(km-assign -c m.km --id label sample_kmeans_data.txt | xargs)" 'id,cluster 0,0 1,0 2,0 3,1 4,1 5,1'
}

@test "Matrix Market is read as SciPy reads it, or refused by line" {
    local top='%%MatrixMarket matrix'
    same "$(rows_of "$top coordinate integer general\n%\n\n3 2 3\n2 1 5\n1 1 1\n1 1 2\n")" '3,0 5,0 0,0'
    same "$(rows_of "$top coordinate pattern symmetric\r\n2 2 2\r\n1 1\r\n2 1\r\n")" '1,1 1,0'
    same "$(rows_of "$top coordinate real skew-symmetric\n2 2 1\n2 1 3")" '0,-3 3,0'
    same "$(rows_of "$top array real general\n2 3\n1\n2\n3\n4\n5\n6\n")" '1,3,5 2,4,6'
    same "$(rows_of "$top array real symmetric\n2 2\n1\n2\n3\n")" '1,2 2,3'
    same "$(rows_of "$top array real skew-symmetric\n3 3\n1\n2\n3\n")" '0,-1,-2 1,0,-3 2,3,0'
    refuses 'input:1: .*complex' "$top coordinate complex general\n1 1 1\n1 1 1 1\n"
    refuses 'cut short: it has 1 of the 2' "$top coordinate real general\n2 2 2\n1 1 1\n"
    refuses 'input:4: more follow' "$top coordinate real general\n2 2 1\n1 1 1\n2 2 2\n"
    refuses 'input:3: row 0, column 1 is outside' "$top coordinate real general\n2 2 1\n0 1 1\n"
    refuses 'limit of 16777216' "$top coordinate real general\n1 16777217 0\n"
}

@test "a damaged or foreign sparse file is refused" {
    "${PYTHON:-/usr/bin/python3}" -c '
import numpy as np
good = dict(indices=[0, 1], indptr=[0, 1, 2], format=b"csr", shape=[2, 2], data=[1, 2])
for name, change in dict(bsr={"format": b"bsr"}, past={"indices": [0, 2]}, falls={"indptr": [0, 2, 1]},
                         short={"data": [1]}, negative={"indices": [0, -1]}).items():
    np.savez(name, **good | change)'
    refused 'not bsr; save it after .tocsr' km-fit -k 1 -o m.km bsr.npz
    for name in past negative; do refused 'row 2: index .* is past' km-fit -k 1 -o m.km $name.npz; done
    for name in falls short; do refused 'damaged' km-fit -k 1 -o m.km $name.npz; done
    km-pack -q -o whole.kmv one.svm
    head -c -192 whole.kmv >cut.kmv
    refused 'cut short' km-fit -k 1 -o m.km cut.kmv
    printf x | dd of=whole.kmv bs=1 seek=9000 conv=notrunc status=none
    refused 'checksum' km-fit -k 1 -o m.km whole.kmv
}

@test "any sharding, row order, thread count and instruction set gives the same bytes" {
    awk '{ $1 = 0.1 + NR % 7 / 3; print }' zero.svm >all.svm
    # Only one shard has index 0, one ends early, one has an empty row and one has none.
    echo '1 5:1' | tee early >>all.svm
    echo 1 | tee hollow.svm >>all.svm
    : >none
    head -n 600 all.svm | sort >sorted
    grep ' 0:' sorted >zeros
    grep -v ' 0:' sorted >rest
    for options in '-k 3,40 --weight label --max-iter 4' '-k 5 --metric cosine --init random --max-iter 4'; do
        read -ra words <<<"$options"
        km-fit -q "${words[@]}" -j 3 -o whole.km all.svm
        same "$(shown whole.km '[.index_base, .features]')" '[0,900]'
        for isa in $(instruction_sets); do
            tac all.svm | KM_ISA=$isa km-fit -q "${words[@]}" -j 1 --memory 1K | cmp - whole.km
        done
        by_shards parts.km "$options" early rest hollow.svm none zeros
        cmp parts.km whole.km
    done
    km-init -q -k 3 -o m.km all.svm
    same "$(km-show --centers --to libsvm m.km | grep -c ^0)" 3
    km-step -c m.km rest >state
    refused 'row count check' km-update -c m.km -o m.km state
    sed '1s/ 0:/ 1:/' all.svm | km-step -c m.km >state
    refused 'fingerprint check' km-update -c m.km -o m.km state
}

@test "a table beyond the survey is seeded from a pass, alike in any format and sharding" {
    awk 'BEGIN { for (i = 0; i < 42000; i++) print i % 3, i % 3 ":9", 3 + i % 211 ":1", 300 + i % 223 ":1" }' >big.svm
    km-fit -q -k 3,5 --fast -o whole.km big.svm
    km-fit -q -k 3 --fast -o three.km big.svm
    finds_the_topics three.km big.svm
    split -n r/3 big.svm
    by_shards parts.km '-k 3,5 --fast' xa?
    cmp parts.km whole.km
    awk -F '[ :]' '{ print $1, $2 + 1 ":9", $4 + 1 ":1", $6 + 1 ":1" }' big.svm | km-fit -q -k 3,5 --fast -o one.km
    same "$(shown one.km .fits)" "$(shown whole.km .fits)"
}

@test "packed shards keep labels, weights and the base, and know their set" {
    km-pack -q --shards 3 -o shards zero.svm
    km-fit -q -k 4 -o text.km zero.svm
    cat shards/* | km-fit -q -k 4 | cmp - text.km
    finds_the_topics text.km shards/part-00001.kmv
    refused 'lacks part-00001' km-fit -k 4 -o m.km shards/part-0000[02].kmv
    km-pack -q --weight label one.svm | km-fit -q -k 2 | cmp - <(km-fit -q -k 2 --weight label one.svm)
}

@test "default seeding finds the topics and their number, and km-show names them" {
    for metric in euclidean cosine; do
        km-fit -q -k 2-7 --metric $metric --names names.txt -o m.km one.svm
        same "$(shown m.km .suggested_k)" 4
        km-fit -q -k 4 --metric $metric -o four.km one.svm
        finds_the_topics four.km
    done
    same "$(shown m.km '[.fits[2].terms[] | map(.name[:2]) | unique[]] | sort')" '["t0","t1","t2","t3"]'
    same "$(km-show --names names.txt four.km | grep -Ec '150 +25[.0]*% +(t[0-3])w[0-9]+(, \1w[0-9]+){4,}$')" 4
    refused '899 names, but 900 features' km-show --names <(sed 1d names.txt) four.km
    km-fit -q --auto -o auto.km csr.npz
    same "$(shown auto.km '[.metric, .suggested_k]')" '["cosine",4]'
}

@test "km-eval gives NumPy's scores" {
    km-fit -q -k 6 --init random --max-iter 1 -o m.km one.svm
    near "$(km-eval -c m.km --json one.svm | jq -c '.fits[0] | [.objective, .within_ss, .between_ss,
        .silhouette, .silhouette_squared, .calinski_harabasz, .davies_bouldin]')" "$(reference scores m.km)"
    km-fit -q -k 4 -o m.km one.svm
    same "$(km-eval -c m.km --truth label --crosstab one.svm | grep -o ',150' | wc -l)" 4
}

@test "16,777,216 features cost only the values that are there" {
    printf '0 1:1 16777216:2\n0 1:1 16777216:4\n1 9000000:7\n' >wide.svm
    km-fit -q -k 2 -o m.km wide.svm
    [ "$(wc -c <m.km)" -lt 2000 ]
    [ "$(km-step -c m.km wide.svm | wc -c)" -lt 2000 ]
    same "$(km-show --centers --to libsvm m.km | sed 1d | xargs)" '0 1:1 16777216:3 0 9000000:7'
    refused 'gmm needs dense rows, and 16777216 features' km-fit -k 2 --method gmm -o x.km wide.svm
    refused 'standardized needs dense' km-fit --from m.km --metric standardized -o x.km wide.svm
    refused 'anomaly needs dense' km-assign -c m.km --anomaly wide.svm
    refused 'needs dense' km-pack --to npy wide.svm
    refused 'sparse rows, which km-sql' km-sql assign -c m.km --dialect sqlite --table t
    [ -z "${KM_SANITIZED:-}" ] || return 0 # the sanitizers need a vast address space
    ulimit -v 2000000
    refused 'a model of 210 centers .* sparse features needs' km-init -j 1 -k 1-20 -o x.km wide.svm
}

@test "centers go out and come back, dense or sparse, past the dense limit too" {
    echo '3 70000:1' | cat one.svm - >wide.svm
    km-fit -q -k 4 -o m.km wide.svm
    for file in centers.npy centers.svm; do
        km-show --centers -o $file m.km
        same "$(km-assign -c $file --distance wide.svm)" "$(km-assign -c m.km --distance wide.svm)"
        km-fit -q --from $file -o again.km wide.svm
        near "$(shown again.km '.fits[0] | [.sizes, .objective]')" "$(shown m.km '.fits[0] | [.sizes, .objective]')"
    done
    km-fit -q -k 4 -o matrix.km csr.npz
    km-show --centers -o matrix.svm matrix.km
    same "$(km-assign -c matrix.svm --distance zero.svm)" "$(km-assign -c matrix.km --distance csr.npz)"
    refused 'index 0, .*--index-base' km-assign -c centers.svm zero.svm
    refused 'have 70000 features but the input has 900' km-fit --from centers.npy -o x.km csr.npz
    refused 'could start at 0 or at 1.*--index-base' km-assign -c centers.npy one.svm
}

@test "new rows may have new terms, and a refit or a batch takes them in" {
    printf '0 1:2\n0 1:4\n1 2:9\n' | km-fit -q -k 2 -o m.km
    echo '0 1:3 7:3' >new.svm
    same "$(km-assign -c m.km --distance new.svm | tail -n 1)" 1,0,9
    km-step -c m.km new.svm | km-update -c m.km --decay 1 -o folded.km
    near "$(shown folded.km '.fits[0] | [.centers[0], .sizes, .objective]')" '[3, 0, 0, 0, 0, 0, 1, 3, 1, 8]'
    echo '0 2:8' | km-fit -q --from m.km -o refit.km new.svm -
    near "$(shown refit.km '.fits[0].centers')" '[3, 0, 0, 0, 0, 0, 3, 0, 8, 0, 0, 0, 0, 0]'
    echo '0 0:1' >zero-based.svm
    refused 'index 0' km-assign -c m.km zero-based.svm
}

@test "empty rows, equal rows and empty clusters are handled as for dense rows" {
    printf '0 1:0.1\n0 1:0.1\n0 1:0.1\n0\n0 3:1\n' >few.svm
    km-fit -q -k 5 -o m.km few.svm
    same "$(shown m.km '.fits[0] | [.sizes, .converged]')" '[[3,1,1],true]'
    km-fit -q -k 2 --metric cosine -o m.km few.svm
    same "$(km-assign -q -c m.km few.svm | xargs)" 'row,cluster 1,0 2,0 3,0 4, 5,1'
    printf '0 1:1\n0 2:50\n0 2:60\n0 2:70\n' >start.svm
    km-fit -q --from start.svm -o m.km few.svm
    same "$(shown m.km '.fits[0] | [(.sizes | sort), .objective, .converged]')" '[[1,1,3],0,true]'
}

@test "what needs dense rows gets them, as if the table had been written so" {
    blobs 90 9 3 | sed 's/,[0-9.]*[0-4],/,0,/' | km-pack -q -o small.npy
    km-pack -q -o small.svm small.npy
    for options in '--method gmm' '--metric standardized' --balanced '--log 1-3' '--columns 2-9'; do
        read -ra words <<<"-q -k 3 $options"
        km-fit "${words[@]}" -o dense.km small.npy
        tail -n +10 small.svm >tail.svm
        head -n 9 small.svm | km-fit "${words[@]}" -o m.km - tail.svm
        same "$(shown m.km .fits)" "$(shown dense.km .fits)"
        same "$(km-assign -q -c m.km small.svm)" "$(km-assign -q -c dense.km small.npy)"
    done
    km-fit -q -k 4 -o m.km one.svm
    same "$(km-assign -c m.km --anomaly one.svm | cut -d, -f 1,2)" "$(km-assign -c m.km one.svm)"
    km-plot -c m.km one.svm | grep -q '</svg>'
    same "$(km-profile -c m.km --json one.svm | jq -c '[.clusters[].rows]')" '[150,150,150,150]'
}

@test "the example finds the topics of a folder of text, and the manual's commands run on its rows" {
    mkdir texts
    awk 'BEGIN {
        split("Flour butter oven dough yeast crème/goal striker referee league pitch coach", topics, "/")
        for (i = 0; i < 40; i++) {
            split(topics[i % 2 + 1], words, " ")
            file = "texts/" i % 2 " " i ".txt"
            print "The", words[i % 5 + 1], "and the", words[int(i / 2) % 6 + 1] ",", words[int(i / 7) + 1] >file
            close(file)
        }
    }'
    "$ROOT/examples/topics.py" texts 2 >report
    same "$(grep -Ec '20 +50[.0]*% +((flour|butter|oven|dough|yeast|crème)(, |$))+$' report)" 1
    same "$(sed -n 's|^texts/\(.\).*,|\1|p' topics/topics.csv | sort | uniq -c | awk '{ print $1 }' | xargs)" '20 20'
    cd topics
    sed -n '/^\.Sh EXAMPLES/,/^\.Ed/{/^km-/p}' "$ROOT/man/km-sparse.7" | bash -e >output
    grep -q adjusted_rand output
}
