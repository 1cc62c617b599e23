# The ablations of `digits` at a size that a CPU finishes: digits_small with a third of the steps.
title: Digits, MetaCNN's loss weights, reduced protocol
note: Reduced protocol.
dataset: digits
protocol: single_source
sources: [mnist]
targets: [mnist_m, usps]
network: {name: convnet, hidden: [500]}
train: {steps: 500, optimizer: adam, lr: 1e-3, weight_decay: 0, schedule: cosine, validate_every: 500, augment: [affine, randconv]}
seeds: [0]
runs_per_job: 3
methods:
  alpha_2_0: {title: No reconstruction, method: metacnn, alpha1: constant, alpha2: "off"}
  alpha_2_1: {title: Constant weights, method: metacnn, alpha1: constant, alpha2: constant}
  alpha_2_warmup: {title: Second weight warmed up, method: metacnn, alpha1: constant}
  metacnn: {}
  no_block: {title: No block, method: erm}
  selected_2_4: {title: 2 and 4 atoms, method: metacnn, selected: [2, 4]}
  selected_8_16: {title: 8 and 16 atoms, method: metacnn, selected: [8, 16]}
  no_usage_bias: {title: No usage bias, method: metacnn, usage_bias: 0}
tables:
  main: {methods: [alpha_2_0, alpha_2_1, alpha_2_warmup, metacnn, no_block], published: metacnn/table3}
  blocks:
    title: Digits, MetaCNN's blocks, reduced protocol
    methods: [selected_2_4, metacnn, selected_8_16, no_usage_bias, no_block]
figures:
  selected: {methods: [selected_2_4, metacnn, selected_8_16], baseline: no_block}
  atoms: {methods: [metacnn, no_usage_bias]}
claims:
  - {text: The reconstruction loss helps, beats: {alpha_2_1: alpha_2_0}}
  - {text: Warming the reconstruction loss up helps, beats: {alpha_2_warmup: alpha_2_1}}
  - {text: A cosine weight on the classification loss helps, beats: {metacnn: alpha_2_warmup}}
  - {text: Selecting 4 and 8 atoms is best, beats: {metacnn: [selected_2_4, selected_8_16]}}
  - {text: The usage bias brings more atoms into use, measure: atoms_used, beats: {metacnn: no_usage_bias}}
