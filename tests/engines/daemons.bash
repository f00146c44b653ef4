# Servers that live as long as one test file, and listen on loopback only.

PATH=$PATH:/usr/sbin

free_port() {
    "${PYTHON:-/usr/bin/python3}" -c 'import socket
with socket.create_server(("127.0.0.1", 0)) as server:
    print(server.getsockname()[1])'
}

# start_daemon COMMAND...: one that stays in the foreground.
start_daemon() {
    "$@" </dev/null >>"$BATS_FILE_TMPDIR/daemons.log" 2>&1 3>&- &
    echo $! >>"$BATS_FILE_TMPDIR/daemons.pids"
}

# await COMMAND...: until it succeeds, for up to 30 seconds.
await() {
    local deadline=$((SECONDS + 30))
    until "$@" >/dev/null 2>&1; do
        if ((SECONDS > deadline)); then
            tail -n 40 "$BATS_FILE_TMPDIR/daemons.log" >&2
            return 1
        fi
        sleep 0.1
    done
}

stop_daemons() {
    local pid
    [ -e "$BATS_FILE_TMPDIR/daemons.pids" ] || return 0
    while read -r pid; do
        kill "$pid" || continue
        wait "$pid" || true
    done < <(tac "$BATS_FILE_TMPDIR/daemons.pids")
}
