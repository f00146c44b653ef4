#!/bin/bash
# Deals the shards out to the tasks of a job array, runs COMMAND on each task's share, and prints
# the sum of the states: of all tasks, or of none. Give sbatch options as $SBATCH_PARTITION etc.
#
#     slurm-map.sh SHARD_DIR TASKS COMMAND...
set -euo pipefail
shards=$1 tasks=$2
shift 2

work=$(mktemp -d km-slurm.XXXXXX)
trap 'find "$work" -name "*.log" -exec cat {} + >&2; rm -rf "$work"' EXIT

cat >"$work/task" <<'END'
#!/bin/bash
work=$1 all=("$2"/*) share=()
shift 2
for ((i = SLURM_ARRAY_TASK_ID - 1; i < ${#all[@]}; i += SLURM_ARRAY_TASK_COUNT)); do
    share+=("${all[i]}")
done
exec "$@" -o "$work/$SLURM_ARRAY_TASK_ID" -- "${share[@]}" </dev/null
END
sbatch --wait --quiet --job-name km --array "1-$tasks" --output "$work/%a.log" \
    "$work/task" "$work" "$shards" "$@" >&2

# Each state is asked for by name, so a task that never ran is missed.
mapfile -t states < <(seq -f "$work/%.0f" "$tasks")
km-merge "${states[@]}"
