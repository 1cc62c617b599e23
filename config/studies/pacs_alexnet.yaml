# The Episodic paper's Tables 3 and 5, at full size. The authors released no AlexNet code, so
# "code" marks what we carry over from their ResNet-18 code.
title: PACS, AlexNet
dataset: pacs
split: official # paper
network:
  name: alexnet
  weights: torchvision # our choice: the paper's checkpoint is unknown
  image_size: 224 # code
train:
  steps: 45000 # paper
  batch_per_domain: 32 # paper
  lr: 1e-3 # paper
  momentum: 0.9 # paper
  weight_decay: 5e-5 # paper
  validate_every: 500 # our choice
seeds: [0, 1, 2] # our choice
methods:
  agg: {}
  epi_f: {lambda_f: 2.0, warmup: 500} # code
  epi_fc: {lambda_f: 2.0, lambda_c: 0.05, warmup: 500} # code
  epi_fcr: {lambda_f: 2.0, lambda_c: 0.05, lambda_r: 0.1, warmup: 500} # code
