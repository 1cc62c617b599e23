"""Read all of a dataset for `epidg check`: its counts, its damage and its repeated samples."""

import hashlib
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from epidg.core.progress import Progress, silent
from epidg.data.dataset import Dataset
from epidg.data.kinds import SampleKind
from epidg.data.prepare import load_all, place_of
from epidg.data.samples import name_key, natural

# Images are compared at this size in pixels, so a copy in another lossless format is seen too.
_COMPARED_AT = 64


@dataclass
class Audit:
    """What was counted and noticed when every sample of a dataset was read."""

    counts: dict[str, Counter[str]] = field(default_factory=dict)  # by domain, then label
    manifests: dict[str, dict[str, np.ndarray]] = field(default_factory=dict)
    spellings: dict[str, str] = field(default_factory=dict)  # how the data writes each label
    unreadable: list[str] = field(default_factory=list)
    repeated: list[str] = field(default_factory=list)  # pairs of equal images within a domain
    width: int = 0  # of a row of features

    @property
    def labels(self) -> list[str]:
        """Return the labels of all classes, sorted so that `2` comes before `10`."""
        return sorted(self.spellings, key=natural)


def audit(
    dataset: Dataset,
    domains: list[str],
    kind: SampleKind,
    threads: int = 1,
    progress: Progress = silent,
) -> Audit:
    """Decode every sample of these domains, and return the number of each class in each domain.

    The result also lists the samples that cannot be read, and the files that a domain has twice.
    """
    result = Audit()
    for name in domains:
        domain, kept, name_by_hash = dataset.domain(name), [], dict[bytes, str]()
        samples = domain.samples()
        keeps_empty = not dataset.skip_unreadable
        loaded = load_all(samples, kind, _COMPARED_AT, threads, dataset.levels, keeps_empty)
        for row, (sample, values) in enumerate(zip(samples, loaded, strict=True)):
            progress(f"reading {name}", row + 1, len(samples))
            if isinstance(values, str):
                result.unreadable.append(f"{place_of(sample, name)}: {values}")
                continue
            kept.append(row)
            if not kind.is_in_files:
                result.width = values.size
                continue
            original = name_by_hash.setdefault(
                hashlib.sha256(values.tobytes()).digest(), sample.name
            )
            if original != sample.name:
                result.repeated.append(f"{name}/{original} = {name}/{sample.name}")
        domain = domain.take(kept)
        keys = {label: name_key(label, dataset.keep_case) for label in dict.fromkeys(domain.labels)}
        result.spellings = {key: label for label, key in keys.items()} | result.spellings
        labels = [keys[label] for label in domain.labels]
        columns = {"label": labels, "part": domain.parts, "group": domain.groups}
        columns["name"] = list(domain.places or domain.names)
        result.manifests[name] = {key: np.array(column, object) for key, column in columns.items()}
        result.counts[name] = Counter(labels)
    return result
