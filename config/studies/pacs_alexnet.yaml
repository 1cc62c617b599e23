# The Episodic paper's Tables 3 and 5 and Figures 5 and 6, at full size. Each setting is marked as
# the paper's, our choice, or carried over from the authors' ResNet-18 code: they released no other.
title: PACS, AlexNet
dataset: pacs
split: official # paper
network:
  name: alexnet
  weights: torchvision # our choice: the paper's checkpoint is unknown
  image_size: 224 # code
train:
  steps: 45000 # paper
  batch_per_domain: 32 # paper
  lr: 1e-3 # paper
  momentum: 0.9 # paper
  weight_decay: 5e-5 # paper
  validate_every: 500 # our choice
seeds: [0, 1, 2] # our choice
keep_weights: first_seed # an episodic model's file is nearly 1 GB
methods: # the competitors' settings are our choice: their defaults, untuned
  dica: {} # this and the next three run on the frozen network's fc7 features
  udica: {}
  lre_svm: {}
  d_mtae: {pretrain_steps: 5000}
  dsn: {}
  tf_cnn: {pretrain_steps: 5000}
  mldg: {}
  fusion: {}
  dann: {}
  crossgrad: {} # this and the next are in the paper's later version
  metareg: {pretrain_steps: 5000}
  agg: {}
  epi_f: {lambda_f: 2.0, warmup: 500} # code
  epi_fc: {lambda_f: 2.0, lambda_c: 0.05, warmup: 500} # code
  epi_fcr: {lambda_f: 2.0, lambda_c: 0.05, lambda_r: 0.1, warmup: 500} # code
tables:
  main:
    methods: [dica, udica, lre_svm, d_mtae, dsn, tf_cnn, mldg, fusion, dann, crossgrad, metareg, agg, epi_fcr]
    published: episodic/table3
  ablation:
    title: PACS, AlexNet, ablation
    methods: [agg, epi_f, epi_fc, epi_fcr]
    published: episodic/table5
figures:
  routing: {without: photo} # paper
  weight_noise: {} # the levels and draws are our choice
