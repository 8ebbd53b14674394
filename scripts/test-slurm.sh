#!/usr/bin/env bash
# Runs `simulate --slurm` on a real one-node Slurm, cancels a task on the way, and compares with a single run.
# Needs root, slurm-wlm, munge, and fidcheck on the PATH.
set -euo pipefail

# The daemons get a network with only loopback, and end with this script.
if [ "${1:-}" != inside ]; then
  exec unshare --net --uts --pid --fork --kill-child --mount-proc "$0" inside
fi
ip link set lo up
# Slurm resolves names only where some address other than 127.0.0.1 exists.
ip address add 127.0.0.2/8 dev lo
hostname localhost

work=$(mktemp -d)
chmod 755 "$work"
trap '[ $? = 0 ] || tail -n 20 "$work"/*.log; rm -rf "$work"' EXIT
export SLURM_CONF=$work/slurm.conf
cat > "$SLURM_CONF" << CONF
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$work/munge.socket
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
MaxArraySize=5
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=1
PartitionName=main Nodes=localhost Default=YES
CONF
mungekey --create --keyfile "$work/munge.key"
munged --foreground --force --key-file "$work/munge.key" --socket "$work/munge.socket" \
  --pid-file "$work/munge.pid" --seed-file "$work/munge.seed" > "$work/munged.log" 2>&1 &

await() {
  for _ in $(seq 300); do
    "$@" && return
    sleep 0.3
  done
  echo "gave up waiting for: $*" >&2
  return 1
}
is_idle() { [ "$(sinfo --noheader --format %t 2> /dev/null)" = idle ]; }
is_drained() { [ -z "$(squeue --noheader)" ]; }

await test -S "$work/munge.socket"
slurmctld -D > "$work/slurmctld.log" 2>&1 &
slurmd -D > "$work/slurmd.log" 2>&1 &
await is_idle

folder="$work/it's a \"test\" \$HOME 100%"
mkdir "$folder"
cd "$folder"
fidcheck list correlation > "my model's.toml"
study=(simulate "my model's.toml" --at "-0.3,0.5" --n 5 --reps 200000 --format csv)
fidcheck "${study[@]}" -o whole.csv

# The user's own option holds the jobs, so that one task can be cancelled before it runs.
fidcheck "${study[@]}" -o "the result.csv" --slurm 4 -- --hold
array=$(squeue --noheader --name fidcheck-shards --format %F | head -n 1)
scancel "${array}_3"
squeue --noheader --format %A | sort --unique | xargs -n 1 scontrol release || true
await is_drained
test ! -e "the result.csv"

fidcheck "${study[@]}" -o "the result.csv" --slurm 4 2>&1 | grep "Submitted 1 of 4"
await is_drained
cmp whole.csv "the result.csv"

# More shards than an array may have tasks.
fidcheck "${study[@]}" -o many.csv --slurm 11 2>&1 | grep "holds 4 tasks"
await is_drained
cmp whole.csv many.csv
echo "Slurm gave the same bytes as a single run."
