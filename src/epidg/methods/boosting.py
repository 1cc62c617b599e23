"""Gradient-boosted trees on the pooled sources, by scikit-learn's HistGradientBoostingClassifier.

The trees are kept as tensors, so the model is saved and exported like any other, with no pickle.
Source validation picks the number of rounds.
"""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor, nn

from epidg.core.files import Json
from epidg.errors import UserError
from epidg.methods.method import Batch, Method
from epidg.methods.parts import NEVER, on_rows, pooled_rows
from epidg.methods.settings import MethodSettings
from epidg.networks import Network
from epidg.networks.factory import Factory


class Forest(nn.Module):
    """Boosted trees as tensors: a complete binary tree for each round and class.

    The children of node n are 2n + 1 and 2n + 2.
    """

    features: Tensor
    thresholds: Tensor
    leaves: Tensor
    start: Tensor

    def __init__(self, rounds: int, classes: int, depth: int) -> None:
        """Make room for the trees, with all values zero."""
        super().__init__()
        self.depth, splits = depth, 2**depth - 1
        self.register_buffer("features", torch.zeros(rounds, classes, splits, dtype=torch.long))
        self.register_buffer("thresholds", torch.zeros(rounds, classes, splits))
        self.register_buffer("leaves", torch.zeros(rounds, classes, splits + 1))
        self.register_buffer("start", torch.zeros(classes))

    def forward(self, x: Tensor) -> Tensor:
        """Return each row's logits: a class's starting score plus its trees' leaf values."""
        rounds, classes, splits = self.features.shape
        trees = torch.arange(rounds * classes, device=x.device)
        node = torch.zeros_like(trees).expand(x.shape[0], -1)
        for _ in range(self.depth):
            at = trees * splits + node
            goes_right = x.gather(1, self.features.flatten()[at]) > self.thresholds.flatten()[at]
            node = 2 * node + 1 + goes_right.long()
        values = self.leaves.flatten()[trees * (splits + 1) + node - splits]
        return self.start + values.view(-1, rounds, classes).sum(1)

    def copy_tree(self, round: int, label: int, nodes: np.ndarray) -> None:
        """Copy one of scikit-learn's trees into the place of this boosting round and class.

        A leaf above the full depth is repeated in all nodes below it.
        """
        level, features, thresholds = nodes[:1], [], []
        for _ in range(self.depth):
            features.append(np.where(level["is_leaf"], 0, level["feature_idx"]))
            thresholds.append(level["num_threshold"])
            children = np.stack([nodes[level["left"]], nodes[level["right"]]], axis=1)
            level = np.where(level["is_leaf"][:, None], level[:, None], children).ravel()
        exact = np.concatenate(thresholds)
        rounded = exact.astype(np.float32)  # downwards, so that no float32 changes its side
        rounded = np.where(rounded > exact, np.nextafter(rounded, -np.inf), rounded)
        self.features[round, label] = torch.tensor(np.concatenate(features).astype(np.int64))
        self.thresholds[round, label] = torch.tensor(rounded)
        self.leaves[round, label] = torch.tensor(level["value"].copy())


class Boosting(Method):
    """Gradient-boosted trees, fitted to the rows of all sources together."""

    title = "Gradient boosting"
    tunes_itself = True
    competitor = False
    needs_rows = fits_once = True

    class Settings(MethodSettings):
        # The numbers of rounds that source validation picks among.
        rounds: list[PositiveInt] = Field([10, 25, 50, 100, 200], min_length=1)
        depth: int = Field(5, ge=1, le=10)  # the most levels of a tree
        shrinkage: PositiveFloat = 0.1  # The learning rate, which multiplies each tree's values.
        min_leaf: PositiveInt = 10  # the fewest training rows in a leaf
        # The most training rows that are used. Of more, a random sample is taken.
        max_samples: PositiveInt = 200_000

    @classmethod
    def predictor(cls, settings: Settings, factory: Factory) -> Network:
        """Build an empty forest with room for the largest number of rounds."""
        return on_rows(Forest(max(settings.rounds), factory.classes[0], settings.depth), factory)

    def fit(self, draw: Callable[[int], list[Batch]]) -> Iterator[Json]:
        """Fit gradient-boosted trees, and offer a candidate model for each n in `settings.rounds`.

        It switches off all but the first n rounds and yields `{"rounds": n}`, for the caller to
        validate.
        """
        from sklearn.ensemble import HistGradientBoostingClassifier

        settings, forest = self.settings, self.network.classifier()
        assert isinstance(forest, Forest)
        x, y = pooled_rows(draw(settings.max_samples))
        fitted = HistGradientBoostingClassifier(
            learning_rate=settings.shrinkage,
            max_iter=max(settings.rounds),
            max_depth=settings.depth,
            min_samples_leaf=settings.min_leaf,
            early_stopping=False,
            random_state=0,
        ).fit(x, y)
        # With two classes, scikit-learn has trees for the second one only.
        modelled = fitted.classes_[-fitted.n_trees_per_iteration_ :]
        forest.start.fill_(NEVER)
        forest.start[fitted.classes_] = 0
        forest.start[modelled] = forest.start.new_tensor(fitted._baseline_prediction.ravel())
        for round, trees in enumerate(fitted._predictors):
            for label, tree in zip(modelled, trees, strict=True):
                forest.copy_tree(round, label, tree.nodes)
        # scikit-learn does not promise how it keeps its trees, so check that we have read them.
        logits = forest(forest.start.new_tensor(x[:200]))
        probabilities = logits.softmax(1)[:, fitted.classes_].cpu()
        if not np.allclose(probabilities, fitted.predict_proba(x[:200]), atol=1e-3):
            raise UserError("epidg cannot read this scikit-learn's trees. Upgrade epidg.")
        leaves = forest.leaves.clone()
        for rounds in settings.rounds:
            forest.leaves.copy_(leaves)
            forest.leaves[rounds:] = 0
            yield {"rounds": rounds}
