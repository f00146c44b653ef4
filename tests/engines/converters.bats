#!/usr/bin/env bats
# Each command that km suggests for a format it does not read, run as it is printed.

load ../helper

KM_ENGINES=${KM_ENGINES:-${XDG_CACHE_HOME:-$HOME/.cache}/km/engines}

# Values that need all their digits, and ids that no float holds.
TABLE='
import numpy as np
ids, x, y = [2**53 + 1, 2**53 + 3, 7], [0.1 + 0.2, 1e-7 / 3, -2.5], [123456789.12345679, 4.0, 1 / 3]
vectors = [list(pair) for pair in zip(x, y)]
table, lists = dict(id=ids, x=x, y=y), dict(id=ids, v=vectors)
'

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    set -o pipefail
    PATH=$PATH:$KM_ENGINES/bin
    mkdir bin
    PATH=$PWD/bin:$PATH
    use_python "$KM_ENGINES/bin/python3"
}

use_python() {
    printf '#!/bin/sh\nexec "%s" "$@"\n' "$1" | install /dev/stdin bin/python3
}

write() {
    python3 -c "$TABLE$1"
}

# converts FILE NAME CHECK: km reads what its advice gives, and the Python expression holds of the
# ids and values that it read.
converts() {
    refused 'pipe in the output of' km-pack "$1"
    sed -e 's/.*pipe in the output of: //' -e "s/FILE/$1/" -e "s/NAME/$2/" refused.err >advice.sh
    sh advice.sh | km-pack -q --to csv >read.csv
    write "
import csv
names, *rows = csv.reader(open('read.csv'))
keyed = names[0] == 'id'
read_ids = [int(row[0]) for row in rows] if keyed else None
values = [[float(cell) for cell in row[keyed:]] for row in rows]
assert $3, (names, rows)"
}

keeps_table() {
    converts "$1" "${2:-}" 'read_ids == ids and values == vectors'
}

@test "Arrow, with columns and with lists" {
    write '
import pyarrow as pa, pyarrow.feather
for name, columns in ("table", table), ("lists", lists):
    pyarrow.feather.write_feather(pa.table(columns), name + ".arrow", chunksize=2)'
    for file in {table,lists}.arrow; do
        keeps_table "$file"
    done
}

@test "JSON whose keys change their order, with lists, and as an array of rows" {
    write '
import json
for name, columns in ("table", table), ("lists", lists):
    rows = [dict(zip(columns, row)) for row in zip(*columns.values())]
    rows[1] = dict(reversed(rows[1].items()))
    json.dump(rows, open(name + ".json", "w"))
json.dump(vectors, open("rows.json", "w"))'
    for file in {table,lists}.json; do
        keeps_table "$file"
    done
    converts rows.json '' 'values == vectors'
}

@test "SQLite, with columns and with lists" {
    write '
import sqlite3
with sqlite3.connect("t.db") as db:
    db.execute("CREATE TABLE t (id, x, y)").executemany("INSERT INTO t VALUES (?, ?, ?)", zip(ids, x, y))
    db.execute("CREATE TABLE l (id, v)").executemany("INSERT INTO l VALUES (?, ?)", zip(ids, map(str, vectors)))'
    keeps_table t.db t
    keeps_table t.db l
}

@test "structured arrays, with columns and with lists" {
    write '
np.save("table", np.array(list(zip(map(str, ids), x, y)), [("id", "S20"), ("x", "f8"), ("y", "f8")]))
np.save("lists", np.array(list(zip(ids, vectors)), [("id", "i8"), ("v", "f8", 2)]))'
    keeps_table table.npy
    keeps_table lists.npy
}

@test "HDF5, of two axes and of one" {
    use_python "${PYTHON:-/usr/bin/python3}"
    write '
import h5py
with h5py.File("t.h5", "w") as file:
    file["rows"], file["column"] = vectors, x'
    converts t.h5 rows 'values == vectors'
    converts t.h5 column 'values == [[value] for value in x]'
}

@test "spreadsheets give the values, not what their cells show" {
    write '
import openpyxl, pandas, xlwt
rows = [["x", "y"], [0.123456789012, 2.5], [1234.56789, -3.25]]
pandas.DataFrame(rows).to_excel("t.ods", header=False, index=False)
new, old = openpyxl.Workbook(), xlwt.Workbook()
sheet = old.add_sheet("a")
for (i, j), value in np.ndenumerate(np.array(rows, object)):
    new.active.cell(i + 1, j + 1, value).number_format = "0.0"
    sheet.write(i, j, value, xlwt.easyxf(num_format_str="0.0"))
new.save("t.xlsx")
old.save("t.xls")'
    for file in t.{xlsx,xls,ods}; do
        converts "$file" '' 'values == [[0.123456789012, 2.5], [1234.56789, -3.25]]'
    done
}

@test "archives, other compression and UTF-32" {
    write '
import zipfile
text = "id,x,y\n" + "".join("%d,%r,%r\n" % row for row in zip(ids, x, y))
open("t.csv", "w").write(text)
for order in "le", "be":
    open("t." + order, "w", encoding="utf-32-" + order).write("\ufeff" + text)
with zipfile.ZipFile("t.zip", "w") as archive:
    archive.writestr("README", "9,9,9\n")
    archive.write("t.csv")'
    7z a t.7z t.csv t.zip
    for packer in xz bzip2 lz4; do
        $packer -1 <t.csv >t.$packer
    done
    gzip <t.csv | gzip >t.gz
    for file in t.{zip,7z,xz,bzip2,lz4,gz,le,be}; do
        keeps_table "$file" t.csv
    done
}
