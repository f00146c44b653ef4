#!/usr/bin/env bats
# km does its job outside the checkout, however it was installed.

load ../helper

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    set -o pipefail
    unset MAKEFLAGS BUILD CFLAGS
    JOBS=$(getconf _NPROCESSORS_ONLN)
    version=$(sed -n 's/^VERSION = //p' "$ROOT/Makefile")
}

# checkout TARGET [VARIABLE=VALUE...]: make in the source tree, with the build under test.
checkout() {
    make -s -C "$ROOT" BUILD="$KM_BUILD" "$@"
}

# works PREFIX: clusters a table with the tools under PREFIX, and nothing else on the path.
works() {
    printf 'id,x\na,0\nb,1\nc,2\nd,10\ne,12\n' >table.csv
    env -i PATH="$1/bin" /bin/sh -ec '
        km-fit -q -k 2 -o model.km table.csv
        km-assign -c model.km table.csv >labels.csv
        km-show --centers model.km >centers.csv
        km-plot -c model.km -o clusters.svg table.csv'
    [ "$(paste -s -d ' ' labels.csv)" = "id,cluster a,0 b,0 c,0 d,1 e,1" ]
    [ "$(paste -s -d ' ' centers.csv)" = "x 1 11" ]
    xmllint --noout clusters.svg
}

@test "install puts every tool, page and completion under DESTDIR, and uninstall only those away" {
    prefix="$PWD/stage here/opt/km"
    mkdir -p "$prefix/bin"
    touch "$prefix/bin/other"
    checkout install DESTDIR="$PWD/stage here" PREFIX=/opt/km
    for source in "$ROOT"/cmd/*.c; do
        tool=$(basename "$source" .c)
        [ -x "$prefix/bin/$tool" ]
        [ -s "$prefix/share/man/man1/$tool.1" ]
        [ -s "$prefix/share/bash-completion/completions/$tool" ]
        [ -s "$prefix/share/zsh/site-functions/_$tool" ]
    done
    [ -s "$prefix/share/man/man7/km.7" ]
    works "$prefix"
    checkout uninstall DESTDIR="$PWD/stage here" PREFIX=/opt/km
    [ "$(find "stage here" -type f)" = "stage here/opt/km/bin/other" ]
}

@test "the tarball builds with the caller's CC, CFLAGS and LDFLAGS, and installs" {
    checkout dist
    tar -xzf "$KM_BUILD/km-$version.tar.gz"
    printf '#!/bin/sh\necho "$*" >>"%s/calls"\nexec cc "$@"\n' "$PWD" >logging-cc
    chmod +x logging-cc
    make -s -j "$JOBS" -C "km-$version" install PREFIX="$PWD/prefix" CC="$PWD/logging-cc" \
        CFLAGS=-Og LDFLAGS=-Wl,-z,now
    rm -r "km-$version"
    works "$PWD/prefix"
    grep -q -- '-Og .* cmd/km-fit.c' calls
    grep -q -- '-Wl,-z,now .*bin/km-fit' calls
}

@test "a clone of a git URL builds and installs" {
    git -C "$ROOT" rev-parse HEAD || skip "not a git checkout"
    git clone -q "file://$(git -C "$ROOT" rev-parse --absolute-git-dir)" clone
    make -s -j "$JOBS" -C clone install PREFIX="$PWD/prefix" CFLAGS=-Og
    rm -rf clone
    works "$PWD/prefix"
}

@test "the Debian package installs, and depends on every library that the tools load" {
    checkout deb
    package=$KM_BUILD/km_${version}_$(dpkg --print-architecture).deb
    apt-get install --simulate "$package"
    mkdir -p root/var/lib/dpkg/{info,updates}
    touch root/var/lib/dpkg/status
    PATH=$PATH:/usr/sbin:/sbin dpkg --root="$PWD/root" --log=/dev/null --force-not-root \
        --force-depends --install "$package"
    works "$PWD/root/usr"

    dpkg-deb --field "$package" Depends | tr , '\n' | awk '{ print $1 }' >depends
    objdump -p root/usr/bin/* | awk '$1 == "NEEDED" { print $2 }' | sort -u >libraries
    grep -q libcsv libraries
    while read -r library; do
        dpkg-query --search "*/$library" | cut -d : -f 1 | grep -Fxf depends
    done <libraries
}
