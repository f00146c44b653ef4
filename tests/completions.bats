#!/usr/bin/env bats
# The completion scripts that are made from the option tables.

load helper

# offered WORD...: what bash offers for the last word of that command line.
offered() {
    "$ROOT/scripts/completions" bash "$KM_BUILD/bin/$1" >script || return
    bash -c 'source ./script
        compopt() { :; } # it works only under readline
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        "_${1//-/_}" "$1" "${@: -1}" "${@: -2:1}"
        echo "${COMPREPLY[*]}"' - "$@"
}

@test "bash completes options and their choices, and leaves paths to the shell" {
    [ "$(offered km-fit --met)" = "--method --metric" ]
    [ "$(offered km-fit --metric '')" = "euclidean cosine standardized mahalanobis" ]
    [ "$(offered km-fit --metric = st)" = standardized ]
    [ "$(offered km-show --centers --to n)" = npy ]
    words=$(offered km-assign -c '')
    [ -z "$words" ]
    words=$(offered km-fit data)
    [ -z "$words" ]
}

@test "zsh gets one intact specification for each spelling of each option" {
    for tool in "$KM_BUILD"/bin/km-*; do
        "$ROOT/scripts/completions" zsh "$tool" >script
        zsh -fc '_arguments() { print -rl -- "${@:3}" }; source ./script' |
            sed -En 's/^(--?[a-z][a-z0-9-]*)[=+]?\[([^]\\]|\\.)*\](:[^:]+:[^:]+)?$/\1/p' >specified
        "$tool" --list-options | awk -F '\t' '{ print "--" $1 } $2 { print "-" $2 }' |
            diff - specified
    done
}
