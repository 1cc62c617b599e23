import numpy as np


def default_hparams(algorithm, dataset):
    own = {"pull": 0.1, "switch_at": 3} if algorithm == "Restless" else {}
    return {"lr": 123.0, "weight_decay": 0.0, "batch_size": 32, **own}


def random_hparams(algorithm, dataset, seed):
    drawn = {"lr": 1 / seed, "batch_size": seed, "resnet_dropout": 0.5}
    if algorithm != "ERM":
        drawn["pull"] = np.float64(seed / 100)
    if algorithm == "Restless":
        drawn |= {"batch_size": 70 + seed, "lr_g": 2 / seed, "lr_d": 3 / seed}
    return default_hparams(algorithm, dataset) | drawn
