# What depends on this machine. None of it enters a fingerprint.
# For one launch: snakemake --cores all --config device=cpu

# auto, cuda, mps or cpu
device: auto

# How many jobs of small networks share a GPU on this machine. A large network has its own.
# Set 1 if your GPUs admit one process at a time.
jobs_per_gpu: 4

# Whether the bare command runs the papers' full-size studies when it has a GPU or a cluster.
reproduce_papers: true

# A data directory that DomainBed or Dassl has filled, or a list of them. It is only read.
data_dir: []

# The most that one archive may unpack to.
max_unpacked_gb: 100

# How often a run saves all that it needs to carry on after being stopped.
checkpoint_minutes: 10

# Whether runs write their curves to logs/tensorboard as they go. It needs that package.
tensorboard: false

# What jobs ask a cluster for, by rule: prepare, features, train and evaluate. A study can set the
# same key. For example: {train: {gpu: 1, threads: 4, mem_mb: 16000, minutes: 240}}
resources: {}
