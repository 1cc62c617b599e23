# Every method on real features, at a size that a CPU finishes. No table of either paper.
title: Office-Caltech-10, SURF
dataset: office_caltech
network: {name: mlp, hidden: [128], scaling: hellinger} # the features are histograms
train: {steps: 300, lr: 1e-2, validate_every: 25}
seeds: [0, 1, 2, 3, 4]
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
claims:
  - {text: Epi-FCR beats AGG, beats: {epi_fcr: agg}}
