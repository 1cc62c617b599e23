# ColoredMNIST at full size, as the IRM paper's code runs it. V-REx and Fishr are as in Fishr's paper.
title: ColoredMNIST
note: >-
  The IRM paper's authors chose the settings of IRM and of the grey model on the target, and V-REx
  and Fishr take IRM's. We changed none of them.
dataset: colored_mnist
protocol: fixed
sources: [flip20, flip10]
split: train_only
network: {name: mlp, hidden: [390, 390], image_size: 14, colours: red_green, init: xavier, head: logistic}
train:
  steps: 501
  batches: full
  reduction: mean
  optimizer: adam
  lr: 0.0004898536566546834
  weight_decay: 0
  checkpoint: last
seeds: [0, 1, 2] # the papers run ten
runs_per_job: 1
methods:
  erm: # weight decay is the gradient of the paper's l2 term, so twice its weight
    network: {hidden: [256, 256]}
    train: {lr: 1e-3, weight_decay: 2e-3}
  irm:
    <<: &penalised {weight: 91257.18613115903, anneal_steps: 190, l2: 0.00110794568, rescale: true, reset_optimizer: false}
    halves: false
  vrex: {<<: *penalised, spread: difference}
  fishr: {<<: *penalised, ema: 0, distance: sum}
  grey:
    title: ERM on grey images
    method: erm
    network: {hidden: [83, 83], colours: grey}
    train: {steps: 101, lr: 0.0028171488133821726, weight_decay: 0.0017205737730576766}
tables:
  main: {methods: [erm, irm, grey], published: irm/colored_mnist}
  fishr: {title: "ColoredMNIST, the later methods", methods: [erm, irm, vrex, fishr], published: fishr/colored_mnist}
