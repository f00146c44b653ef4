# km-sql on every engine that it has a dialect for.

load ../helper
load ../prepare
load ../sql-checks
load sql

setup_file() {
    start_engines
}

teardown_file() {
    stop_engines
}

@test "every method and metric, with weights and gaps, fits and labels as on files" {
    on_each_engine check_methods
}

@test "so does a mixture with full covariances" {
    on_each_engine check_covariances
}

@test "missing words, --na and missing weights count as in the exported rows" {
    on_each_engine check_na
}

@test "a prepared model steps and labels as on files" {
    on_each_engine check_prepared
}

@test "a formatted amount is an error, never another number" {
    on_each_engine check_amounts
}

@test "weights may be as small as a float64 can be" {
    on_each_engine check_tiny_weights
}

@test "a survey seeds several k, which share each scan" {
    on_each_engine check_several_k
}

@test "clusters get their sizes" {
    on_each_engine check_sizes 600
}

@test "means and variances survive a large offset" {
    on_each_engine check_offset
}

@test "an empty cluster restarts from a far row, in integer columns" {
    on_each_engine check_empty_cluster
}

@test "real and decimal columns are widened before any arithmetic" {
    on_each_engine check_narrow_types
}

@test "tiny values and memberships do not underflow" {
    on_each_engine check_underflow
}

check_own_array() {
    case $ENGINE in
    sqlite) check_array "'[' || x1 || ',' || x2 || ',' || x3 || ']'" ;;
    postgres) check_array 'ARRAY[x1, x2, x3]' ;;
    spark) check_array 'array(x1, x2, x3)' ;;
    duckdb) check_array '[x1, x2, x3]' ;;
    datafusion) check_array 'make_array(x1, x2, x3)' ;;
    esac
}

@test "features may be one array column" {
    on_each_engine check_own_array
}

@test "a bad value fails the client, and gives no model" {
    on_each_engine check_bad_values
}

@test "a table that changes between passes is refused" {
    on_each_engine check_changed_table
}

@test "a stored model loads back byte for byte, whatever the names" {
    on_each_engine check_store
}

check_restart() {
    [ "$ENGINE" = spark ] || return 0
    blobs 20 2 2 | km-fit -q -k 2 -o model.km
    sql store --name kept -c model.km
    stop_session spark
    start_session spark
    same "$(km-show --json <(sql load --name kept))" "$(km-show --json model.km)"
    sql store --name kept -c model.km
}

@test "a model that Spark stored outlives its session" {
    on_each_engine check_restart
}

# DataFusion 34 would plan k = 32 for minutes, as km-sql(1) says.
check_wide_in_time() {
    if [[ $ENGINE = datafusion ]] && compgen -G "$KM_ENGINES/conda-meta/datafusion-3*"; then
        check_wide 3
    else
        check_wide 32
    fi
}

@test "k = 32 works at d = 128" {
    on_all_engines_at_once check_wide_in_time
}

# The widest surveys and steps that km-sql does not refuse.
check_widest() {
    [[ $ENGINE =~ sqlite|postgres ]] || return 0
    local missing dim
    for missing in skip mean; do
        dim=$(most --missing $missing -k 2 --array v --dim)
        case $ENGINE-$missing in
        sqlite-skip) [ "$dim" = 994 ] ;;
        sqlite-mean) [ "$dim" = 663 ] ;;
        postgres-skip) [ "$dim" = 826 ] ;;
        postgres-mean) [ "$dim" = 550 ] ;;
        esac
        blobs 4 "$dim" 2 >rows.csv
        make_table rows.csv
        sql survey --table t --columns "$(head -n 1 rows.csv)" --missing $missing -k 2 | km-init -q -k 2 -o sql.km
        finish sql.km
        same "$(shown sql.km '.fits[0].sizes')" '[2,2]'
    done
    check_most_clusters
}

@test "the limits on columns are the engines' own" {
    on_each_engine check_widest
}

# The three groups take turns in the table, and one row has a gap.
make_customers() {
    blobs 90 2 3 | awk '{ print (NR == 1 ? "id" : NR - 1) "," $0 } END { print "91,,1" }' >rows.csv
    make_table rows.csv
}

check_segments() {
    client <<<'SELECT count(*) AS n, count(DISTINCT CAST(id AS INTEGER) % 3) AS groups, count(cluster) AS labelled
               FROM segments GROUP BY cluster;' | sed 1d | by_id >groups.csv
    printf '%s\n' 1,1,0 30,1,30 30,1,30 30,1,30 | diff - groups.csv
}

check_route_in_database() {
    make_customers
    "$ROOT/examples/sql-in-database.sh" "$ENGINE" t id x1,x2 3 client
    check_segments
    client <<<'DROP VIEW segments;'
}

@test "the example fits, stores and labels inside the database" {
    on_each_engine check_route_in_database
}

check_route_by_export() {
    local database=$SQL_HOME/$ENGINE.db route=$ROOT/examples/sql-export.sh
    [[ $ENGINE =~ sqlite|postgres|duckdb ]] || return 0
    [ "$ENGINE" != postgres ] || database=postgres
    make_customers
    PATH=$PATH:$KM_ENGINES/bin
    "$route" "$ENGINE" "$database" 'SELECT CAST(id AS INTEGER) AS id, x1, x2 FROM t' 3
    check_segments
    run ! "$route" "$ENGINE" "$database" 'SELECT * FROM absent' 2
    check_segments
}

@test "the example exports, fits and puts the labels back" {
    on_each_engine check_route_by_export
}
