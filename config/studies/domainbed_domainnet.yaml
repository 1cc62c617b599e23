# DomainBed's protocol and search ranges, with selection on source validation. Thousands of runs:
# remove the methods that you do not need. docs/domainbed.md lists where this differs from DomainBed.
title: DomainNet, DomainBed's protocol
dataset: domainnet_domainbed
split: {use: random, validation: 0.2}
network: {name: resnet50, weights: torchvision, image_size: 224, batch_norm: frozen}
train: {steps: 5001, batch_per_domain: 32, reduction: mean, optimizer: adam, lr: 5e-5, weight_decay: 0, augment: domainbed, validate_every: 1000}
seeds: [0, 1, 2]
keep_weights: first_seed
search:
  trials: 20
  space:
    train.lr: {log_uniform: [1e-5, 3.16e-4]}
    train.batch_per_domain: {log_uniform: [8, 32], integer: true}
    train.weight_decay: {log_uniform: [1e-6, 1e-2]}
    network.dropout: [0, 0.1, 0.5]
methods:
  erm: {}
  coral: {search: {gamma: {log_uniform: [0.1, 10]}}}
  groupdro: {search: {eta: {log_uniform: [1e-3, 0.1]}}}
  irm: &penalised
    anneal_steps: 500
    rescale: false
    search: {weight: {log_uniform: [0.1, 1e5]}, anneal_steps: {log_uniform: [1, 1e4], integer: true}}
  vrex: *penalised
  mixup: {search: {alpha: {log_uniform: [0.1, 10]}}}
  rsc: {search: {features: {uniform: [0, 0.5]}, spared: {uniform: [0.5, 1]}}}
  # These are not in DomainBed's tables, and search the shared settings alone.
  mixstyle: {}
  swad: {train: {steps: 15001, validate_every: 500}} # as its authors run DomainNet
  epi_fcr: {}
