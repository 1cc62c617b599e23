"""The design of an experiment: what follows from a study and its data before any run is listed."""

from collections.abc import Iterable
from functools import cached_property
from itertools import chain

import numpy as np

from epidg.core.files import Json
from epidg.data.dataset import Dataset, Identity
from epidg.networks import NetworkSettings
from epidg.plan import overlap
from epidg.plan.digests import Digests
from epidg.plan.runs import Evaluation
from epidg.study import class_balance, validation
from epidg.study.study import Study
from epidg.study.validation.labels import positive_label


class Design:
    """The splits into sources and targets, the metric, and the positive class of a study."""

    def __init__(self, study: Study, dataset: Dataset, digests: Digests) -> None:
        """Work out a study's source and target domains, its metric and its positive class.

        Raise UserError if the study does not fit its data.
        """
        self.study, self.dataset, self.digests = study, dataset, digests
        self.name, self.data, self.protocol = study.name, digests.data, study.protocol
        self.splits = self.protocol.splits(list(self.data.digests))
        validation.validate(study, self.splits, self.data)
        overlap.refuse_emptied_targets(study, self.splits, self.data)
        self.split = study.settings.split
        if not study.protocol.has_target and (self.split.test or self.data.has_test_parts):
            self.split = self.split.for_deployment()
        self.class_counts = self.count_classes(set(chain(*self.splits)))  # in all splits' sources
        self.metric = study.settings.metric or class_balance.suitable_metric(self.class_counts)
        self._named_positive = positive_label(study, self.class_counts)
        self.columns = self.protocol.columns(self.data.sample_kind)
        self._data_by_seed: dict[int, Identity] = {}

    @property
    def domains(self) -> list[str]:
        """Return the domains that are a source or a target, in the dataset's order."""
        used = {domain for pair in self.splits.items() for side in pair for domain in side}
        return [domain for domain in self.data.digests if domain in used]

    @property
    def targets(self) -> list[str]:
        """Return the domains that are scored in any split, in the dataset's order."""
        scored = {target for targets in self.splits.values() for target in targets}
        return [domain for domain in self.data.digests if domain in scored]

    @property
    def unscored_domains(self) -> list[str]:
        """Return the domains that are never scored, except those that every split trains on."""
        accounted_for = set(self.targets) | set.intersection(*map(set, self.splits))
        return [domain for domain in self.data.digests if domain not in accounted_for]

    @property
    def by_source(self) -> bool:
        """Return True if models are trained on one source at a time, for two or more sources."""
        return self.protocol.one_source_at_a_time and len(self.splits) > 1

    def data_seed(self, seed: int) -> int:
        """Return `seed` if the dataset is generated anew for each seed, and 0 if it is not."""
        return seed if self.dataset.per_seed else 0

    @cached_property
    def data_seeds(self) -> list[int]:
        """Return the seeds for which data must be prepared. For most datasets this is `[0]`."""
        return sorted({self.data_seed(seed) for seed in self.study.settings.seeds})

    def data_of(self, seed: int) -> Identity:
        """Return the digests and counts of the data that runs with this seed read."""
        if not self.dataset.per_seed:
            return self.data
        if seed not in self._data_by_seed:
            self._data_by_seed[seed] = self.data.for_seed(seed)
        return self._data_by_seed[seed]

    def left_out(self, sources: tuple[str, ...], target: str) -> np.ndarray:
        """Return the indices of the target's samples that are not scored, because of a leak.

        These are the samples that one of the `sources` has too, as a copy or by their group.
        """
        return self.data.seen_in(() if target in sources else sources, target)

    def count_classes(self, sources: Iterable[str]) -> dict[str, int]:
        """Count each class's samples in these sources. Return {} if they share no classes."""
        return class_balance.count(self.data, sources) if self.protocol.shares_classes else {}

    def positive_of(self, sources: tuple[str, ...]) -> int:
        """Return the index of the positive class for a model that is trained on these sources."""
        return class_balance.positive_place(self.count_classes(sources), self._named_positive)

    def positive_for(self, evaluation: Evaluation) -> int:
        """Return the index of the class that counts as positive in this evaluation's metrics.

        All scores of a table share one positive class. A score that ranks the trials of a search
        takes it from the sources of that search alone.
        """
        if evaluation.cv_fold_of:
            return self.positive_of(evaluation.cv_fold_of)
        return class_balance.positive_place(self.class_counts, self._named_positive)

    def with_file_digests(self, network: NetworkSettings, described: Json) -> Json:
        """Add the checksums of a network's local weights and user's code to its settings.

        `described` holds the settings, and is not changed. A fingerprint of the returned dict
        changes when one of those files does.
        """
        if digest := self.digests.weights.get(network.weights):
            described = described | {"weights": digest}
        return described | {"code": network.code.digest} if network.code else described
