# The Episodic paper's Table 7, at full size.
# Each setting is marked as the paper's or as our choice. The authors released no Decathlon code.
title: Visual Decathlon
dataset: decathlon
protocol: transfer
sources: [cifar100, daimlerpedcls, gtsrb, omniglot, svhn] # paper
targets: [aircraft, dtd, ucf101, vgg-flowers] # paper
split: official # our choice: the SVM is fitted to a target's train part and scored on val
network:
  name: resnet18 # paper
  weights: torchvision # our choice, as in the authors' PACS code
  image_size: 64 # paper; squashing, not cropping, is our choice
  batch_norm: frozen # our choice, as on PACS
train:
  steps: 100000 # paper
  batch_per_domain: 32 # paper
  lr: 1e-3 # paper
  lr_drops: [40000, 80000] # paper
  momentum: 0.9 # paper
  weight_decay: 1e-4 # paper
  validate_every: 2000 # our choice
probe:
  features: [concat, mean] # paper
  c: [0.1, 1, 10, 100] # our choice
seeds: [0, 1, 2] # our choice
methods: # the ImageNet baseline is added by the protocol; competitors are untuned
  agg: {}
  dann: {}
  mldg: {}
  reptile: {}
  crossgrad: {} # in the paper's later version
  epi_r: {lambda_r: 0.1, warmup: 500} # our choice, as on PACS
tables:
  main: {published: episodic/table7}
