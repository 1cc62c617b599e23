# Real features that a CPU finishes in minutes. No table of either paper.
title: Office-Caltech-10, SURF
dataset: office_caltech
network: {name: mlp, hidden: [256, 128], scaling: hellinger} # the features are histograms
train: {steps: 600, lr: 1e-2, validate_every: 50}
seeds: [0, 1, 2, 3, 4]
methods:
  agg: {}
  epi_fcr: {}
