# Every method that works on features, on a frozen DINOv2. The features are computed once, and a run
# then takes seconds. The recipe was set before any target was scored, and no method is tuned.
title: PACS, frozen DINOv2
dataset: pacs
split: official
network: {name: dinov2, weights: facebook/dinov2-small, frozen: true, top: [128]}
train: {steps: 300, lr: 1e-2, validate_every: 25}
seeds: [0, 1, 2]
keep_weights: first_seed # each model holds the backbone: 87 MB
methods:
  agg: {}
  epi_f: {}
  epi_c: {}
  epi_r: {}
  epi_fc: {}
  epi_fcr: {}
  dica: {}
  udica: {}
  lre_svm: {}
  d_mtae: {hidden: 128}
  dsn: {}
  tf_cnn: {}
  ccsa: {}
  dann: {}
  mldg: {}
  fusion: {}
  mmd_aae: {}
  reptile: {}
  crossgrad: {}
  metareg: {}
  coral: {}
  groupdro: {}
  irm: {}
  vrex: {}
  mixup: {}
  rsc: {}
  swad: {}
  epi_fcr_swad: {title: Epi-FCR with SWAD, method: epi_fcr, train: {average: swad}}
claims:
  - {text: Epi-FCR beats AGG, beats: {epi_fcr: agg}}
  - {text: Weight averaging helps, beats: {swad: agg, epi_fcr_swad: epi_fcr}}
