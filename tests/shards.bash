# Tables dealt into shards, and the check that a fit over them is that of the whole table.

# As a name, it is text. As shell code it is broken, or makes a file.
# shellcheck disable=SC2016
AWKWARD='it'\''s "a" $(touch run) {}; *'

# A sanitized tool is too slow to start for a process per shard.
many_shards() {
    if [ -z "${KM_SANITIZED:-}" ]; then echo 1000; else echo 20; fi
}

# make_table NAME ROWS SPREAD: NAME.csv, with ids, and its model and labels by km-fit.
make_table() {
    blobs "$2" 3 4 5 "$3" | awk '{ print (NR == 1 ? "id" : "row" NR) "," $0 }' >"$1.csv"
    km-fit -q -k 4 -o "$1.km" "$1.csv"
    km-assign -c "$1.km" -o "$1.labels" "$1.csv"
}

# deal TABLE COUNT DIR: of each seven shards, one is empty and one holds only the header.
deal() {
    mkdir -p "$3"
    prefix="$3/-$AWKWARD" awk -v count="$2" '
        NR == 1 { header = $0 "\n"; next }
        {
            do shard = (shard + 1) % count; while (shard % 7 == 2 || shard % 7 == 5)
            rows[shard, ++size[shard]] = $0
        }
        END {
            for (shard = 0; shard < count; shard++) {
                file = sprintf("%s %04d.csv", ENVIRON["prefix"], shard)
                printf "%s", shard % 7 == 2 ? "" : header >file
                for (i = 1; i <= size[shard]; i++) print rows[shard, i] >file
                close(file)
            }
        }' "$1"
}

# The table behind that many shards. "hard" outgrows the seeding sample and its groups overlap, so
# a fit takes several passes. "easy" takes two.
table_for() {
    if [ "$1" -le 7 ]; then echo hard; else echo easy; fi
}

# In $BATS_FILE_TMPDIR: both tables, and the folders that `shards` names.
make_shards() {
    local count
    cd "$BATS_FILE_TMPDIR" || return
    make_table hard 50000 2
    make_table easy 3000 40
    for count in 1 7 "$(many_shards)"; do
        deal "$(table_for "$count").csv" "$count" "$(shards "$count")"
    done
}

shards() {
    echo "$BATS_FILE_TMPDIR/$AWKWARD $1"
}

enter_awkward_directory() {
    mkdir "$BATS_TEST_TMPDIR/$AWKWARD"
    cd "$BATS_TEST_TMPDIR/$AWKWARD" || return
    set -o pipefail
}

# same_clusters MODEL TABLE: as km-fit finds on the whole table; and no name has run as code.
same_clusters() {
    local whole=$BATS_FILE_TMPDIR/$2 counts='[.rows, .fits[0].sizes, .fits[0].iterations]'
    km-assign -c "$1" "$whole.csv" | cmp - "$whole.labels"
    same "$(shown "$1" "$counts")" "$(shown "$whole.km" "$counts")"
    near "$(shown "$1" '.fits[0].centers')" "$(shown "$whole.km" '.fits[0].centers')" 1e-11
    [ -z "$(find "$BATS_TEST_TMPDIR" "$BATS_FILE_TMPDIR" -name run)" ]
}

# fits_shards EXAMPLE: one that takes SHARD_DIR MODEL K, on 1, 7 and 1,000 shards.
fits_shards() {
    local count
    for count in 1 7 "$(many_shards)"; do
        "$1" "$(shards "$count")" "$AWKWARD.km" 4
        same_clusters "$AWKWARD.km" "$(table_for "$count")"
        [ "$(ls -A)" = "$AWKWARD.km" ]
    done
}

# keeps_model COMMAND...: it fails, and leaves model.km as it was.
keeps_model() {
    cp model.km "$BATS_TEST_TMPDIR/before.km"
    run ! "$@"
    cmp model.km "$BATS_TEST_TMPDIR/before.km"
}

# broken_shards DIR: seven shards, of which one has a ragged row.
broken_shards() {
    deal "$BATS_FILE_TMPDIR/easy.csv" 6 "$1"
    printf 'id,x1,x2,x3\nfirst,1,2,3\nsecond,1\n' >"$1/ragged.csv"
}
