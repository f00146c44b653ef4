#!/usr/bin/env bats
# Every vector variant of a kernel against its plain C definition.

load helper

@test "kernels give the bits of their definitions on every instruction set" {
    run -0 kernels 600
    [ "${lines[0]}" = scalar ]
    case $(uname -m) in
    x86_64) [ "${lines[1]}" = sse2 ] ;;
    aarch64) [ "${lines[1]}" = neon ] ;;
    esac
}
