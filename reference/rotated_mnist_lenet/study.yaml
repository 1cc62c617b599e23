# Rotated MNIST at full size, by the protocol of Mahajan et al. 2021. An epoch is 63 steps.
title: Rotated MNIST, LeNet
dataset: rotated_mnist_lenet
network: {name: lenet, colours: grey, pixel_mean: 0.1307, pixel_std: 0.3081}
train:
  steps: 6300
  batch_per_domain: 16
  batches: aligned
  reduction: mean
  lr: 1e-2
  momentum: 0.9
  nesterov: true
  weight_decay: 5e-4
  lr_drops: [1575, 3150, 4725]
  lr_drop_factor: 0.5
  validate_every: 63
seeds: [0, 1, 2]
methods: # all but ERM have their defaults, untuned: that code has none of them
  erm: {}
  dann: {}
  crossgrad: {}
  epi_fcr: {}
tables:
  main: {published: matchdg/rotated_mnist}
claims:
  - {text: Epi-FCR beats ERM on Rotated MNIST, beats: {epi_fcr: erm}}
