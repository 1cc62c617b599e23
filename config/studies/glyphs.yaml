# Built in: the transfer protocol, on data from installed packages. Its size is set by time.
title: Glyphs, transfer to new classes (built in)
dataset: glyphs
protocol: transfer
sources: [mnist, capitals, minuscules]
network: {name: mlp, hidden: [128], image_size: 14}
train: {steps: 1000, lr: 2e-2}
probe: {c: [1, 10]}
seeds: [0, 1, 2]
methods:
  agg: {}
  epi_r: {}
claims:
  - {text: Training on other classes helps, beats: {agg/concat: pretrained, agg/mean: pretrained}}
  - {text: Epi-R beats AGG, beats: {epi_r/concat: agg/concat, epi_r/mean: agg/mean}}
