"""A linear SVM, one class against the rest, as the weights of a linear layer."""

import warnings

import numpy as np
import torch
from torch import Tensor

_NEVER = -1e4  # the score of a class that has no sample to learn from


def fit_svm(x: Tensor, y: Tensor, classes: int, c: float) -> tuple[Tensor, Tensor]:
    """Fit a one-against-the-rest linear SVM, and return it as a linear layer's weight and bias.

    The rows are centred and scaled as a whole for the fit, so `c` has no unit. A class without
    samples gets a very low score.
    """
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import LinearSVC

    weights, biases = torch.zeros(classes, x.shape[1]), torch.full((classes,), _NEVER)
    present = y.unique().cpu()
    if len(present) == 1:
        return weights, biases.index_fill(0, present, 0)
    rows = x.cpu().double().numpy()
    mean = rows.mean(0)
    scale = np.sqrt(((rows - mean) ** 2).sum(1).mean()) or 1.0
    with warnings.catch_warnings():
        # Both concern an answer that is usable: not quite converged, or few samples to a class.
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        svm = LinearSVC(C=c, tol=1e-3, random_state=0).fit((rows - mean) / scale, y.cpu().numpy())
    w, b = svm.coef_ / scale, svm.intercept_ - svm.coef_ @ mean / scale
    if len(present) == 2:  # scikit-learn keeps one score for two classes
        w, b = np.concatenate([-w, w]), np.concatenate([-b, b])
    weights[present], biases[present] = torch.from_numpy(w).float(), torch.from_numpy(b).float()
    return weights, biases
