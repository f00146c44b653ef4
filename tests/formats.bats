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

@test "models of version 2 open, label and know their rows" {
    holds_the_two_clusters version2-kmeans.km
    [ "$(km-assign -q -c version2-kmeans.km rows.csv | xargs)" = 'id,cluster p,0 q,0 r,1 s,1 t,' ]
    for kind in balanced fast; do
        holds_the_two_clusters "version2-$kind.km"
    done
}

@test "a full mixture of version 2 opens" {
    near "$(shown version2-full.km '.fits[0] | [.centers, .covariances]')" '[1, 1, 0.5, 0.25, 0.25, 0.5]'
}

@test "a model of version 2 keeps its preparations" {
    [ "$(shown version2-prepared.km .columns)" = '["spend","plan=a","plan=b"]' ]
    printf 'id,spend,plan\nx,2,a\ny,,b\nz,900,b\n' >new.csv
    km-assign -q -c version2-prepared.km new.csv >labels.csv
    [ "$(xargs <labels.csv)" = 'id,cluster x,0 y,0 z,1' ]
}

@test "an unfinished model of version 2 takes its states, and can be finished" {
    for state in pass merged; do
        km-update -q -c version2-unfinished.km "version2-$state.state" >next.km
        km-fit -q -c next.km -o m.km rows.csv
        holds_the_two_clusters m.km
    done
}

@test "a survey and a .kmv of version 2 make a model" {
    km-init -q -k 2 -o m.km version2-survey.state
    km-fit -q -c m.km -o m.km version2.kmv
    holds_the_two_clusters m.km
}

# Three rows lie 1, 1 and 0 from their mean, and the fourth is alone.
@test "sparse models, states and rows of version 2 open" {
    tail -n 2 sparse.svm | km-step -c version2-sparse-unfinished.km >rest.state
    km-update -q -c version2-sparse-unfinished.km version2-sparse-part.state rest.state >next.km
    km-fit -q -c next.km -o m.km version2-sparse.kmv
    for model in m.km version2-sparse.km; do
        near "$(shown $model '.fits[0] | [.sizes, .objective]')" '[3, 1, 2]'
        same "$(km-assign -q -c $model sparse.svm | xargs)" 'row,cluster 1,0 2,0 3,0 4,1'
    done
}
