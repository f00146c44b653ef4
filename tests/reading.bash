# For the tests of reading. Tables are given as printf(1) formats, and shown with / for a line end.

# reads TABLE EXPECTED [OPTION...]: km-pack writes EXPECTED as CSV. Its notes are left in `notes`.
reads() {
    local expected=$2 found
    printf '%b' "$1" >table
    shift 2
    found=$(km-pack --to csv "$@" table 2>notes | paste -sd /) || true
    [ "$found" = "$expected" ] || {
        echo "got $found, expected $expected; $(cat notes)" >&2
        return 1
    }
}

# refuses TABLE PATTERN [OPTION...]
refuses() {
    local pattern=$2
    printf '%b' "$1" >table
    shift 2
    refused "$pattern" km-pack "$@" table
}

property() {
    "${PYTHON:-/usr/bin/python3}" "$ROOT/tests/reading_property.py" "$1"
}

# center [OPTION...] [FILE...]: the rows used, the rows skipped and their mean.
center() {
    km-fit -q -k 1 "$@" | km-show --json | jq -c '[.rows, .skipped, .fits[0].centers[0]]'
}
