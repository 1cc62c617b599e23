"""How many samples and classes a study's data has, as far as that is known without reading it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from epidg.data.benchmarks.benchmark import Benchmark
from epidg.plan.plan import Plan


@dataclass(frozen=True)
class Sizes:
    """The numbers of samples, classes and features. A domain of unknown size is absent."""

    parts: Mapping[str, Mapping[str, int]]  # samples, by domain and then `train`, `val` and `test`
    classes: dict[str, int]  # by domain
    width: int  # of a row of features

    def total(self, domain: str) -> int:
        """Return the number of samples in a domain, or 0 if it is unknown."""
        return sum(self.parts.get(domain, {}).values())

    def part(self, domain: str, name: str) -> int:
        """Return the number of samples in a domain's part `train`, `val` or `test`."""
        return self.parts.get(domain, {}).get(name, 0)


def expected_sizes(plan: Plan) -> Sizes:
    """Return the expected numbers of samples, classes and features, without reading the data.

    They come from a benchmark's catalogue entry, or from the plan's counts of the user's own data.
    """
    counts: dict[str, dict[str, int]] = {}
    if isinstance(plan.dataset, Benchmark):
        entry = plan.dataset.entry
        for domain, expected in entry.domains.items():
            if expected:
                counts[domain] = {"train": expected} if isinstance(expected, int) else {**expected}
        known = len(entry.keep_classes or entry.class_names) or 10  # a head costs next to nothing
        classes = dict.fromkeys(entry.domains, known)
    else:
        for domain, by_label in plan.data.counts.items():
            counts[domain] = {"train": sum(by_label.values())}
        classes = {domain: len(by_label) for domain, by_label in plan.data.counts.items()}
    shares = {"test": plan.split.test, "val": plan.split.validation if plan.split.validates else 0}
    for parts in counts.values():
        for name, share in shares.items():
            if share and "train" in parts and name not in parts:
                parts[name] = round(share * parts["train"])
                parts["train"] -= parts[name]
    return Sizes(counts, classes, math.prod(plan.data.shape or [0]))
