# A reduced protocol of the Episodic paper's Table 1, on the 360 clips that are easiest to get. It
# has six actions and four cameras, and takes a quarter of an hour on two cores.
# AGG's accuracy on the sources' validation parts stops rising after 100 steps, which is how the
# length of training was chosen. The other settings are those of `ixmas_clips`, and are not tuned.
title: IXMAS, 360 clips
dataset: ixmas_360
split: {validation: 0.2} # the smallest camera has 53 clips
network:
  name: mlp
  hidden: [2000] # paper
  words: 200
  scaling: hellinger
train:
  steps: 200
  batch_per_domain: 32
  lr: 1e-4 # paper
  momentum: 0.9 # paper
  weight_decay: 5e-5 # paper
  validate_every: 20
seeds: [0, 1, 2, 3, 4]
keep_weights: first_seed
methods:
  dica: {}
  lre_svm: {}
  d_mtae: {}
  ccsa: {}
  mmd_aae: {}
  dann: {}
  mldg: {}
  reptile: {}
  crossgrad: {}
  metareg: {}
  agg: {}
  epi_fcr: {lambda_f: 2.0, lambda_c: 2.0, lambda_r: 0.5, warmup: 30} # a sixth, as at full size
claims:
  - {text: Epi-FCR beats AGG, beats: {epi_fcr: agg}}
