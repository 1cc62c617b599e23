# Published figures, copied from the paper's table. None of this is our result.
title: "Fishr: Invariant Gradient Variances for Out-of-Distribution Generalization"
source: Rame et al. 2022
short: Fishr

contents:
  - name: Table 2
    title: ColoredMNIST
    table: colored_mnist
    layout: methods_in_rows
    corner: Method
    studies: colored_mnist
    note: All three use IRM's settings, which IRM's authors chose on the target.
recipes:
  colored_mnist: {needs: "MNIST", runs: 15, steps: 501, time: "A run takes 5 to 20 minutes of one core."}
names: {irm: IRM, vrex: V-REx, fishr: Fishr}

tables:
  colored_mnist:
    name: Table 2
    study: colored_mnist
    dataset: colored_mnist
    protocol: fixed
    sources: [flip20, flip10]
    split: {use: train_only}
    network: {name: mlp, hidden: [390, 390], image_size: 14, colours: red_green, init: xavier, head: logistic}
    train: {steps: 501, batches: full, reduction: mean, optimizer: adam, lr: 0.0004898536566546834, weight_decay: 0, checkpoint: last}
    targets: [flip90]
    by_column:
      irm:
        settings:
          <<: &penalised {weight: 91257.18613115903, anneal_steps: 190, l2: 0.00110794568, rescale: true, reset_optimizer: false}
          halves: false
      vrex: {settings: {<<: *penalised, spread: difference}}
      fishr: {settings: {<<: *penalised, ema: 0, distance: sum}}
    columns: # its ERM, 14.0, has IRM's settings, where our column has the IRM paper's own for ERM
      irm: [65.6, 65.6]
      vrex: [67.2, 67.2]
      fishr: [69.5, 69.5]
    claims:
      - text: Fishr beats IRM and V-REx on ColoredMNIST (Table 2)
        beats: {fishr: [irm, vrex]}
