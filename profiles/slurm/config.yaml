# snakemake --profile profiles/slurm
# Needs the plugin: pip install -e '.[slurm]'. profiles/default applies as well.
# Memory, threads and time are under `resources:` in config/config.yaml, or in a study.
executor: slurm
jobs: 50 # in the queue at a time

default-resources:
  # Without these two, Slurm's defaults for you are used.
  # slurm_partition: main
  # slurm_account: my_group
  # Two minutes before its time is up, a job is told to save a checkpoint.
  slurm_extra: "'--signal=USR1@120'"

# If the GPUs are in a partition of their own:
# set-resources:
#   train: {slurm_partition: gpu}
#   features: {slurm_partition: gpu}
#   evaluate: {slurm_partition: gpu}

# A job that is out of time, cancelled or pre-empted carries on from its checkpoint. One that gets
# no further three times running gives up by itself.
retries: 20
slurm-requeue: true
latency-wait: 60

# On a cluster without accounting, the plugin hangs unless it has these:
# slurm-status-command: squeue
# slurm-no-account: true
