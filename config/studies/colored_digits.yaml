# Built in: `colored_mnist` in small, on digits from an installed package. The colour predicts the
# label in the sources, and the opposite in the target. The settings are the IRM paper's, but for the
# width: its 390 units learn so few noisy labels by heart, and then no penalty has anything to do.
title: Coloured digits (built in)
note: >-
  Reduced protocol: 64 hidden units. The other settings are the IRM paper's, whose authors chose
  IRM's on their target.
dataset: colored_digits
protocol: fixed
sources: [flip20, flip10]
split: train_only
network: {name: mlp, hidden: [64, 64], image_size: 14, colours: red_green, init: xavier, head: logistic}
train: {steps: 501, batches: full, reduction: mean, optimizer: adam, lr: 0.0004898536566546834, weight_decay: 0, checkpoint: last}
seeds: [0, 1, 2]
methods:
  erm: {train: {lr: 1e-3, weight_decay: 2e-3}}
  irm: {weight: 91257.18613115903, anneal_steps: 190, l2: 0.00110794568, reset_optimizer: false, halves: false}
claims:
  - {text: IRM beats ERM when the colour misleads, beats: {irm: erm}}
