#!/usr/bin/env bats
# Files written by a release open, whole, in every later one. Never write these files anew.

load helper

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    set -o pipefail
    cp "$ROOT"/tests/formats/* .
}

# The weighted centers, variances and sum of squares of rows.csv, worked out by hand.
holds_the_two_clusters() {
    near "$(km-show -k 2 --json "$1" | jq -c '.fits[-1] | [.centers, .variances, .sizes, .objective]')" \
        '[0, 1.5, 10, 2, 0, 0.75, 0, 4, 2, 2, 19]'
    [ "$(shown "$1" '[.columns, .rows, .skipped]')" = '[["a","b"],4,1]' ]
}

@test "a finished model of version 1 opens, labels and knows its rows" {
    holds_the_two_clusters version1-kmeans.km
    [ "$(km-assign -q -c version1-kmeans.km rows.csv | xargs)" = 'id,cluster p,0 q,0 r,1 s,1 t,' ]
    km-step -c version1-kmeans.km rows.csv | km-update -c version1-kmeans.km -o copy.km
    holds_the_two_clusters copy.km
}

@test "a mixture of version 1 opens" {
    near "$(shown version1-gmm.km '.fits[0] | [.centers, .variances, .priors]')" \
        "$(jq -n '[102, 1, 8 / 3, 1, 0.6, 0.4]')"
}

@test "an unfinished model of version 1 takes its states, and can be finished" {
    for state in pass merged; do
        km-update -q -c version1-unfinished.km "version1-$state.state" >next.km
        km-fit -q -c next.km -o m.km rows.csv
        holds_the_two_clusters m.km
    done
}

@test "a survey of version 1 seeds a model" {
    km-init -q -k 2 -o m.km version1-survey.state
    km-fit -q -c m.km -o m.km rows.csv
    holds_the_two_clusters m.km
}
