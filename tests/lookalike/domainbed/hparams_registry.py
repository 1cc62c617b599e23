import numpy as np


def default_hparams(algorithm, dataset):
    own = {"pull": 0.1, "switch_at": 3} if algorithm == "Restless" else {}
    return {"lr": 123.0, "weight_decay": 0.0, "batch_size": 32, **own}


def random_hparams(algorithm, dataset, seed):
    return default_hparams(algorithm, dataset) | {"pull": np.float64(seed / 100)}
