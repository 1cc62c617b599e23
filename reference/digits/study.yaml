# MetaCNN's digits benchmark at full size, with the supplement's Tables 1 and 3 and Figures 1 and 2.
# Without SVHN or SYN on disk, name what you have: `targets: [mnist_m, usps]`.
title: Digits, single source
dataset: digits
protocol: single_source
sources: [mnist]
# The network and the recipe of RandConv's authors, which are the benchmark's usual ones.
network: {name: convnet, hidden: [1024, 1024], pixel_mean: 0.5, pixel_std: 0.5}
train: {steps: 10000, batch_per_domain: 32, optimizer: adam, lr: 1e-4, weight_decay: 0, validate_every: 250}
seeds: [0, 1, 2]
methods:
  erm: {}
  randconv: {chained: true, train: {validate_augment: randconv}}
  pro_randconv: # its own paper's recipe: 500 epochs
    train: {steps: 78125, batch_per_domain: 64, optimizer: sgd, lr: 1e-2, schedule: cosine, validate_every: 2500}
  # The reading and the augmentation were chosen without any target: see docs/papers.md.
  metacnn: &metacnn
    method: metacnn
    network: &small {hidden: [500]} # fits the supplement's 1.81M parameters and 26M FLOPs
    train: &recipe {augment: [affine, randconv], validate_augment: randconv}
  no_block: {title: No block, method: erm, network: *small, train: *recipe}
  alpha_2_0: {<<: *metacnn, title: No reconstruction, alpha1: constant, alpha2: "off"}
  alpha_2_1: {<<: *metacnn, title: Constant weights, alpha1: constant, alpha2: constant}
  alpha_2_warmup: {<<: *metacnn, title: Second weight warmed up, alpha1: constant}
  selected_1_2: {<<: *metacnn, title: 1 and 2 atoms, selected: [1, 2]}
  selected_2_4: {<<: *metacnn, title: 2 and 4 atoms, selected: [2, 4]}
  selected_8_16: {<<: *metacnn, title: 8 and 16 atoms, selected: [8, 16]}
  no_usage_bias: {<<: *metacnn, title: No usage bias, usage_bias: 0}
tables:
  main: {methods: [erm, randconv, pro_randconv, metacnn, no_block], published: metacnn/digits}
  cost: {title: "Digits, what the blocks cost", cost: metacnn, published: metacnn/table1}
  loss_weights:
    title: Digits, the loss weights
    methods: [alpha_2_0, alpha_2_1, alpha_2_warmup, metacnn, no_block]
    published: metacnn/table3
figures:
  selected: {methods: [selected_1_2, selected_2_4, metacnn, selected_8_16], baseline: no_block}
  atoms: {methods: [metacnn, no_usage_bias]}
