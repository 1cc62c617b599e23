# snakemake --profile profiles/slurm
# Needs the plugin: pip install -e '.[slurm]'. profiles/default applies as well.
# Fill in the account and the partitions, then try them: epidg doctor --profile profiles/slurm
# Memory, threads and time are under `resources:` in config/config.yaml, or in a study.
executor: slurm
jobs: 50 # in the queue at a time. If the cluster allows fewer, the launch waits.

default-resources:
  # Without these two, Slurm's defaults for you are used.
  # slurm_account: my_group
  # slurm_partition: main
  # These two apply only to jobs that ask for a GPU. Without them, such a job goes to
  # slurm_partition, and takes any model.
  # gpu_partition: gpu
  # gpu_model: a100
  # Two minutes before its time is up, a job is told to save a checkpoint.
  slurm_extra: "'--signal=USR1@120'"

# A job that is out of time, cancelled or pre-empted carries on from its checkpoint. One that gets
# no further three times running gives up by itself.
retries: 20
slurm-requeue: true
latency-wait: 60
