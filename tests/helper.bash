# Loaded by every test file. Each test runs in its own empty directory, with the tools on PATH.

bats_require_minimum_version 1.5.0

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
KM_BUILD=${KM_BUILD:-$ROOT/build}
# Public data sets, which are not ours to ship.
KM_DATA=${KM_DATA:-$ROOT/../shared/data}
PATH=$KM_BUILD/bin:$KM_BUILD/checks:$PATH

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    set -o pipefail
}

# The shell drops a command's status in $(...), <(...), after ! and in a condition. So each tool is
# a function that records its failures, and any record fails the test. A tool may fail under
# `refused` or `run`. Write `command km-fit` for any other that may, or whose process id is needed.
watched() {
    local code=0
    command "$@" || code=$?
    case "$code $* ${FUNCNAME[*]} " in
    "0 "* | "141 "* | "1 km-eval "*--pending*) ;; # 141: its reader has seen enough
    *" watched "*" refused "* | *" watched "*" run "*) ;;
    *) echo "exit $code from: $*" >>"${BATS_TEST_TMPDIR:-$BATS_FILE_TMPDIR}.failures" ;;
    esac
    return "$code"
}

for tool in "$ROOT"/cmd/km-*.c; do
    tool=${tool##*/}
    eval "${tool%.c}() { watched ${tool%.c} \"\$@\"; }"
done
unset tool

teardown() {
    local record
    for record in {"$BATS_FILE_TMPDIR","$BATS_TEST_TMPDIR"}.failures; do
        if [ -e "$record" ]; then
            cat "$record"
            return 1
        fi
    done
}

# CI sets KM_REQUIRE_DATA where the data is, so that a wrong path cannot pass for a skip.
need_data() {
    if [ -d "$KM_DATA" ]; then
        return
    elif [ -n "${KM_REQUIRE_DATA:-}" ]; then
        echo "$KM_DATA is not there" >&2
        return 1
    fi
    skip "set KM_DATA to the folder of public data sets"
}

# near ACTUAL EXPECTED [RELATIVE_TOLERANCE]
near() {
    jq -en --argjson a "$1" --argjson b "$2" --argjson tolerance "${3:-1e-9}" '
        ([$a] | flatten) as $x | ([$b] | flatten) as $y
        | ($x | length) == ($y | length)
          and all(range($y | length); ($x[.] - $y[.] | fabs) <= $tolerance * ($y[.] | fabs))
    ' >/dev/null || {
        echo "got $1, expected $2" >&2
        return 1
    }
}

# same A B: two results are equal, and neither is the empty output of a tool that failed.
same() {
    if [ -z "$1" ] || [ "$1" != "$2" ]; then
        echo "got \"$1\" and \"$2\"" >&2
        return 1
    fi
}

# shown MODEL FILTER: part of the model's JSON report, on one line.
shown() {
    km-show --json "$1" | jq -c "$2"
}

# refused PATTERN COMMAND...: the command exits 2, and its last word is one line that matches.
refused() {
    local pattern=$1 code=0
    shift
    "$@" >refused.out 2>refused.err || code=$?
    if [ "$code" -ne 2 ] || ! tail -n 1 refused.err | grep -Eq -- "^km-[a-z]+: .*($pattern)"; then
        echo "exit $code, expected 2 and /$pattern/ in: $(cat refused.err)" >&2
        return 1
    fi
}

# blobs ROWS DIM GROUPS [SEED [SPREAD]]: CSV with a header, of unit-variance groups whose centers
# lie in a cube of side SPREAD. Row i, from 0, is in group i mod GROUPS.
blobs() {
    awk -v rows="$1" -v dim="$2" -v groups="$3" -v seed="${4:-1}" -v spread="${5:-40}" '
        function uniform() { seed = seed * 48271 % 2147483647; return seed / 2147483647 }
        function normal() { return sqrt(-2 * log(uniform())) * cos(6.283185307 * uniform()) }
        BEGIN {
            for (i = 0; i < 5; i++) uniform()
            for (i = 0; i < groups * dim; i++) center[i] = spread * uniform()
            for (j = 1; j <= dim; j++) printf "x%d%s", j, j < dim ? "," : "\n"
            for (i = 0; i < rows; i++)
                for (j = 1; j <= dim; j++)
                    printf "%.6f%s", center[i % groups * dim + j - 1] + normal(), j < dim ? "," : "\n"
        }'
}

# What this CPU has, by the system's account and not by km's.
instruction_sets() {
    has() { for flag; do grep -qw "$flag" /proc/cpuinfo || return; done; }
    echo scalar
    case $(uname -m) in
    aarch64)
        echo neon
        if has asimddp; then echo neondot; fi
        ;;
    x86_64)
        echo sse2
        has avx2 fma bmi1 bmi2 || return 0
        echo avx2
        if has avx_vnni; then echo avxvnni; fi
        has avx512bw avx512dq avx512vl avx512_vnni || return 0
        echo avx512
        ;;
    esac
}
