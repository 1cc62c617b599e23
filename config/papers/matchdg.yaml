# Published figures, copied from the supplement's table. None of this is our result.
title: Domain Generalization using Causal Matching
source: the supplement of Mahajan et al. 2021
short: MatchDG

contents:
  - name: Table 11
    title: Rotated MNIST
    table: rotated_mnist
    layout: methods_in_rows
    corner: Method
    studies: rotated_mnist_lenet
    note: The figures for DANN and CrossGrad are from Shankar et al. 2018, whose set-up differs.
recipes:
  rotated_mnist_lenet: {needs: "MNIST", runs: 72, steps: 6300, time: "A run of ERM takes 3 to 7 minutes of one core."}
names: {erm: ERM, dann: DANN, crossgrad: CrossGrad, rot0: 0°, rot15: 15°, rot30: 30°, rot45: 45°, rot60: 60°, rot75: 75°}

tables:
  rotated_mnist:
    name: Table 11
    study: rotated_mnist_lenet
    dataset: rotated_mnist_lenet
    network: {name: lenet, hidden: [120, 84], image_size: 32, colours: grey, pixel_mean: 0.1307, pixel_std: 0.3081}
    train:
      steps: 6300
      batch_per_domain: 16
      batches: aligned
      reduction: mean
      optimizer: sgd
      lr: 1e-2
      momentum: 0.9
      nesterov: true
      weight_decay: 5e-4
      lr_drops: [1575, 3150, 4725]
      lr_drop_factor: 0.5
    targets: [rot0, rot15, rot30, rot45, rot60, rot75]
    by_column:
      dann: &shankar {departure: the figure is from the other set-up of Shankar et al. 2018}
      crossgrad: *shankar
    columns:
      erm: [88.2, 98.6, 97.7, 97.5, 97.0, 85.6, 94.1]
      dann: [~, ~, ~, ~, ~, ~, 94.3]
      crossgrad: [~, ~, ~, ~, ~, ~, 95.3]
