# The Episodic paper's Table 4, at full size.
# Each setting is marked as the paper's, the authors' code's, or our choice.
title: PACS, ResNet-18
dataset: pacs
split: official # paper
network:
  name: resnet18
  weights: torchvision # code
  image_size: 224 # code
  batch_norm: frozen # paper
train:
  steps: 3001 # code
  batch_per_domain: 32 # paper
  lr: 1e-3 # paper
  momentum: 0.9 # paper
  weight_decay: 1e-4 # paper
  validate_every: 100 # code
seeds: [0, 1, 2] # our choice: the code runs one
methods: # the competitors' settings are our choice: their defaults, untuned
  agg: {}
  dann: {}
  mldg: {}
  reptile: {}
  crossgrad: {} # this and the next are in the paper's later version
  metareg: {}
  epi_fcr: {lambda_f: 2.0, lambda_c: 0.05, lambda_r: 0.1, warmup: 500} # code
  agg_accumulated: {title: AGG with accumulated batch norm, method: agg, network: {batch_norm: accumulated}} # paper, section 4.4
tables:
  main:
    methods: [agg, dann, mldg, reptile, crossgrad, metareg, epi_fcr]
    published: episodic/table4
  batch_norm:
    title: PACS, ResNet-18, frozen against accumulated batch norm
    methods: [agg, agg_accumulated]
    published: episodic/batch_norm
