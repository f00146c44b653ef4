#!/usr/bin/env bats
# The example of a Slurm job array, on a private cluster of one node.

load ../helper
load ../shards
load daemons

# A pass waits seconds for its job, so there should be few.
table_for() {
    echo easy
}

node_is_idle() {
    [ "$(sinfo --noheader --format %T)" = idle ]
}

queue_is_empty() {
    [ -z "$(squeue --noheader)" ]
}

setup_file() {
    local dir=$BATS_FILE_TMPDIR user node
    user=$(id -un) node=$(hostname -s)
    # Slurm binds to every address, or to that of this name.
    getent ahostsv4 "$(hostname)" | grep -q '^127\.' || skip "the host name must resolve to loopback"
    make_shards
    mkdir state spool
    # The node claims more CPUs than it may have, so that all tasks of an array start at once.
    cat >slurm.conf <<END
ClusterName=km
SlurmctldHost=$node
SlurmctldPort=$(free_port)
SlurmdPort=$(free_port)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=$user
SlurmdUser=$user
AuthInfo=socket=$dir/munge.socket
StateSaveLocation=$dir/state
SlurmdSpoolDir=$dir/spool
SlurmctldPidFile=$dir/slurmctld.pid
SlurmdPidFile=$dir/slurmd.pid
PlugStackConfig=$dir/plugstack.conf
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
SlurmdParameters=config_overrides
NodeName=$node CPUs=8
PartitionName=km Nodes=ALL Default=YES State=UP
END
    echo CgroupPlugin=cgroup/v1 >cgroup.conf
    export SLURM_CONF=$dir/slurm.conf
    mungekey --create --keyfile munge.key
    # --force, since munged wants everyone to be able to reach its socket.
    start_daemon munged --foreground --force --socket "$dir/munge.socket" --key-file "$dir/munge.key" \
        --pid-file "$dir/munged.pid" --seed-file "$dir/munged.seed"
    await munge --no-input --socket "$dir/munge.socket"
    start_daemon slurmctld -D
    start_daemon slurmd -D
    await node_is_idle
}

teardown_file() {
    if [ -e "$BATS_FILE_TMPDIR/slurmctld.pid" ]; then
        scancel --partition km
        await queue_is_empty
    fi
    stop_daemons
}

setup() {
    enter_awkward_directory
    PATH=$ROOT/examples:$PATH
}

@test "a job array gives the labels of km-fit" {
    # sbatch --wait looks only every few seconds, so the three fits run side by side.
    fits=()
    for count in 1 7 "$(many_shards)"; do
        slurm.sh "$(shards "$count")" "$AWKWARD $count.km" 4 2 &
        fits[count]=$!
    done
    for count in "${!fits[@]}"; do
        wait "${fits[count]}"
        same_clusters "$AWKWARD $count.km" "$(table_for "$count")"
    done
    [ "$(find . -mindepth 1 | wc -l)" = 3 ]
}

@test "a task that fails yields no model, and its message is shown" {
    broken_shards shards
    echo precious >model.km
    keeps_model slurm.sh shards model.km 4 2
    [[ $output == *ragged.csv:3* ]]
}

@test "a task that ends without a state is missed" {
    # shellcheck disable=SC2016 # a script
    run --separate-stderr ! slurm-map.sh "$(shards 7)" 2 \
        sh -c '[ "$SLURM_ARRAY_TASK_ID" = 2 ] || exec km-init --survey -k 4 "$@"' sh
    [ -z "$output" ]
    # shellcheck disable=SC2154 # set by run
    [[ $stderr == *'/2: No such file'* ]]
}
