"""The last stage: give a scorer its model and its data, and record what it measures."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import cast

import numpy as np
import torch
from torch import Tensor

from epidg.core.files import Json
from epidg.data import overlaps
from epidg.data.splits import Split, target_rows
from epidg.data.store import Store, opened
from epidg.networks import pretrained
from epidg.networks.network import Pretrained
from epidg.plan.overlap import seen_in_stores
from epidg.plan.plan import Plan
from epidg.plan.runs import Evaluation, Run
from epidg.records.record_types import Score
from epidg.records.records import Records
from epidg.stages.training import split_of
from epidg.training.inputs.bag_of_words import encoded, encoded_split
from epidg.training.models import model

_MAX_CACHED_TENSORS = 12


class Evaluator:
    """Carries out a plan's evaluations. It keeps the last model, as a run may have many targets."""

    def __init__(self, plan: Plan, device: torch.device) -> None:
        """Prepare to score this plan's runs on `device`."""
        self.plan, self.records, self.device = plan, Records(plan), device
        self._tensors: dict[tuple[object, ...], Tensor] = {}  # the most recently used is last
        self._last_model: tuple[tuple[str, bool], model.Model] | None = None
        self._verified_digest = cache(lambda id: self.records.verify(plan.runs[id]))

    def evaluate(self, evaluation: Evaluation) -> None:
        """Score an evaluation, write its record, and delete the models that need not be kept."""
        records, run = self.records, evaluation.run
        file = None if evaluation.cv_fold_of else records.predictions(evaluation)
        record = self.score(evaluation, file)
        if evaluation.target:
            records.note_domain(run, self.stored_target(evaluation))
        was_scored_before = records.path(run, evaluation.name).exists()
        records.write(run, evaluation.name, record)
        # When a run is scored again, its old records cannot tell whether more scores will follow.
        if not was_scored_before:
            for used in evaluation.models:
                records.drop_spare_weights(used)

    def score(self, evaluation: Evaluation, file: Path | None = None) -> Score:
        """Return an evaluation's record without storing it. Predictions go to `file`, if given."""
        digests = [self._verified_digest(used.id) for used in evaluation.models]
        task = ScoringTask(self, evaluation, file)
        record: Json = {"scorer": evaluation.scorer, "weights_sha256": digests[0]}
        if evaluation.target:
            record |= {"target": evaluation.target, "sha256": task.target().metadata["sha256"]}
        record |= self.plan.study.scorers[evaluation.scorer].score(task)
        return cast(Score, record)

    def stored_target(self, evaluation: Evaluation) -> Store:
        """Open the prepared samples, or the cached features, of an evaluation's target."""
        return opened(self.plan.input_of(evaluation.run, evaluation.target).store)

    def load_model(self, run: Run, with_partners: bool = False) -> model.Model:
        """Load a run's model onto the device, or return it at once if it was the last one loaded.

        `with_partners` also loads the networks that the method trained for each source domain. A
        frozen backbone is not loaded, because its features are cached.
        """
        path, code = self.records.weights(run), self.plan.study.code
        key = run.id, with_partners
        if not (self._last_model and self._last_model[0] == key):
            self._last_model = None  # free its memory before the next one is loaded
            loaded = model.load(path, with_partners, code, with_backbone=False)
            self._last_model = key, loaded.to(self.device)
        return self._last_model[1]

    def cached(self, key: tuple[object, ...], compute: Callable[[], Tensor]) -> Tensor:
        """Return the tensor kept under `key`, or compute and keep it. The oldest are dropped."""
        self._tensors[key] = self._tensors.pop(key) if key in self._tensors else compute()
        if len(self._tensors) > _MAX_CACHED_TENSORS:
            del self._tensors[next(iter(self._tensors))]
        return self._tensors[key]


class ScoringTask:
    """One evaluation's model and data. This is the `Task` that `evaluation/scorer.py` describes."""

    def __init__(
        self, evaluator: Evaluator, evaluation: Evaluation, predictions_file: Path | None = None
    ) -> None:
        """Load the evaluation's model. Data is opened only when the scorer asks for it."""
        plan, run = evaluator.plan, evaluation.run
        self._evaluator, self._evaluation, self._plan, self._run = evaluator, evaluation, plan, run
        self._target: Store | None = None
        self.run_id, self.seed, self.network = run.id, run.seed, run.spec.network
        self.device, self.split, self.own_metrics = evaluator.device, plan.split, plan.own_metrics
        self.positive, self.predictions_file = plan.positive_for(evaluation), predictions_file
        self.model = evaluator.load_model(run, with_partners=bool(evaluation.partner))

    def partner_model(self) -> model.Model:
        """Load the model of the other run that this evaluation needs, as when it compares two."""
        assert self._evaluation.partner
        return self._evaluator.load_model(self._evaluation.partner)

    def sources(self) -> Split:
        """Return the training and validation rows of the run's sources, as the model reads them."""
        split, codebooks = split_of(self._plan, self._run), self.model.codebooks
        return encoded_split(split, codebooks) if codebooks else split

    def target(self) -> Store:
        """Return the domain to score. Videos are first encoded with the model's codebooks."""
        if self._target is None:
            store, codebooks = self._evaluator.stored_target(self._evaluation), self.model.codebooks
            self._target = encoded(store, codebooks) if codebooks else store
        return self._target

    def left_out(self) -> np.ndarray:
        """Return the indices of the target's samples that are not scored, because of a leak.

        These are the samples that a source domain has too, as a copy or by their group.
        """
        return self._plan.left_out(self._run.sources, self._evaluation.target)

    def count_copies(self) -> Json:
        """Count the scored target samples that have a copy in a source domain of a benchmark.

        Return the count under `in_sources`, in a dict to add to the score's record. A benchmark
        keeps its published protocol, so such copies are scored all the same. Return {} for a user's
        own data, where they are left out, and if a source is not on disk.
        """
        plan, run = self._plan, self._run
        sources = [plan.prepared(self.network, source, self.seed) for source in run.sources]
        target = plan.prepared(self.network, self._evaluation.target, self.seed)
        are_on_disk = all(store.exists() for store in (*sources, target))
        if plan.data.read_report or target in sources or not are_on_disk:
            return {}
        rows = target_rows(self.target(), self.split, self.seed, [])
        copies = len(rows) - len(rows.without(seen_in_stores(sources, target)))
        return {"in_sources": copies, "overlaps_version": overlaps.VERSION}

    def pretrained_weights(self) -> Pretrained:
        """Load the weights that the run started from. They are empty if it had none."""
        return pretrained.load(self._plan.pretrained(self.network))

    def cached(self, key: tuple[object, ...], compute: Callable[[], Tensor]) -> Tensor:
        """Return `compute()`, or its result for the same key in a recent task of this process."""
        return self._evaluator.cached(key, compute)
