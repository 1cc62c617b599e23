"""Read all of a dataset for `epidg check`: its counts, its damage and its repeated samples."""

import hashlib
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from epidg.core.progress import Progress, silent
from epidg.data.dataset import Dataset
from epidg.data.prepare import load_all, place_of
from epidg.data.samples import Kind, name_key, natural

_COMPARED_AT = 64  # pixels: a copy saved in another lossless format is found too


@dataclass
class Audit:
    counts: dict[str, Counter[str]] = field(default_factory=dict)  # by domain, then label
    manifests: dict[str, dict[str, np.ndarray]] = field(default_factory=dict)
    spellings: dict[str, str] = field(default_factory=dict)
    unreadable: list[str] = field(default_factory=list)
    repeated: list[str] = field(default_factory=list)  # pairs of equal images within a domain
    width: int = 0  # of a row of features

    @property
    def labels(self) -> list[str]:
        return sorted(self.spellings, key=natural)


def audit(
    dataset: Dataset, domains: list[str], kind: Kind, threads: int = 1, progress: Progress = silent
) -> Audit:
    found = Audit()
    for name in domains:
        domain, kept, first = dataset.domain(name), [], dict[bytes, str]()
        samples = domain.samples()
        keeps_still = not dataset.skip_unreadable
        loaded = load_all(samples, kind, _COMPARED_AT, threads, dataset.levels, keeps_still)
        for row, (sample, values) in enumerate(zip(samples, loaded, strict=True)):
            progress(f"reading {name}", row + 1, len(samples))
            if isinstance(values, str):
                found.unreadable.append(f"{place_of(sample, name)}: {values}")
                continue
            kept.append(row)
            if kind not in ("images", "videos"):
                found.width = values.size
                continue
            original = first.setdefault(hashlib.sha256(values.tobytes()).digest(), sample.name)
            if original != sample.name:
                found.repeated.append(f"{name}/{original} = {name}/{sample.name}")
        domain = domain.take(kept)
        keys = {label: name_key(label, dataset.keep_case) for label in dict.fromkeys(domain.labels)}
        found.spellings = {key: label for label, key in keys.items()} | found.spellings
        labels = [keys[label] for label in domain.labels]
        columns = {"label": labels, "part": domain.parts, "group": domain.groups}
        columns["name"] = list(domain.places or domain.names)
        found.manifests[name] = {key: np.array(column, object) for key, column in columns.items()}
        found.counts[name] = Counter(labels)
    return found
