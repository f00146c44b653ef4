#!/usr/bin/env bats
# The example of GNU parallel over ssh. One private sshd plays three hosts: each has a key of its
# own, which leads to a home of its own.

load ../helper
load ../shards
load daemons

hosts=(one two three)

authorize() {
    local host=$1 home=$BATS_FILE_TMPDIR/$1
    mkdir "$home"
    ssh-keygen -q -t ed25519 -N '' -f "$host.key"
    # shellcheck disable=SC2016 # for the remote shell
    printf 'restrict,environment="HOME=%s",environment="PATH=%s",command="%s" %s\n' "$home" \
        "$KM_BUILD/bin:/usr/bin:/bin" 'cd && eval \"$SSH_ORIGINAL_COMMAND\"' "$(cat "$host.key.pub")"
}

setup_file() {
    local host port dir=$BATS_FILE_TMPDIR
    make_shards
    port=$(free_port)
    ssh-keygen -q -t ed25519 -N '' -f server.key
    for host in "${hosts[@]}"; do
        authorize "$host"
    done >authorized_keys
    echo "[127.0.0.1]:$port $(cat server.key.pub)" >known_hosts
    cat >sshd_config <<END
ListenAddress 127.0.0.1:$port
HostKey $dir/server.key
AuthorizedKeysFile $dir/authorized_keys
AuthenticationMethods publickey
PermitUserEnvironment HOME,PATH
StrictModes no
PidFile none
END
    cat >ssh_config <<END
HostName 127.0.0.1
Port $port
IdentityFile $dir/%n.key
IdentitiesOnly yes
IdentityAgent none
UserKnownHostsFile $dir/known_hosts
BatchMode yes
KexAlgorithms curve25519-sha256
END
    # Run by root, sshd insists on this directory.
    if [ "$(id -u)" = 0 ] && [ ! -d /run/sshd ]; then
        mkdir -m 755 /run/sshd
        touch made-run-sshd
    fi
    start_daemon "$(command -v sshd)" -D -e -f "$dir/sshd_config"
    await ssh -F ssh_config one true
}

teardown_file() {
    stop_daemons
    [ ! -e "$BATS_FILE_TMPDIR/made-run-sshd" ] || rmdir /run/sshd
}

setup() {
    enter_awkward_directory
    PATH=$ROOT/examples:$PATH
    export PARALLEL_HOME=$BATS_FILE_TMPDIR/parallel PARALLEL_SSH="ssh -F $BATS_FILE_TMPDIR/ssh_config"
    mkdir -p "$PARALLEL_HOME"
}

# scatter DIR: deals its shards out to the hosts, and lists those that got any in "hosts".
scatter() {
    local all=("$1"/*) share i j
    for i in "${!hosts[@]}"; do
        share=()
        for ((j = i; j < ${#all[@]}; j += ${#hosts[@]})); do
            share+=("${all[j]}")
        done
        rm -rf "${BATS_FILE_TMPDIR:?}/${hosts[i]}/$AWKWARD"
        mkdir "$BATS_FILE_TMPDIR/${hosts[i]}/$AWKWARD"
        ((${#share[@]} > 0)) || continue
        ln -t "$BATS_FILE_TMPDIR/${hosts[i]}/$AWKWARD" "${share[@]}"
        echo "${hosts[i]}"
    done >hosts
}

@test "parallel over ssh gives the labels of km-fit, and leaves nothing on the hosts" {
    for count in 1 7 "$(many_shards)"; do
        scatter "$(shards "$count")"
        parallel-ssh.sh hosts "$AWKWARD" "$AWKWARD.km" 4
        same_clusters "$AWKWARD.km" "$(table_for "$count")"
    done
    [ -z "$(find "$BATS_FILE_TMPDIR" . -name '.km-*')" ]
}

@test "a host that refuses the login, or has lost its shards, yields no model" {
    scatter "$(shards "$(many_shards)")"
    echo precious >model.km
    echo keyless | cat hosts - >more-hosts
    keeps_model parallel-ssh.sh more-hosts "$AWKWARD" model.km 4
    [[ $output == *'Permission denied'* ]]
    rm -r "${BATS_FILE_TMPDIR:?}/two/$AWKWARD"
    keeps_model parallel-ssh.sh hosts "$AWKWARD" model.km 4
    [[ $output == *'No such file'* ]]
}
