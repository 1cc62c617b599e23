# The main table of `digits` at a size that a CPU finishes. The steps were set by their cost, and the
# higher, decaying rate makes up for some of them.
title: Digits, single source, reduced protocol
note: Reduced protocol.
dataset: digits
protocol: single_source
sources: [mnist]
targets: [mnist_m, usps]
network: {name: convnet, hidden: [500]}
train: {steps: 1500, optimizer: adam, lr: 1e-3, weight_decay: 0, schedule: cosine, validate_every: 500}
seeds: [0, 1, 2]
methods:
  erm: {}
  randconv: {}
  pro_randconv: {}
  metacnn: {train: &recipe {augment: [affine, randconv]}}
  no_block: {title: No block, method: erm, train: *recipe}
tables:
  main: {published: metacnn/digits}
  cost: {title: "Digits, what the blocks cost", cost: metacnn, published: metacnn/table1}
claims:
  - {text: MetaCNN beats ERM and RandConv, beats: {metacnn: [erm, randconv]}}
  - {text: The BoMF blocks add to the same network and recipe, beats: {metacnn: no_block}}
