# TableShift's hospital readmission: trained on all other admission sources, and scored on the
# stays that began in the emergency room. Every setting of the MLP is our choice, and is not tuned.
title: Hospital readmission
dataset: readmission
protocol: fixed
sources: [other_sources]
split: official
network: {name: mlp, hidden: [256, 256]}
train:
  steps: 1500
  batch_per_domain: 256
  optimizer: adam
  lr: 3e-4
  validate_every: 50
seeds: [0, 1, 2]
methods:
  majority: {}
  boosting: {}
  erm: {}
tables:
  main: {published: tableshift/readmission}
