# For the tests that need libduckdb, which scripts/bootstrap fetches. CI sets KM_REQUIRE_DUCKDB.

LIBDUCKDB=${KM_DUCKDB:-${XDG_DATA_HOME:-$HOME/.local/share}/km/duckdb/lib/libduckdb.so}

need_duckdb() {
    # The sanitizers load the C++ library, which must then be the newer one beside libduckdb.
    [ -z "${KM_SANITIZED:-}" ] || export LD_LIBRARY_PATH=${LIBDUCKDB%/*}
    [ -e "$LIBDUCKDB" ] && return
    [ -z "${KM_REQUIRE_DUCKDB:-}" ] || return 1
    skip "run scripts/bootstrap parquet"
}

# sql STATEMENTS: runs them in DuckDB, which may write to /dev/stdout.
sql() {
    "${PYTHON:-/usr/bin/python3}" -c '
import ctypes, sys
duckdb = ctypes.CDLL(sys.argv[1])
database, connection, result = ctypes.c_void_p(), ctypes.c_void_p(), (ctypes.c_uint64 * 6)()
duckdb.duckdb_open(None, ctypes.byref(database))
duckdb.duckdb_connect(database, ctypes.byref(connection))
duckdb.duckdb_result_error.restype = ctypes.c_char_p
if duckdb.duckdb_query(connection, sys.argv[2].encode(), result):
    sys.exit(duckdb.duckdb_result_error(result).decode())' "$LIBDUCKDB" "$1"
}

# answer QUERY: its rows as CSV, with / for a line end.
answer() {
    sql "COPY ($1) TO 'answer.csv' (HEADER false)" && paste -sd / answer.csv
}

types() {
    answer "SELECT column_name || ' ' || column_type FROM (DESCRIBE FROM '$1')"
}
