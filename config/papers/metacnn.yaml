# Published figures, copied from tables, and the paper's claims. None of this is our result.
# Only the paper's supplement could be had, so some figures come from a later paper that repeats them.
title: Meta Convolutional Neural Networks for Single Domain Generalization
source: the supplement of Wan et al. 2022
short: MetaCNN
whole: true
about: >-
  We have only the paper's supplement, so our MetaCNN is a reconstruction, and we cannot list the main paper's tables.
  The supplement's figures and tables come first, in its order. Two benchmarks follow, with the figures that Choi et
  al. 2023 give for them.

contents:
  - name: Figure 1
    title: The number of selected atoms
    figure: selected
    methods: [selected_2_4, metacnn, selected_8_16]
    studies: digits
    reduced: &ablations {digits_ablations_small: "two of the four targets, and far fewer steps"}
    note: >-
      An atom is what the paper calls a meta feature. In the supplement, it is best to select 4 atoms in the first
      block and 8 in the second. We do not have the plotted values, so none is quoted.
  - name: Figure 2
    title: The atoms with and without the usage bias
    figure: atoms
    methods: [metacnn, no_usage_bias]
    studies: digits
    reduced: *ablations
    note: The supplement finds that without the bias, many atoms are hardly ever selected, and end up alike.
  - name: Table 1
    title: Parameters and FLOPs
    table: table1
    layout: cost
    corner: Architecture
    studies: [digits, digits_small]
  - name: Table 2
    title: DomainNet from a single source
    table: table2
    layout: methods_in_rows
    corner: Model
    studies: domainnet
  - name: Table 3
    title: The loss weights on Digits
    table: table3
    corner: α₁, α₂
    studies: digits
    reduced: *ablations
    note: >-
      α₁ weighs the classification loss, and α₂ the reconstruction loss. "0~1" is a warm-up from 0 to 1, and "cos" is a
      cosine schedule.
    names: {alpha_2_0: "2, 0", alpha_2_1: "2, 1", alpha_2_warmup: "2, 0~1", metacnn: "cos, 0~1"}
  - name: Digits
    title: Trained on MNIST alone
    table: digits
    layout: methods_in_rows
    corner: Method
    studies: digits
    reduced: {digits_small: "two of the four targets, and fewer steps"}
  - name: PACS
    title: Trained on one domain alone
    table: pacs
    layout: methods_in_rows
    corner: Method
    studies: pacs_single
    note: Each column is a source domain, and its figure is the mean over the other three.

recipes:
  digits:
    needs: MNIST, MNIST-M, USPS, SVHN and SYN
    runs: 36
    steps: 10000
    time: >-
      Only Pro-RandConv is longer, with 78,125 steps. Our runs of ERM, RandConv and MetaCNN each took 9 to 33 minutes on
      one core.
  domainnet: {needs: DomainNet and a GPU, runs: 36, steps: 5001}
  pacs_single: {needs: PACS and a GPU, runs: 48, steps: 3001}

names:
  erm: ERM
  randconv: RandConv
  pro_randconv: Pro-RandConv
  metacnn: MetaCNN
  plain: Plain CNN
  bomf1: +BoMF1
  bomf2: +BoMF2
  svhn: SVHN
  mnist_m: MNIST-M
  syn: SYN
  usps: USPS
  clipart: Clip
  infograph: Info
  painting: Paint
  quickdraw: Quick
  real: Photo
  art_painting: Art painting
  cartoon: Cartoon
  photo: Photo
  sketch: Sketch

tables:
  digits:
    name: Table 1
    source: Choi et al. 2023 (Pro-RandConv)
    <<: &digits
      study: digits
      dataset: digits
      protocol: single_source
      sources: [mnist]
      targets: [svhn, mnist_m, syn, usps]
    by_column:
      erm: # this and the next are as in the digits script of RandConv's authors
        network: &large {name: convnet, hidden: [1024, 1024], image_size: 32, pixel_mean: 0.5, pixel_std: 0.5}
        train: &usual {steps: 10000, batch_per_domain: 32, optimizer: adam, lr: 1e-4, weight_decay: 0, schedule: constant, augment: []}
      randconv:
        network: *large
        train: {<<: *usual, validate_augment: [randconv]}
        settings: {sizes: [1, 3, 5, 7], mix: true, consistency: 10, chained: true}
      pro_randconv: {departure: our reading of Pro-RandConv's paper}
      metacnn: {departure: &reconstruction MetaCNN's own recipe is not known}
    columns:
      erm: [32.52, 54.92, 42.34, 78.21, 52.00]
      randconv: [61.66, 84.53, 67.87, 85.31, 74.84]
      pro_randconv: [69.67, 82.30, 79.77, 93.67, 81.35]
      metacnn: [66.50, 88.27, 70.66, 89.64, 78.76]
    claims:
      - text: MetaCNN beats ERM and RandConv on Digits
        beats: {metacnn: [erm, randconv]}
      - text: The BoMF blocks improve a network that is otherwise the same, on Digits
        beats: {metacnn: no_block}
      - text: Selecting 4 and 8 atoms is best (Figure 1)
        beats: {metacnn: [selected_1_2, selected_2_4, selected_8_16]}
      - text: The usage bias brings more atoms into use (Figure 2)
        measure: atoms_used
        beats: {metacnn: no_usage_bias}

  table1:
    name: Table 1
    <<: *digits
    columns: # millions of parameters, and of FLOPs
      plain: [1.81, 26]
      bomf1: [1.82, 35]
      bomf2: [1.84, 49]
    note: The quoted figures are for the authors' network for Digits.

  table2:
    name: Table 2
    study: domainnet
    dataset: domainnet
    protocol: single_source
    departure: DomainBed scores whole domains, and the paper's settings are not known
    targets: [clipart, infograph, painting, quickdraw, real, sketch]
    columns:
      erm: [24.7, 20.6, 27.6, 7.1, 24.8, 25.4, ~]
      metacnn: [29.3, 27.8, 32.9, 7.7, 29.2, 26.5, ~]
    note: We take each column to be a source domain, and "Photo" to be the domain that DomainNet calls "real".
    claims:
      - text: MetaCNN beats ERM on DomainNet (Table 2)
        beats: {metacnn: erm}

  table3:
    name: Table 3
    <<: *digits
    departure: *reconstruction
    columns:
      alpha_2_0: [~, ~, ~, ~, 74.19]
      alpha_2_1: [~, ~, ~, ~, 76.53]
      alpha_2_warmup: [~, ~, ~, ~, 77.91]
      metacnn: [~, ~, ~, ~, 78.76]
    claims:
      - text: The reconstruction loss helps (Table 3)
        beats: {alpha_2_1: alpha_2_0}
      - text: Warming the reconstruction loss up helps (Table 3)
        beats: {alpha_2_warmup: alpha_2_1}
      - text: A cosine weight on the classification loss helps (Table 3)
        beats: {metacnn: alpha_2_warmup}

  pacs:
    name: Table 2
    source: Choi et al. 2023 (Pro-RandConv)
    study: pacs_single
    dataset: pacs
    protocol: single_source
    departure: our own recipe
    targets: [art_painting, cartoon, photo, sketch]
    columns:
      erm: [74.64, 73.36, 56.31, 48.27, 63.15]
      pro_randconv: [76.98, 78.54, 62.89, 57.11, 68.88]
    note: We could not find MetaCNN's own figures for PACS.
