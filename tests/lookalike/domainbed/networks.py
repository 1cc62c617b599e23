from torch import nn


def Featurizer(input_shape, hparams):
    raise NotImplementedError("The study's network takes this one's place.")


def Classifier(inputs, outputs):
    return nn.Linear(inputs, outputs)
