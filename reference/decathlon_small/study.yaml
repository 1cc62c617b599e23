# The Episodic paper's Table 7, at a size that a CPU finishes. The steps were set by their cost, and
# the data sets by what can be downloaded. Everything else is as in decathlon.
title: Five of the Visual Decathlon's data sets, reduced protocol
note: >-
  Reduced protocol, with 5,000 steps where the paper has 100,000, three of its five sources, and
  two of its four targets.
dataset: decathlon_small
protocol: transfer
sources: [cifar100, gtsrb, omniglot]
targets: [dtd, vgg-flowers]
network: {name: resnet18, weights: torchvision, image_size: 64, batch_norm: frozen}
train:
  steps: 5000
  batch_per_domain: 32
  lr: 1e-3
  lr_drops: [2000, 4000]
  momentum: 0.9
  weight_decay: 1e-4
  validate_every: 500
probe:
  features: [concat, mean]
  c: [0.1, 1, 10, 100]
seeds: [0, 1, 2]
methods: # the ImageNet baseline is added by the protocol
  agg: {}
  epi_r: {lambda_r: 0.1, warmup: 500}
tables:
  main: {published: episodic/table7}
claims:
  - {text: AGG improves ImageNet's features, beats: {agg/concat: pretrained, agg/mean: pretrained}}
  - {text: Epi-R improves ImageNet's features, beats: {epi_r/concat: pretrained, epi_r/mean: pretrained}}
  - {text: Epi-R beats AGG, beats: {epi_r/concat: agg/concat, epi_r/mean: agg/mean}}
