# PACS at a size that a CPU finishes. The image size and the steps were set by their cost, and
# everything else is as in pacs_resnet18.
title: PACS, ResNet-18, reduced protocol
note: Reduced protocol.
dataset: pacs
split: official
network: {name: resnet18, weights: timm/resnet18.a1_in1k, image_size: 112, batch_norm: frozen}
train: {steps: 300, batch_per_domain: 32, lr: 1e-3, momentum: 0.9, weight_decay: 1e-4, validate_every: 50}
seeds: [0]
methods:
  agg: {}
  epi_fcr: {lambda_f: 2.0, lambda_c: 0.05, lambda_r: 0.1, warmup: 50}
tables:
  main: {published: episodic/table4}
