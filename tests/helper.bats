#!/usr/bin/env bats
# The safeguards of helper.bash, each tried on a test file of one test.
# shellcheck disable=SC2016 # the inner test expands them

load helper

# inner STATUS BODY: a test with this body ends with this status.
inner() {
    printf 'load "%s"\n@%s "inner" {\n%s\n}\n' "$ROOT/tests/helper" test "$2" >inner.bats
    run "-$1" "$BATS_ROOT/bin/bats" --tap inner.bats
}

@test "a tool's failure fails the test wherever the shell drops it" {
    inner 1 '[ "$(km-show absent)" = "$(km-show absent)" ]'
    [[ $output == *'exit 2 from: km-show absent'* ]]
    inner 1 'cmp <(km-show absent) <(km-show absent)'
    inner 1 '! km-show absent | grep -q x; true'
    inner 1 'run -1 grep x <(km-show absent)'
    inner 0 'refused absent km-show absent; run -2 km-show absent; command km-show absent || true'
}

@test "a test on public data may not skip where the data is required" {
    KM_DATA=absent KM_REQUIRE_DATA=1 inner 1 need_data
    KM_DATA=absent KM_REQUIRE_DATA='' inner 0 need_data
}
