# km-sql on every engine that it has a dialect for.

load ../helper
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

@test "a survey seeds several k, which share each scan" {
    on_each_engine check_several_k
}

@test "means and variances survive a large offset" {
    on_each_engine check_offset
}

@test "an empty cluster restarts from a far row, in integer columns" {
    on_each_engine check_empty_cluster
}

@test "tiny values and memberships do not underflow" {
    on_each_engine check_underflow
}

check_own_array() {
    case $ENGINE in
    sqlite) check_array "'[' || x1 || ',' || x2 || ',' || x3 || ']'" ;;
    postgres) check_array 'ARRAY[x1, x2, x3]' ;;
    spark) check_array 'array(x1, x2, x3)' ;;
    *) check_array '[x1, x2, x3]' ;;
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

@test "k = 32 works at d = 128" {
    on_each_engine check_wide
}
