"""What a scorer is: it says what it needs, checks its study, and scores a trained model.

To add an analysis, write a subclass of `Analysis` in a new file of this package, and give it a
field in `Figures` in `study/figures.py`. The field's name becomes the scorer's name.
"""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import ClassVar, Protocol

import numpy as np
import torch
from torch import Tensor

from epidg.core.files import Json, fingerprint
from epidg.core.wording import suggest
from epidg.data.splits import Split, SplitSettings
from epidg.data.store import Store
from epidg.methods import Method, MethodSettings
from epidg.networks import NetworkSettings
from epidg.networks.network import Pretrained
from epidg.settings import Refused, Settings
from epidg.training.models.model import Model


class StudyMethod(Protocol):
    """What a scorer may know of one entry under a study's `methods:`."""

    @property
    def label(self) -> str:
        """Return the entry's key under `methods:`."""

    @property
    def kind(self) -> type[Method]:
        """Return the method's class."""

    @property
    def settings(self) -> MethodSettings:
        """Return the method's own settings."""

    @property
    def network(self) -> NetworkSettings:
        """Return the settings of the network that the method trains."""


class Task(Protocol):
    """What a scorer is given: one trained model, and the data to score it on."""

    run_id: str
    seed: int
    device: torch.device
    model: Model
    network: NetworkSettings
    split: SplitSettings  # how each domain is divided into training, validation and test parts
    positive: int  # the index of the positive class
    own_metrics: list[str]  # the user's own metrics that the score must hold
    predictions_file: Path | None  # where to write each sample's prediction, if anywhere

    def partner_model(self) -> Model:
        """Return the model of the method that `Scorer.partner_label` names."""

    def sources(self) -> Split:
        """Return the training and validation rows of the run's sources."""

    def target(self) -> Store:
        """Return the domain to score, in the form that the model reads."""

    def left_out(self) -> np.ndarray:
        """Return the numbers of the target's rows that must not be scored."""

    def count_copies(self) -> Json:
        """Count the target's scored samples of which a source domain has a copy, for a benchmark.

        Return the count under the key `in_sources`, for the score's record. Return {} if the copies
        are not counted, as for a user's own data.
        """

    def pretrained_weights(self) -> Pretrained:
        """Return the weights that the run started from. They are empty if it had none."""

    def cached(self, key: tuple[object, ...], compute: Callable[[], Tensor]) -> Tensor:
        """Return `compute()`, or its result for the same key in a recent task of this process."""


class Scorer:
    """One way to measure a trained model. Each measurement is stored as one record."""

    version: ClassVar[int] = 1  # raise it when the same model and data would get another score
    needs_target: ClassVar[bool] = True  # it scores a run once for each target, and not just once
    needs_sources: ClassVar[bool] = False  # it reads the validation data of the run's sources
    # A TypedDict of the keys that only this scorer writes. Records are checked against it.
    record_type: ClassVar[type | None] = None

    def partner_label(self) -> str:
        """Return the label of a second method whose model is needed, or "" if none is.

        That model is trained on the same sources with the same seed.
        """
        return ""

    def fingerprint(self, inputs: list[object]) -> str:
        """Return the hash that identifies a score, from the scorer's version and `inputs`.

        `inputs` identify the target's data and any second model that the score needs.
        """
        return fingerprint([self.version, *inputs])

    def score(self, task: Task) -> Json:
        """Measure the task's model, and return the values for its record.

        Records go into git, so they must hold no cell, name or group of a sample.
        """
        raise NotImplementedError


class FigureSettings(Settings):
    """One entry under a study's `figures:`. Planning refuses a study that lacks what it needs."""

    needs_shared_classes: ClassVar[bool] = True  # so it does not suit `protocol: transfer`
    needs_unseen_target: ClassVar[bool] = True  # so it does not suit `protocol: deploy`
    allows_search: ClassVar[bool] = False  # it can be drawn from the trials that a search chose
    needs_metrics: ClassVar[tuple[str, ...]] = ()  # that the tables' scores must hold

    def check(self, methods: Mapping[str, StudyMethod], targets: list[str]) -> None:
        """Raise Refused if these settings do not fit the study's methods (by label) or targets."""


class Analysis(FigureSettings, Scorer):
    """A figure that needs measurements of its own, and so is a scorer too."""

    # As in `Scorer`. They are repeated so that pydantic does not take them for settings.
    version: ClassVar[int]
    needs_target: ClassVar[bool]
    needs_sources: ClassVar[bool]
    record_type: ClassVar[type | None]

    first_seed_only: ClassVar[bool] = False  # it skips the runs of the study's other seeds

    def applies_to(self, method: StudyMethod) -> bool:
        """Return True if this method's runs are to be scored."""
        raise NotImplementedError

    def choose_targets(self, targets: list[str]) -> list[str]:
        """Return those of the study's targets that are to be scored. By default, all are."""
        return targets

    def fingerprint(self, inputs: list[object]) -> str:
        """Return the hash that identifies a score, so that a stored one can be reused.

        It covers the version, `inputs`, and all settings but `methods` that differ from the
        defaults.
        """
        return fingerprint([self.version, self.changed("methods"), *inputs])


def method_labelled(label: str, methods: Mapping[str, StudyMethod], key: str) -> StudyMethod:
    """Return the method with this label. If there is none, raise Refused for the setting `key`."""
    if label not in methods:
        raise Refused(key, f"`methods` has no '{label}'. {suggest(label, methods)}")
    return methods[label]
