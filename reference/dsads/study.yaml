# Activity recognition across people, at full size, by the protocol of SDMix (Lu et al. 2022).
title: DSADS, across people
dataset: dsads
network: {name: conv1d}
train:
  steps: 8551 # 150 epochs
  batch_per_domain: 32
  reduction: mean
  optimizer: adam
  lr: 1e-2
  betas: [0.5, 0.9]
  weight_decay: 5e-4
  validate_every: 100
seeds: [0, 1, 2]
methods: # all but ERM have their defaults, untuned: the paper does not give its baselines' settings
  erm: {}
  mixup: {}
  coral: {}
  epi_fcr: {}
tables:
  main: {published: sdmix/dsads}
