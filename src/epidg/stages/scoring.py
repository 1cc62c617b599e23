"""The last stage: carry out one of a plan's evaluations, and record it."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import cast

import numpy as np
import torch
from torch import Tensor

from epidg.core.files import Json
from epidg.data import overlaps
from epidg.data.splits import Split, parts_of, target_rows
from epidg.data.store import Store, opened
from epidg.evaluation import accuracy, atoms, probe, routing, weight_noise
from epidg.networks import pretrained
from epidg.plan.overlap import seen_in_stores
from epidg.plan.plan import Evaluation, Plan, Run
from epidg.records.record_types import Score
from epidg.records.records import Records
from epidg.stages.training import split_of
from epidg.training.inputs.bag_of_words import encoded, encoded_split
from epidg.training.models import model

_REMEMBERED = 12  # sets of features


class Scorer:
    def __init__(self, plan: Plan, device: torch.device) -> None:
        self.plan, self.records, self.device = plan, Records(plan), device
        self._features: dict[tuple[object, ...], Tensor] = {}
        self._last: tuple[tuple[str, bool], model.Model] | None = None
        self._verified = cache(lambda id: self.records.verify(plan.runs[id]))

    def evaluate(self, evaluation: Evaluation) -> None:
        records, run = self.records, evaluation.run
        file = None if evaluation.cv_fold_of else records.predictions(evaluation)
        record = self.score(evaluation, file)
        if evaluation.target:
            records.note_domain(run, self._target(evaluation))
        again = records.path(run, evaluation.name).exists()
        records.write(run, evaluation.name, record)
        # When scoring again, the old records cannot tell whether this score was the last.
        for used in () if again else evaluation.models:
            records.drop_spare_weights(used)

    def score(self, evaluation: Evaluation, file: Path | None = None) -> Score:
        """Nothing is written but the predictions, if `file` is given."""
        run, device = evaluation.run, self.device
        settings = self.plan.study.settings
        digests = [self._verified(used.id) for used in evaluation.models]
        trained = self._model(run, with_partners=bool(evaluation.partner))
        record: Json = {"scorer": evaluation.scorer, "weights_sha256": digests[0]}
        if evaluation.partner:
            baseline = self._model(evaluation.partner)
            record |= routing.score(trained, baseline, self._sources(run, trained), device)
        elif evaluation.scorer == "atoms":
            record |= atoms.score(trained, self._sources(run, trained), device)
        else:
            target = self._target(evaluation)
            if trained.codebooks:
                target = encoded(target, trained.codebooks)
            record |= {"target": evaluation.target, "sha256": target.metadata["sha256"]}
            left_out = self.plan.left_out(run.sources, evaluation.target)
            rest = self.plan.split, run.seed, left_out
            own = self.plan.own_metrics
            if evaluation.scorer in ("accuracy", "validation", "held_out"):
                rows = self._source_rows(evaluation, target)
                positive = self.plan.positive_for(evaluation)
                record |= accuracy.score(trained, target, *rest, device, file, rows, positive, own)
                if rows is None:
                    record |= self._shared_with_sources(evaluation, target)
            elif evaluation.scorer == "weight_noise":
                noise = settings.figures.weight_noise
                assert noise
                self._last = None  # if this fails midway, the noise stays in the weights
                record |= weight_noise.score(trained, target, noise, *rest, device)
            else:
                x = self.features(run, trained, target, evaluation.scorer.removeprefix("svm_"))
                record |= probe.score(x, target, settings.probe, *rest, file, own)
        return cast(Score, record)

    def _source_rows(self, evaluation: Evaluation, domain: Store) -> np.ndarray | None:
        """Return the rows to score in a source of the study, or None if the domain is a target."""
        run = evaluation.run
        if evaluation.scorer == "validation":
            return split_of(self.plan, run).validation[run.sources.index(evaluation.target)].index
        if evaluation.scorer == "held_out":
            parts = parts_of(domain.domain, domain.manifest, self.plan.split, run.seed)
            return np.flatnonzero(parts != "test")
        return None

    def _shared_with_sources(self, evaluation: Evaluation, target: Store) -> Json:
        """A benchmark keeps its published protocol, so its copies are scored, and only counted."""
        plan, run = self.plan, evaluation.run
        domains = (*run.sources, evaluation.target)
        *sources, own = stores = [plan.prepared(run.spec.network, d, run.seed) for d in domains]
        if plan.data.read_report or own in sources or not all(store.exists() for store in stores):
            return {}
        rows = target_rows(target, plan.split, run.seed, [])
        copies = len(rows) - len(rows.without(seen_in_stores(sources, own)))
        return {"in_sources": copies, "overlaps_version": overlaps.VERSION}

    def _sources(self, run: Run, trained: model.Model) -> Split:
        split = split_of(self.plan, run)
        return encoded_split(split, trained.codebooks) if trained.codebooks else split

    def _target(self, evaluation: Evaluation) -> Store:
        return opened(self.plan.input_of(evaluation.run, evaluation.target).store)

    def _model(self, run: Run, with_partners: bool = False) -> model.Model:
        """A frozen network's features are cached, so its backbone stays in the file."""
        path, code = self.records.weights(run), self.plan.study.code
        key = run.id, with_partners
        if not (self._last and self._last[0] == key):  # a run may have dozens of targets
            self._last = None  # never two at once
            loaded = model.load(path, with_partners, code, with_backbone=False)
            self._last = key, loaded.to(self.device)
        return self._last[1]

    def features(self, run: Run, trained: model.Model, target: Store, how: str) -> Tensor:
        """A run's features serve all its scorers, and the original ones all runs of a seed."""
        network = run.spec.network

        def own() -> Tensor:
            return probe.features(trained, trained.network.extractor, target, self.device)

        def original() -> Tensor:
            weights = pretrained.load(self.plan.pretrained(network))
            factory = replace(trained.factory, seed=run.seed, pretrained=weights)
            return probe.features(trained, probe.original_extractor(factory), target, self.device)

        return probe.combined(
            how,
            lambda: self._once((run.id, target.path), own),
            lambda: self._once((network.model_dump_json(), run.seed, target.path), original),
        )

    def _once(self, key: tuple[object, ...], compute: Callable[[], Tensor]) -> Tensor:
        self._features[key] = self._features.pop(key) if key in self._features else compute()
        if len(self._features) > _REMEMBERED:
            del self._features[next(iter(self._features))]  # the one unused for longest
        return self._features[key]
