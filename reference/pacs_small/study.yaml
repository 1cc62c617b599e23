# The Episodic paper's Tables 4 and 5 and Figures 5 and 6, at a size that a CPU finishes. The image
# size and the steps were set by their cost. Everything else is as in pacs_resnet18.
title: PACS, ResNet-18, reduced protocol
note: Reduced protocol, with 112 pixels and 1,001 steps where the authors' code has 224 and 3,001.
dataset: pacs
split: official
network: {name: resnet18, weights: torchvision, image_size: 112, batch_norm: frozen}
train: {steps: 1001, batch_per_domain: 32, lr: 1e-3, momentum: 0.9, weight_decay: 1e-4, validate_every: 50}
seeds: [0, 1, 2]
methods:
  agg: {}
  epi_f: {lambda_f: 2.0, warmup: 167}
  epi_fc: {lambda_f: 2.0, lambda_c: 0.05, warmup: 167}
  epi_fcr: {lambda_f: 2.0, lambda_c: 0.05, lambda_r: 0.1, warmup: 167}
tables:
  main:
    methods: [agg, epi_fcr]
    published: episodic/table4
  ablation:
    title: PACS, ResNet-18, reduced protocol, ablation
    methods: [agg, epi_f, epi_fc, epi_fcr]
    published: episodic/table5 # the paper's ablation has AlexNet
figures:
  routing: {without: photo} # paper
  # Our choice: on the sources, ImageNet's ResNet-18 is reduced to guessing at about 0.3.
  weight_noise: {levels: [0.04, 0.08, 0.12, 0.16, 0.2]}
claims:
  - {text: Epi-FCR beats AGG, beats: {epi_fcr: agg}}
  - {text: Episodic training improves routing, measure: routing, beats: {epi_fcr: agg}}
  - {text: Epi-FCR's minima are flatter, measure: flatness, beats: {epi_fcr: agg}}
  - {text: Each episodic loss raises the accuracy, beats: {epi_f: agg, epi_fc: epi_f, epi_fcr: epi_fc}}
