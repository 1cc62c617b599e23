# Published figures, from the authors' log of ten runs. None of this is our result.
title: Invariant Risk Minimization
source: the code of Arjovsky et al. 2019
short: IRM

contents:
  - name: The authors' log
    title: ColoredMNIST
    table: colored_mnist
    layout: methods_in_rows
    corner: Method
    studies: colored_mnist
    note: The authors chose the settings of IRM and of the grey model on the target.
recipes:
  colored_mnist: {needs: "MNIST", runs: 15, steps: 501, time: "A run takes 5 to 20 minutes of one core."}
names: {erm: ERM, irm: IRM, grey: grey ERM}

tables:
  colored_mnist:
    name: the log of results
    study: colored_mnist
    dataset: colored_mnist
    protocol: fixed
    sources: [flip20, flip10]
    split: {use: train_only}
    network: {name: mlp, image_size: 14, colours: red_green, init: xavier, head: logistic}
    train: {steps: 501, batches: full, reduction: mean, optimizer: adam, checkpoint: last}
    targets: [flip90]
    by_column:
      erm:
        network: {hidden: [256, 256]}
        train: {lr: 1e-3, weight_decay: 2e-3}
      irm:
        network: {hidden: [390, 390]}
        train: {lr: 0.0004898536566546834, weight_decay: 0}
        settings: {weight: 91257.18613115903, anneal_steps: 190, l2: 0.00110794568, rescale: true, reset_optimizer: false, halves: false}
      grey:
        network: {hidden: [83, 83], colours: grey}
        train: {steps: 101, lr: 0.0028171488133821726, weight_decay: 0.0017205737730576766}
    columns:
      erm: [17.07, 17.07]
      irm: [66.90, 66.90]
      grey: [73.01, 73.01]
    claims:
      - text: IRM beats ERM on ColoredMNIST
        beats: {irm: erm}
