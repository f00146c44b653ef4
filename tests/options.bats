#!/usr/bin/env bats
# The option tables against --help and the manual.

load helper

# The options in the mdoc lines on stdin, as they are typed. Fl carries on past a comma.
flags() {
    sed -En 's/\\-/-/g; s/^\./ /; s/Fl Fl /Fl -/g; s/ , -/ Fl -/g; / Fl /p' |
        awk '{ for (i = 1; i < NF; i++) if ($i == "Fl" && $(i + 1) ~ /^-?[a-z]/) print "-" $(i + 1) }' |
        sort -u
}

# declared PAGE...: the options in the synopsis or at the head of a list item.
declared() {
    (cd "$ROOT/man" && sed -n '/^\.Sh SYNOPSIS/,/^\.Sh DESCRIPTION/p; /^\.It /p' "$@") | flags
}

spellings() {
    "$1" --list-options | awk -F '\t' '{ print "--" $1 } $2 { print "-" $2 }' | sort -u
}

# unmentioned TOOL FILE: the tool's options of which FILE lists neither spelling.
unmentioned() {
    "$1" --list-options | awk -F '\t' -v tool="$1" '
        NR == FNR { listed[$0]; next }
        !("--" $1 in listed) && !("-" $2 in listed) { print tool " --" $1 }' "$2" -
}

tools() {
    basename -s .c "$ROOT"/cmd/*.c
}

@test "every option is in its tool's page, or in a shared page that it refers to" {
    for tool in $(tools); do
        mapfile -t shared < <(sed -En 's/^\.Xr (km|km-input) 7.*/\1.7/p' "$ROOT/man/$tool.1")
        { flags <"$ROOT/man/$tool.1" && declared "${shared[@]}"; } >listed
        unmentioned "$tool" listed
    done >missing
    diff /dev/null missing
}

@test "every option that a tool's page declares is one that it takes" {
    for tool in $(tools); do
        declared "$tool.1" | comm -23 - <(spellings "$tool") | sed "s/^/$tool /"
    done >invented
    diff /dev/null invented
}

@test "every option in km-input(7) is one that km-fit takes" {
    declared km-input.7 >listed
    grep -qx -- --delimiter listed
    comm -23 listed <(spellings km-fit) | diff /dev/null -
}

@test "--help names every option" {
    for tool in $(tools); do
        "$tool" --help >help
        grep -Eo -- ' --?[a-z][a-z0-9-]*' help | tr -d ' ' >listed
        unmentioned "$tool" listed
    done >faults
    diff /dev/null faults
}

@test "every page of ours that the manual refers to exists" {
    sed -En 's/^\..*Xr (km[a-z-]*) ([0-9]).*/\1.\2/p' "$ROOT"/man/* | sort -u >referred
    grep -qx km-fit.1 referred
    basename -a "$ROOT"/man/* | sort | comm -13 - referred | diff /dev/null -
}
