#!/usr/bin/env bash
# A Slurm as labs have it, on this machine's loopback, for tests/slurm/check_cluster.py.
# For a disposable Debian machine, as root:
#   apt-get install slurmctld slurmd slurmdbd slurm-client munge mariadb-server
#   tests/slurm/start.sh                       with accounting
#   tests/slurm/start.sh without-accounting    with no database, and so with no limit on jobs
#   tests/slurm/start.sh stop
#
# Partition   Nodes       What is special
# cpu         n1 n2       It is the default. A pre-empted job is requeued.
# scavenger   n3          A pre-empted job is cancelled.
# urgent      n1 n2 n3    Its jobs pre-empt those of the two above.
# short       n1 n2       A job may ask for five minutes at most.
# gpu         n4          It has two dummy GPUs of the model a100, and refuses jobs without a GPU.
#
# The account `lab` may have five jobs in the queue at a time.
set -euo pipefail

STATE=/var/tmp/epidg-slurm
CONFIG=/etc/slurm # Slurm's default folder: Snakemake's plugin does not pass SLURM_CONF on
MARK="# Written by epidg's tests/slurm/start.sh"
HOST=$(hostname -s)
MODE=${1:-with-accounting}

wait_until() {
    timeout 120 sh -c "until $1; do sleep 1; done" >/dev/null 2>&1 && return
    echo "This did not come true: $1. See the logs in $STATE." >&2
    exit 1
}

stop() {
    for daemon in n1 n2 n3 n4 slurmctld slurmdbd mariadb munged; do
        pid=$(cat "$STATE/$daemon.pid" 2>/dev/null) || continue
        # A file that was left behind may hold the number of some other process by now.
        if grep -qsE '^(slurm|mariadbd|munged)' "/proc/$pid/comm"; then
            kill "$pid"
            wait_until "! grep -qs '^State:.[^Z]' /proc/$pid/status"
        fi
        rm -f "$STATE/$daemon.pid"
    done
    rm -f $CONFIG/{slurm.conf,slurmdbd.conf,gres.conf,job_submit.lua}
}

configure_slurm() {
    cat >$CONFIG/slurm.conf <<END
$MARK
ClusterName=loopback
SlurmctldHost=$HOST(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=$STATE/munge.socket
SlurmUser=root
StateSaveLocation=$STATE/controller
SlurmdSpoolDir=$STATE/%n
SlurmctldPidFile=$STATE/slurmctld.pid
SlurmdPidFile=$STATE/%n.pid
SlurmctldLogFile=$STATE/slurmctld.log
SlurmdLogFile=$STATE/%n.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SlurmdParameters=config_overrides
GresTypes=gpu
JobSubmitPlugins=lua
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
MinJobAge=7200
NodeName=DEFAULT CPUs=8 RealMemory=16000
NodeName=n1 NodeHostname=$HOST NodeAddr=127.0.0.1 Port=6831
NodeName=n2 NodeHostname=$HOST NodeAddr=127.0.0.1 Port=6832
NodeName=n3 NodeHostname=$HOST NodeAddr=127.0.0.1 Port=6833
NodeName=n4 NodeHostname=$HOST NodeAddr=127.0.0.1 Port=6834 RealMemory=32000 Gres=gpu:a100:2
PartitionName=cpu Nodes=n1,n2 Default=YES PreemptMode=REQUEUE
PartitionName=scavenger Nodes=n3 PreemptMode=CANCEL
PartitionName=urgent Nodes=n1,n2,n3 PriorityTier=2 PreemptMode=OFF
PartitionName=short Nodes=n1,n2 MaxTime=5
PartitionName=gpu Nodes=n4
END
    for gpu in 0 1; do
        mknod $STATE/gpu$gpu c 1 3 2>/dev/null || touch $STATE/gpu$gpu
    done
    echo "NodeName=n4 Name=gpu Type=a100 File=$STATE/gpu[0-1] Flags=nvidia_gpu_env" >$CONFIG/gres.conf
    cat >$CONFIG/job_submit.lua <<'END'
function slurm_job_submit(job, partitions, user)
    local asked = (job.tres_per_job or "") .. (job.tres_per_node or "")
    if job.partition == "gpu" and (not asked:find("gpu") or asked:find(":0$")) then
        slurm.log_user("The partition gpu takes only jobs that ask for a GPU.")
        return slurm.ERROR
    end
    return slurm.SUCCESS
end

function slurm_job_modify(job, record, partitions, user)
    return slurm.SUCCESS
end
END
}

start_accounting() {
    mariadb-install-db --no-defaults --user=root --datadir=$STATE/database >/dev/null
    mariadbd --no-defaults --user=root --datadir=$STATE/database --socket=$STATE/mariadb.socket \
        --pid-file=$STATE/mariadb.pid --bind-address=127.0.0.1 --port=3399 --skip-grant-tables \
        >$STATE/mariadb.log 2>&1 &
    wait_until "mariadb-admin --socket=$STATE/mariadb.socket ping"

    (umask 077 && cat >$CONFIG/slurmdbd.conf) <<END
AuthInfo=socket=$STATE/munge.socket
DbdHost=$HOST
DbdAddr=127.0.0.1
CommunicationParameters=NoInAddrAny
SlurmUser=root
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StoragePort=3399
PidFile=$STATE/slurmdbd.pid
LogFile=$STATE/slurmdbd.log
END
    cat >>$CONFIG/slurm.conf <<END
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=127.0.0.1
AccountingStoragePass=$STATE/munge.socket
AccountingStorageEnforce=associations,limits
END
    slurmdbd
    wait_until "sacctmgr show cluster"
    {
        sacctmgr --immediate add cluster loopback
        sacctmgr --immediate add account lab
        sacctmgr --immediate add user root account=lab MaxSubmitJobs=5
    } >/dev/null
}

if [ -f $CONFIG/slurm.conf ] && ! grep -qF "$MARK" $CONFIG/slurm.conf; then
    echo "$CONFIG/slurm.conf belongs to a real Slurm. Use a disposable machine." >&2
    exit 1
fi
case $MODE in
stop) stop && exit 0 ;;
with-accounting | without-accounting) stop ;;
*) echo "Usage: $0 [without-accounting | stop]" >&2 && exit 2 ;;
esac
# Slurm's daemons listen on the address of the machine's name.
if ! getent ahostsv4 "$(hostname)" | head -1 | grep -q '^127\.'; then
    echo "Slurm would be open to the network. Give $(hostname) the address 127.0.0.1 in /etc/hosts." >&2
    exit 1
fi

rm -rf $STATE
mkdir -p $STATE/{controller,n1,n2,n3,n4} $CONFIG
(umask 077 && head -c 128 /dev/urandom >$STATE/munge.key)
munged --force --socket=$STATE/munge.socket --key-file=$STATE/munge.key \
    --pid-file=$STATE/munged.pid --log-file=$STATE/munged.log --seed-file=$STATE/munged.seed
configure_slurm
if [ "$MODE" = with-accounting ]; then
    start_accounting
fi
slurmctld
for node in n1 n2 n3 n4; do
    slurmd -N $node
done
wait_until '[ "$(sinfo --noheader --format=%T)" = idle ]'
sinfo
