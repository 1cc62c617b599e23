# Published figures, copied from the paper's table. None of this is our result.
title: SDMix
source: Lu et al. 2022
short: SDMix

contents:
  - name: DSADS
    title: Activities across people
    table: dsads
    layout: methods_in_rows
    corner: Method
    studies: dsads
recipes:
  dsads: {needs: "DSADS", runs: 48, steps: 8551, time: "A run takes 2 to 16 minutes of one core."}
names: {erm: ERM, coral: CORAL, mixup: Mixup, p1_p2: People 1–2, p3_p4: People 3–4, p5_p6: People 5–6, p7_p8: People 7–8}

tables:
  dsads:
    name: the table for DSADS across people
    study: dsads
    dataset: dsads
    network: {name: conv1d, filters: [16, 32], kernel: 9, width: 256}
    train: {steps: 8551, batch_per_domain: 32, optimizer: adam, lr: 1e-2, betas: [0.5, 0.9], weight_decay: 5e-4}
    note: The paper does not say how it scales the channels. We standardise each.
    targets: [p1_p2, p3_p4, p5_p6, p7_p8]
    by_column:
      coral: &unknown {departure: the paper does not give its baselines' settings}
      mixup: *unknown
    columns:
      erm: [83.26, 77.79, 84.68, 74.74, 80.12]
      coral: [~, ~, ~, ~, 83.15]
      mixup: [~, ~, ~, ~, 85.31]
