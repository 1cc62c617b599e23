# One cell of the Episodic paper's Table 7: ImageNet's features and a linear SVM, on VGG-Flowers.
# Nothing is trained, so the seeds agree. They are there for the scoreboard's rule of three.
title: Flowers, with pretrained features
dataset: flowers
protocol: transfer
split: official # our choice: the SVM is fitted to the train part and scored on val
network:
  name: resnet18 # paper
  weights: torchvision # our choice, as in the authors' PACS code
  image_size: 64 # paper; squashing, not cropping, is our choice
train: {steps: 1}
probe:
  c: [0.1, 1, 10, 100] # our choice
seeds: [0, 1, 2]
methods:
  pretrained: {method: untrained, title: Pretrained}
tables:
  main: {published: episodic/table7}
