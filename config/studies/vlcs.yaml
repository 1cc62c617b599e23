# The Episodic paper's Table 2, at full size.
# Each setting is marked as the paper's, the authors' code's (their repository), or our choice.
title: VLCS, DeCAF6 features
note: The paper's authors chose Epi-FCR's loss weights on the target, which favours it.
dataset: vlcs
split:
  test: 0.3 # paper: a new 70/30 split of every domain for each run; the target's 30% is scored
  validation: 0.1 # our choice, within the sources' 70%
network:
  name: mlp
  hidden: [1024, 128] # paper
  scaling: standard # our choice
train:
  steps: 3000 # our choice
  batch_per_domain: 32 # our choice
  lr: 1e-3 # paper
  momentum: 0.9 # paper
  weight_decay: 5e-5 # paper
  validate_every: 100 # our choice
seeds: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19] # paper: 20 runs
keep_weights: first_seed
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
  # These three weights are the code's: they sit at the peaks of the plots in the authors' README,
  # whose axis is TEST accuracy. Expect about +1 over AGG, not the paper's +1.7.
  epi_fcr: {lambda_f: 7.0, lambda_c: 5.0, lambda_r: 0.5, warmup: 500} # the warm-up: our choice
tables:
  main: {published: episodic/table2}
