"""A model's features in two dimensions, by t-SNE (van der Maaten and Hinton 2008).

The record goes into git, so it holds only rounded positions, listed by domain and class. It has
no sample's name, and not even their order. A linear projection such as PCA is not offered, because
it can give a table's cells away.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import torch
from pydantic import Field, PositiveFloat
from typing_extensions import TypedDict

from epidg import seeds
from epidg.core.files import Json, fingerprint
from epidg.core.wording import suggest
from epidg.data.samples import name_key
from epidg.data.splits import Rows, target_rows
from epidg.errors import UserError
from epidg.evaluation.scorer import Analysis, StudyMethod, Task, method_labelled
from epidg.settings import Names, Refused
from epidg.training.inference import outputs

GRID = 1000  # each coordinate is stored as a whole number from 0 to this


class EmbeddingRecord(TypedDict):
    """The keys that `Embedding` writes into its record."""

    clouds: list[Json]  # one for each domain and class


class Embedding(Analysis):
    """Places the sources' validation samples and a target's samples on one plane."""

    record_type = EmbeddingRecord
    needs_sources = True
    needs_unseen_target = False
    allows_search = True
    first_seed_only = True

    # The labels of the columns to draw. By default all that train a network are drawn.
    methods: Names = []
    target: str = ""  # The target whose split is drawn. By default it is the first target.
    samples: int = Field(200, ge=5, le=5000)  # The most samples that are drawn of each domain.
    # About how many neighbours t-SNE keeps near each sample. With few samples it is lowered.
    perplexity: PositiveFloat = 30

    def check(self, methods: Mapping[str, StudyMethod], targets: list[str]) -> None:
        """Raise Refused unless there is a method to draw, and `target` is one of the targets."""
        for label in self.methods:
            method_labelled(label, methods, "methods")
        if not any(map(self.applies_to, methods.values())):
            raise Refused("methods", "no method trains a network. Name the methods to draw.")
        if not self.choose_targets(targets):
            raise Refused("target", f"no such target. {suggest(self.target, targets)}")

    def applies_to(self, method: StudyMethod) -> bool:
        """Return True if `methods` names this method, or names none and it trains a network."""
        return method.label in self.methods if self.methods else not method.kind.fits_once

    def choose_targets(self, targets: list[str]) -> list[str]:
        """Return a list of the one target that is drawn: the named one, or else the first."""
        if not self.target:
            return targets[:1]
        return [target for target in targets if name_key(target) == name_key(self.target)]

    def fingerprint(self, inputs: list[object]) -> str:
        """Return the hash that identifies this score, so that a stored one can be reused.

        It covers the scorer's version, t-SNE's settings that differ from the defaults, and
        `inputs`.
        """
        return fingerprint([self.version, self.changed("methods", "target"), *inputs])

    def score(self, task: Task) -> Json:
        """Return 2D t-SNE positions of some samples' features, grouped by domain and class.

        The model was trained on none of these samples, and all methods get the same ones.
        """
        model, parts = task.model, self._drawn_rows(task)
        if not parts:
            return {"clouds": []}
        features = torch.cat(
            [
                outputs(lambda x: model.network.features(model.preprocess(x)), rows, task.device)
                for rows in parts
            ]
        )
        if not features.isfinite().all():
            raise UserError(
                "The model's features are NaN or infinite, so they cannot be drawn. Check that "
                "all domains' values are on one scale."
            )
        positions = _project(features.flatten(1).numpy(), self.perplexity, task.seed)
        owners = [(r.store.domain, name) for r in parts for name in _class_names(r, model.classes)]
        clouds: dict[tuple[str, str], list[list[int]]] = defaultdict(list)
        for owner, position in zip(owners, positions.tolist(), strict=True):
            clouds[owner].append(position)
        return {
            "clouds": [
                {"domain": domain, "class": name, "points": _as_text(sorted(points))}
                for (domain, name), points in sorted(clouds.items())
            ]
        }

    def _drawn_rows(self, task: Task) -> list[Rows]:
        """Pick up to `samples` rows at random from each source's validation part and the target."""
        sources, target = task.sources(), task.target()
        parts = list(sources.validation)
        if target.domain not in sources.domains:  # with `protocol: deploy` it is a source
            rows = target_rows(target, task.split, task.seed, list(sources.classes[0]))
            parts.append(rows.without(task.left_out()))
        drawn = []
        for rows in filter(None, parts):
            order = seeds.generator(task.seed, "embedding").permutation(len(rows))
            kept = np.sort(order[: self.samples])
            drawn.append(replace(rows, index=rows.index[kept], labels=rows.labels[kept]))
        return drawn


def _project(features: np.ndarray, perplexity: float, seed: int) -> np.ndarray:
    """Return each row's place on a plane by t-SNE, as two whole numbers from 0 to GRID."""
    from sklearn.manifold import TSNE

    if not np.ptp(features, axis=0).any():  # all are equal, which t-SNE cannot handle
        return np.full((len(features), 2), GRID // 2)
    tsne = TSNE(
        perplexity=min(perplexity, (len(features) - 1) / 3),
        init="pca" if features.shape[1] > 1 else "random",
        random_state=seeds.derive(seed, "embedding") % 2**32,
    )
    plane: np.ndarray = tsne.fit_transform(features)
    plane -= plane.min(axis=0)
    plane *= GRID / plane.max()
    return plane.round().astype(int)


def _class_names(rows: Rows, classes: list[str]) -> list[str]:
    """Return each row's class as `classes` spells it, or as its domain does if it is not there."""
    written = rows.store.manifest["label"][rows.index]
    return [
        classes[number] if number >= 0 else rows.store.spellings[label]
        for number, label in zip(rows.labels, written, strict=True)
    ]


def _as_text(points: list[list[int]]) -> str:
    """Write points like `12,340 15,338`, so that the record needs one line for all of them."""
    return " ".join(f"{x},{y}" for x, y in points)


def points_of(cloud: Json) -> list[tuple[int, int]]:
    """Return the (x, y) positions in one of the `clouds` of a record."""
    pairs = (point.split(",") for point in cloud["points"].split())
    return [(int(x), int(y)) for x, y in pairs]
