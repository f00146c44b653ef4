# Five real engines behind one set of functions. $ENGINE says which is meant.

KM_ENGINES=${KM_ENGINES:-${XDG_CACHE_HOME:-$HOME/.cache}/km/engines}
# To try fewer: KM_SQL_DIALECTS="sqlite duckdb"
read -ra DIALECTS <<<"${KM_SQL_DIALECTS:-sqlite postgres duckdb datafusion spark}"

# PostgreSQL refuses to run as root.
as_server() {
    if [ "$(id -u)" -eq 0 ]; then
        (cd / && runuser -u postgres -- "$@")
    else
        "$@"
    fi
}

postgres_program() {
    local found=(/usr/lib/postgresql/*/bin/"$1")
    as_server "${found[-1]}" "${@:2}"
}

# It listens on a socket in a directory of its own, and on no port.
start_postgres() {
    unset "${!PG@}"
    PGHOST=$(as_server mktemp -d /tmp/km-postgres.XXXXXX)
    export SQL_POSTGRES=$PGHOST PGHOST PGUSER=km PGDATABASE=postgres
    postgres_program initdb -D "$PGHOST/data" -U km -A trust -E UTF8 --locale=C --no-sync >/dev/null
    postgres_program pg_ctl -D "$PGHOST/data" -l "$PGHOST/log" -s -w \
        -o "-k $PGHOST -c listen_addresses= -c fsync=off" start 3>&-
}

start_session() {
    (
        cd "$SQL_HOME" || exit
        # Compiling Java lightly is quicker for queries this short.
        export JAVA_TOOL_OPTIONS="-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:ReservedCodeCacheSize=256m"
        PATH=$KM_ENGINES/bin:$PATH JAVA_HOME=$KM_ENGINES/lib/jvm SPARK_LOCAL_DIRS=$SQL_HOME \
            exec env -u SPARK_MASTER python "$ROOT/examples/sql-session.py" "$1" "$1.socket"
    ) >"$SQL_HOME/$1.log" 2>&1 3>&- &
    echo $! >"$SQL_HOME/$1.pid"
    until [ -S "$SQL_HOME/$1.socket" ]; do
        kill -0 $! || return
        sleep 0.1
    done
}

# Spark's Java holds the metastore, and can outlive Python by minutes if it is planning.
stop_session() {
    local pid pids
    pid=$(cat "$SQL_HOME/$1.pid")
    mapfile -t pids < <(pgrep -P "$pid")
    kill -KILL "${pids[@]}" "$pid"
    for pid in "$pid" "${pids[@]}"; do
        while [[ $(ps -o state= -p "$pid") = [RSD] ]]; do sleep 0.1; done
    done
    rm "$SQL_HOME/$1".{pid,socket}
}

start_engines() {
    export SQL_HOME=$BATS_FILE_TMPDIR SQL_POSTGRES="" KM_ENGINES ROOT
    export -f client
    for ENGINE in "${DIALECTS[@]}"; do
        case $ENGINE in
        postgres) start_postgres ;;
        spark | datafusion) start_session "$ENGINE" ;;
        esac
    done
}

stop_engines() {
    local file
    for file in "$SQL_HOME"/*.pid; do
        [ ! -e "$file" ] || stop_session "$(basename "$file" .pid)"
    done
    if [ -n "$SQL_POSTGRES" ]; then
        postgres_program pg_ctl -D "$SQL_POSTGRES/data" -s -m immediate stop
        rm -rf "$SQL_POSTGRES"
    fi
}

# Runs the SQL on stdin, and prints CSV. psql is left as lax as it is by default.
client() {
    case $ENGINE in
    sqlite) sqlite3 -csv -header "$SQL_HOME/sqlite.db" ;;
    postgres) psql -Xq --csv ;;
    duckdb) "$KM_ENGINES/bin/duckdb" -csv -nullvalue '' "$SQL_HOME/duckdb.db" ;;
    *) "$KM_ENGINES/bin/python" -S "$ROOT/examples/sql-session.py" send "$SQL_HOME/$ENGINE.socket" ;;
    esac
}

# on_each_engine COMMAND...
on_each_engine() {
    for ENGINE in "${DIALECTS[@]}"; do
        echo "on $ENGINE"
        export ENGINE
        "$@"
    done
}

# The same, for a check that takes some planners long. Each engine gets its own directory.
on_all_engines_at_once() {
    local jobs=() job failed=0
    for ENGINE in "${DIALECTS[@]}"; do
        export ENGINE
        mkdir "$ENGINE"
        (cd "$ENGINE" || exit; "$@"; echo "passed on $ENGINE") &
        jobs+=($!)
    done
    for job in "${jobs[@]}"; do
        wait "$job" || failed=1
    done
    return $failed
}

# make_table FILE [TYPE]: makes a CSV file the table t, with columns of TYPE, by default float8.
# In SQLite they are text, as its .import leaves them. The other three engines read Parquet.
make_table() {
    local columns parquet
    columns=$("${PYTHON:-/usr/bin/python3}" -c '
import csv, sys
names = next(csv.reader(sys.stdin))
print(", ".join("\"%s\" %s" % (name.replace("\"", "\"\""), sys.argv[1]) for name in names))
' "${2:-float8}" <"$1")
    case $ENGINE in
    sqlite) printf 'DROP TABLE IF EXISTS t;\n.import --csv %s t\n' "$1" | client ;;
    postgres)
        psql -Xq -v ON_ERROR_STOP=1 -c 'SET client_min_messages = error' \
            -c 'DROP TABLE IF EXISTS t CASCADE' -c "CREATE TABLE t ($columns)" \
            -c 'COPY t FROM STDIN CSV HEADER' <"$1"
        ;;
    *)
        parquet=$(mktemp -u "$SQL_HOME/XXXXXX.parquet")
        "$KM_ENGINES/bin/duckdb" -c "CREATE TABLE t ($columns);
            COPY t FROM '/dev/stdin' (AUTO_DETECT false, ESCAPE '\"'); COPY t TO '$parquet'" < <(sed 1d "$1")
        case $ENGINE in
        duckdb) echo "CREATE OR REPLACE VIEW t AS FROM '$parquet';" ;;
        spark) echo "DROP TABLE IF EXISTS t; CREATE TABLE t USING parquet LOCATION '$parquet';" ;;
        *) echo "DROP TABLE IF EXISTS t; CREATE EXTERNAL TABLE t STORED AS PARQUET LOCATION '$parquet';" ;;
        esac | client
        ;;
    esac
}
