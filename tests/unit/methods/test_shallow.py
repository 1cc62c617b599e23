"""DICA, uDICA and LRE-SVM."""

import numpy as np
import pytest
import scipy.linalg
import torch
from helpers import blobs
from method_tools import build
from sklearn.decomposition import KernelPCA
from sklearn.linear_model import LogisticRegression

from epidg.methods import Batch, dica, lre_svm

SIZES = [9, 12, 15]
BATCHES = [Batch(*map(torch.from_numpy, blobs(seed, rows))) for seed, rows in enumerate(SIZES)]
X, Y = torch.cat([b.x for b in BATCHES]).double(), torch.cat([b.y for b in BATCHES])
H = torch.eye(36).double() - 1 / 36


def kernel(width=8.0):
    return H @ torch.exp(-(torch.cdist(X, X) ** 2) / (2 * width)) @ H


def assert_parallel(first, second):
    cosines = torch.cosine_similarity(first, torch.as_tensor(second), dim=0).abs()
    torch.testing.assert_close(cosines, torch.ones_like(cosines), atol=1e-4, rtol=0)


def test_q_measures_the_variance_of_the_domains_means():
    q, means = dica.domain_matrix(SIZES), torch.stack([part.mean(0) for part in X.split(SIZES)])
    assert q.sum(1).abs().max() < 1e-12
    torch.testing.assert_close((X @ X.T @ q).trace(), (means - means.mean(0)).pow(2).sum(1).mean())


@pytest.mark.parametrize("supervised", [True, False])
def test_the_directions_solve_the_papers_eigenproblem(supervised):
    k, k_y = kernel(), H @ (Y[:, None] == Y).double() @ H
    right, left = dica.right_side(k, SIZES, 0.1), k @ k
    if supervised:
        left = k_y @ torch.linalg.inv(k_y + 36 * 1e-4 * torch.eye(36)) @ left
        values, vectors = dica.supervised_directions(k, right, Y, 1e-4)
    else:
        values, vectors = dica.unsupervised_directions(k, right)
    expected, directions = scipy.linalg.eig(left, right)
    assert ((expected.real > 1e-8).sum() == 2) == supervised  # one fewer than the classes
    top, ours = np.argsort(-expected.real)[:2], values.argsort(descending=True)[:2]
    np.testing.assert_allclose(values[ours], expected.real[top], rtol=1e-6)
    assert_parallel(vectors[:, ours], directions.real[:, top])


def test_udica_on_one_domain_is_kernel_pca():
    k = kernel()
    _, vectors = dica.unsupervised_directions(k, dica.right_side(k, [36], 1e-8))
    assert_parallel(
        k @ vectors.flip(1)[:, :3], KernelPCA(3, kernel="rbf", gamma=1 / 16).fit_transform(X)
    )


def test_dica_treats_a_test_sample_as_it_would_a_training_sample():
    method = build("dica")
    assert list(method.fit(lambda limit: BATCHES)) == [{"components": 2}]
    projection = method.network.extractor.projection
    training = kernel(float(projection.width)).float() @ projection.directions
    torch.testing.assert_close(projection(X.float()), training, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(projection(X[:1].float()), training[:1], atol=1e-4, rtol=1e-4)


def test_shrinking_singular_values():
    shrunk = lre_svm.shrink(torch.diag(torch.tensor([3.0, 1])), 2)
    torch.testing.assert_close(shrunk, torch.diag(torch.tensor([1.0, 0])))


ROWS = lre_svm.with_bias(X)
OWN, OTHERS = ROWS[Y == 0], ROWS[Y != 0]


def test_without_the_rank_term_the_exemplars_are_logistic_regressions():
    settings = lre_svm.LRESettings(lambda_rank=0, lambda_fit=0, iterations=50)
    [weights] = lre_svm.exemplars(OWN, OTHERS, settings)
    plain = LogisticRegression(C=0.5, fit_intercept=False, tol=1e-10, class_weight={1: 10, 0: 1})
    plain.fit(torch.cat([OWN[3:4], OTHERS]), [1] + [0] * len(OTHERS))
    np.testing.assert_allclose(weights[3], plain.coef_[0], atol=1e-3)


def test_lre_svms_objective_never_rises():
    settings, values = lre_svm.LRESettings(rounds=4), []
    for w in lre_svm.exemplars(OWN, OTHERS, settings):
        f = lre_svm.shrink((OWN @ w.T).sigmoid(), 0.5)
        values.append(
            lre_svm.objective(w, OWN, OTHERS, f, settings) + 10 * torch.linalg.svdvals(f).sum()
        )
    assert values == sorted(values, reverse=True)
    assert values[-1] < values[0]


def test_lre_svm_ignores_the_domains():
    first, second = build("lre_svm"), build("lre_svm")
    list(first.fit(lambda limit: BATCHES))
    list(
        second.fit(
            lambda limit: [Batch(x, y) for x, y in zip(X.float().chunk(2), Y.chunk(2), strict=True)]
        )
    )
    assert torch.equal(first.network(X.float()), second.network(X.float()))
