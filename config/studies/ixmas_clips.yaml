# The Episodic paper's Table 1, at full size, from the raw clips and with our own features.
# Each setting is marked as the paper's or as our choice. The authors released no IXMAS code.
title: IXMAS, from the clips
dataset: ixmas_clips
split: {validation: 0.1} # our choice
network:
  name: mlp
  hidden: [2000] # paper
  words: 1000 # our choice: five codebooks of these give the literature's 5,000 features
  scaling: hellinger # our choice
train:
  steps: 3000 # our choice
  batch_per_domain: 32 # our choice
  lr: 1e-4 # paper
  momentum: 0.9 # paper
  weight_decay: 5e-5 # paper
  validate_every: 100 # our choice
seeds: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19] # paper: 20 runs
keep_weights: first_seed # all of them would be over 100 GB
methods: # the competitors' settings are our choice: their defaults, untuned
  dica: {}
  lre_svm: {}
  d_mtae: {}
  ccsa: {}
  mmd_aae: {}
  dann: {}
  mldg: {}
  reptile: {}
  crossgrad: {} # this and the next are in the paper's later version
  metareg: {}
  agg: {}
  epi_fcr: {lambda_f: 2.0, lambda_c: 2.0, lambda_r: 0.5, warmup: 500} # our choice
tables:
  main: {published: episodic/table1}
claims:
  - {text: Epi-FCR beats AGG, beats: {epi_fcr: agg}}
